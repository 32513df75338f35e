import contextlib
import sqlite3

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from bt_jax import DataWarning, InputError, read_log
from bt_jax.logs.reading import read_player_list
from bt_jax.logs.record import PAIR, RANKING, TICKS, TIE

CLEAN = """image,player,shown,chosen
007,NA,fear|joy|null,joy|fear
7,p2,fear|joy,
null,p2,joy|null,null
"""


def test_ids_stay_text(read):
    assert read(CLEAN).to_frame().write_csv() == CLEAN


def test_words_merge_across_case_and_spaces_and_blocks(read, monkeypatch):
    monkeypatch.setattr("_affect_jax.storage.text_files.BLOCK_BYTES", 4)
    monkeypatch.setattr("_affect_jax.tables.delimited.MAX_TITLE_LINES", 0)
    with pytest.warns(DataWarning, match="Spellings merged: 'FEAR' into fear"):
        log = read(CLEAN.replace("fear|joy|null,joy|fear", "FEAR| joy |null|,Joy|fear"))
    assert log.to_frame().write_csv() == CLEAN
    assert {word: set(others) for word, others in log.merged.items()} == {
        "fear": {"FEAR"},
        "joy": {"Joy", " joy "},
    }


def test_every_form_gives_the_same_log(read, tmp_path):
    frame = read(CLEAN).to_frame()
    lists = frame.with_columns(pl.col("shown", "chosen").str.split("|").fill_null([]))
    lists.write_ndjson(tmp_path / "log.jsonl")
    lists.write_parquet(tmp_path / "log.parquet")
    frame.write_csv(tmp_path / "log.tsv", separator="\t")
    with contextlib.closing(sqlite3.connect(tmp_path / "study.db")) as database, database:
        database.execute("CREATE TABLE log (image, player, shown, chosen)")
        database.executemany(
            "INSERT INTO log VALUES (?, ?, ?, ?)",
            [(7 if r[0] == "7" else r[0], *r[1:]) for r in frame.rows()],
        )
    files = [tmp_path / name for name in ("log.jsonl", "log.parquet", "log.tsv", "study.db")]
    frames = [frame, lists, pd.DataFrame(frame.to_dicts()), pd.DataFrame(lists.to_dicts())]
    for source in [*files, *frames, [frame[:1], lists[1:]]]:
        assert_frame_equal(read_log(source).to_frame(), frame)


def test_rows_that_are_no_evidence_are_left_out_and_counted(read):
    text = (
        "image,player,shown,chosen,status\ni,a,x|y,x,OK\ni,a,x|y,y,\nj,a,,z,timeout\nk,b,x|z,z,ok\n"
    )
    with pytest.warns(DataWarning, match=r"1 \(status timeout\) at .*log.csv line 4"):
        log = read(text, exclude_players=["b"])
    assert (len(log), log.images.to_list(), log.vocabulary.to_list()) == (2, ["i"], ["x", "y"])
    assert log.left_out == {"excluded player": 1, "status timeout": 1}


@pytest.mark.parametrize(
    "text", ["007\n\n p2 \n", "Player,agreement\n007,0.5\np2,0.4\n", "player\n007\np2"]
)
def test_players_to_exclude_come_as_a_list_or_a_table(tmp_path, text):
    (tmp_path / "players.txt").write_text(text)
    assert read_player_list(tmp_path / "players.txt") == ["007", "p2"]


@pytest.mark.parametrize(
    ("rows", "winners"),
    [
        ("a,b,LEFT a,b,right a,b,tie a,b,b", ["a", "b", None, "b"]),
        ("up,left,left up,left,up left,up,left", ["left", "up", "left"]),
        ("up,left,left up,down,right", ["up", "down"]),
        ("hat,tie,tie hat,tie,hat", ["tie", "hat"]),
        ("hat,tie,tie hat,tie,right", [None, "tie"]),
    ],
)
def test_winners_are_sides_or_words(read, rows, winners):
    log = read("left,right,winner\n" + rows.replace(" ", "\n"))
    assert (
        log.vocabulary.gather(log.words[::2])
        .zip_with(pl.Series(log.form == PAIR), pl.Series([None], dtype=pl.String))
        .to_list()
        == winners
    )
    assert (log.form == TIE).sum() == winners.count(None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "image,shown,chosen\ni,a|b,a\n\ni,a|b,c\ni,a|a,\n",
            "log.csv, line 4: 'c' is chosen but was not shown",
        ),
        ("image,shown,chosen\ni,a|b|A,a\n", "line 2: shown has 'a' twice"),
        ("image,shown,chosen\ni,a|b,a|b|a\n", "line 2: chosen has 'a' twice"),
        ("image,shown,chosen\ni,a;b,a\n", r"words are separated by \|"),
        ("image,shown,chosen\ni,,\n", "line 2: shown is empty"),
        ("image,shown,chosen\n,a|b,a\n", "line 2: image is empty"),
        ("image,shown,chosen\n", "has no trials"),
        ("image,shown,chosen,status\ni,a,,timeout\n", r"no trials; .* 1 \(status timeout\)"),
        ("image,shown\ni,a|b\n", "has no column chosen"),
        ("photo,shown,chosen\ni,a|b,a\n", "one of photo may be it"),
        ("left,right,winner\na,b,c\n", "line 2: winner 'c' is not left, right, tie, 'a' or 'b'"),
        ("left,right,winner\na,A,left\n", "line 2: 'a' is compared with itself"),
        ("left,right,winner\na,b,\n", "line 2: winner is empty"),
        ("left,right,winner\nright,left,left\n", "line 2: winner 'left' could be the outcome or"),
        ("left,right,winner,count\na,b,a,-1\n", "line 2: count -1 is not between"),
        ("left;right;winner;count\na;b;a;1.200\n", "line 2: count '1.200' is ambiguous"),
        ("left,right,winner,count\na,b,a,many\n", "line 2: count 'many' is not a number"),
        ("shown,chosen\n" + "|".join(map(str, range(1001))) + ",\n", "shows more than 1,000 words"),
    ],
)
def test_a_bad_log_gets_its_file_line_and_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_columns_can_be_named_or_declared_absent(read):
    text = "photo,shown,chosen\ni,a|b,a\nj,a|b,b\n"
    assert read(text, columns={"image": "Photo"}).images.to_list() == ["i", "j"]
    assert read(text, columns={"image": ""}).images.to_list() == ["all"]
    with pytest.raises(InputError, match="a log has no column picture"):
        read(text, columns={"picture": "photo"})


def test_a_log_given_twice_is_refused(sample_log):
    with pytest.raises(InputError, match="is given twice"):
        read_log([sample_log, sample_log])


def test_a_log_that_is_read_splits_only_by_the_column_it_was_read_by(read):
    split = read(CLEAN, by="Player")
    assert read_log(split, by="player") is split
    for log, by in ((read(CLEAN), "player"), (read(CLEAN), "condition"), (split, "condition")):
        with pytest.raises(InputError, match="apply while reading"):
            read_log(log, by=by)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
def test_a_written_log_keeps_which_trials_were_ticks(read, tmp_path, suffix):
    log = read("shown,chosen,unordered\na|b|c,c|a,TRUE\na|b|c,b|a,\n")
    assert log.form.tolist() == [TICKS, RANKING]
    log.write(tmp_path / f"copy{suffix}")
    assert read_log(tmp_path / f"copy{suffix}").form.tolist() == [TICKS, RANKING]
    assert read_log(tmp_path / f"copy{suffix}", unordered=False).form.tolist() == [RANKING] * 2
    with pytest.raises(InputError, match="line 2: unordered 'maybe' is not true or false"):
        read("shown,chosen,unordered\na|b,a,maybe\n")
