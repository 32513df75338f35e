import json
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bt_jax


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from bt_jax.__main__ import *\n"
        "assert all(dispatch('bt_jax', COMMANDS, [name, '--help']) == 0 for name in COMMANDS)\n"
        "assert not {'jax', 'polars', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_simulate_regenerates_the_sample_log(bt, sample_log, tmp_path):
    assert bt("simulate", "--out=log.csv", "--truth=truth.csv")[0] == 0
    assert (tmp_path / "log.csv").read_bytes() == sample_log.read_bytes()
    both = bt_jax.fit(sample_log).join(pl.read_csv("truth.csv"), on=["image", "word"])
    assert len(both) == 60 * 24 and both.select(pl.corr("score", "truth")).item() > 0.7


@pytest.mark.parametrize(
    ("suffix", "read"),
    [("csv", pl.read_csv), ("parquet", pl.read_parquet), ("jsonl", pl.read_ndjson)],
)
def test_fit_writes_what_python_returns(bt, sample_log, tmp_path, suffix, read):
    assert bt("fit", sample_log, f"--out=r.{suffix}")[0] == 0
    table = read(f"r.{suffix}")
    assert_frame_equal(table, bt_jax.fit(sample_log))
    assert (
        ",".join(table.columns)
        == "image,word,score,stderr,degree,rank,shown,chosen,trials,none_rate"
        ",presence,presence_stderr"
    )
    assert list(json.loads((tmp_path / f"r.{suffix}.run.json").read_text())["input_sha256"]) == [
        str(sample_log)
    ]


def test_images_are_spread_over_devices(run_command, tmp_path):
    log = bt_jax.simulate(300, 32).log
    log.write(tmp_path / "log.csv")
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_LOG_COMPILES": "1"}
    result = run_command(
        "bt_jax", "fit", "log.csv", "--out=r.csv", "--nostderr", env=flags, cwd=tmp_path
    )
    assert result.stderr.count("Finished XLA compilation of jit(call)") == 2
    ours, expected = pl.read_csv(tmp_path / "r.csv"), bt_jax.fit(log)
    assert ours["score"].to_list() == pytest.approx(expected["score"].to_list(), abs=1e-6)


def test_wide_output_by_condition(bt, sample):
    sample.with_columns(Arm=pl.int_range(pl.len()) // 60 % 2).write_csv("log.csv")
    assert bt("fit", "log.csv", "--by=arm", "--wide", "--out=r.csv")[0] == 0
    wide = pl.read_csv("r.csv")
    assert wide.shape == (120, 4 + 5 * 24)
    alone = bt_jax.fit(pl.read_csv("log.csv").filter(Arm=1)).filter(word="joy")
    assert wide.filter(arm=1)["degree_joy"].drop_nulls().to_list() == pytest.approx(
        alone["degree"].to_list()
    )


def test_the_summary_says_what_to_keep_in_mind(bt, tmp_path):
    (tmp_path / "log.csv").write_text(
        "image,shown,chosen,status\n=1+1,a|b,A,\n=1+1,c|d,c,\nj,a|b,,\nj,a|b,,timeout\n"
    )
    status, text = bt("fit", "log.csv")
    assert status == 0
    for note in (
        "'A' into a",
        "1 (status timeout)",
        "never shown with 1 image",
        "no word was chosen for 1 image: j",
        "disconnected",
        "highest presence",
    ):
        assert note in text
    bt("fit", "log.csv", "--out=r.csv")
    assert (tmp_path / "r.csv").read_text().splitlines()[1].startswith("'=1+1,")


def test_players_are_reported_and_excluded_only_when_asked(bt, sample_log, tmp_path):
    assert bt("fit", sample_log, "--players_out=players.csv")[1].startswith(
        "1,920 trials by 96 players"
    )
    pl.read_csv("players.csv").head(2).write_csv("worst.csv")
    assert bt("fit", sample_log, "--exclude_players=worst.csv")[1].startswith(
        "1,880 trials by 94 players"
    )


def test_repeated_columns_add_up_and_a_misspelt_exclusion_is_named(bt, tmp_path):
    (tmp_path / "log.csv").write_text("pic,worker,shown,chosen\ni,p,a|b,a\ni,Q,a|b,b\n")
    (tmp_path / "out.txt").write_text("p\nq\n")
    flags = ["--columns=player=worker", "--columns=image=pic", "--exclude_players=out.txt"]
    status, text = bt("fit", "log.csv", *flags)
    assert status == 0 and "1 (excluded player)" in text and "so not excluded: q." in text


def test_next_keeps_to_a_study_of_the_eight_primary_emotions():
    sets = ["joy|trust|fear|surprise", "sadness|disgust|anger|anticipation"]
    log = pl.DataFrame({"image": "i", "shown": sets * 2, "chosen": ""})
    words = set(bt_jax.next_words(log, size=24)["shown"][0].split("|"))
    assert words == set("|".join(sets).split("|"))
    assert bt_jax.next_words(log[:2], size=24)["shown"][0].count("|") == 23


def test_next_prints_six_words_an_image(bt, sample_log):
    status, text = bt("next", sample_log, "--seed=1")
    table = pl.read_csv(text.encode())
    assert status == 0 and len(table) == 60
    assert (table["shown"].str.split("|").list.n_unique() == 6).all()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("fit", 2, "no log given"),
        ("fit missing.csv", 1, "missing.csv: cannot be read"),
        ("fit log.csv --out=log.csv", 1, "would overwrite the input"),
        ("fit log.csv --out=r.xlsx", 1, "its suffix must be"),
        ("fit log.csv --out=r.csv --players_out=r.csv", 1, "cannot hold both"),
        ("fit log.csv --prior_sd=0", 2, "prior_sd is 0"),
        ("fit log.csv --prior_sd=nan", 2, "prior_sd is nan"),
        ("fit log.csv --model=paper --prior_sd=inf", 2, "no finite minimum"),
        ("fit log.csv --columns=image", 2, "--columns takes"),
        ("fit log.csv --by=condition", 1, "has no column condition"),
        ("fit log.csv --out=r.csv --prior_sd=inf", 1, "i (never wins: b)"),
        ("fit log.csv --out=r.csv --players_out=p.csv", 1, "needs a player column"),
        ("simulate", 2, "--out=FILE"),
        ("simulate --out=s.csv --random_share=nan", 1, "random_share is nan"),
        ("report log.csv --out=r.html --sheet_images=3", 2, "needs --sheet"),
        ("report log.csv --out=r.html --ratings=first.csv --ratings=log.csv", 1, "first.csv"),
    ],
)
def test_mistakes_get_a_message_and_leave_nothing(bt, tmp_path, arguments, status, message):
    (tmp_path / "log.csv").write_text("image,shown,chosen\ni,a|b,a\n")
    result = bt(*arguments.split())
    assert result[0] == status and message in result[1]
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]
