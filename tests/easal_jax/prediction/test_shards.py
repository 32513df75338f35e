"""`predict` as the tasks of a job array. Those of `affect` are in test_affect.py."""

import itertools
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

from _affect_jax.running.cli import dispatch
from easal_jax import DataWarning, Shard
from easal_jax.__main__ import COMMANDS
from easal_jax.base.shards import shard_number
from easal_jax.prediction.map_record import MapRecord
from tests.easal_jax.datasets.studies import write_image


def test_shards_are_even_and_keep_names_that_clash_together():
    numbers = [shard_number(Path(f"{index:05d}.jpg"), 16) for index in range(8000)]
    assert all(430 < numbers.count(number) < 570 for number in range(1, 17))
    assert shard_number(Path("x/É.jpg"), 9999) == shard_number(Path("X/e\u0301.png"), 9999)


def test_shards_at_the_same_time_end_with_what_one_run_writes(predict):
    for name in "cde":
        write_image(Path(f"in/{name}.jpg"))
    entries = [
        {"image_id": name, "bbox": [2, 2, 30, 20], "sentiment": "positive"} for name in "abcde"
    ]
    Path("objects.json").write_text(json.dumps(entries))
    whole = predict(out="whole", proposals="objects.json")
    with ThreadPoolExecutor() as pool:
        shards = Shard(1, 3).siblings()
        runs = list(pool.map(lambda one: predict(proposals="objects.json", shard=one), shards))
    assert sorted(image for run in runs for image in run.maps) == list(whole.maps)
    assert sorted(len(run.unfinished_shards) for run in runs) == [0, 1, 2]
    assert sorted(MapRecord(Path("out")).run_by_output()) == [f"{name}.png" for name in "abcde"]
    for path in whole.maps.values():
        assert Path("out", path.name).read_bytes() == path.read_bytes()
    assert pl.read_csv("out/objects.csv").sort("image").equals(pl.read_csv("whole/objects.csv"))


def test_shards_without_maps_count_as_finished_but_not_those_of_other_options(predict):
    Path("broken.jpg").write_text("text")
    unlucky = Shard(shard_number(Path("broken.jpg"), 3), 3)
    first, second = (one for one in unlucky.siblings() if one != unlucky)
    with pytest.warns(DataWarning, match="broken.jpg"):
        predict("broken.jpg", shard=unlucky)
    assert predict("broken.jpg", shard=first).unfinished_shards == [second.number]
    assert predict("broken.jpg", shard=second).unfinished_shards == []
    assert len(predict("broken.jpg", shard=second, format="npy").unfinished_shards) == 2


def test_a_shard_whose_files_have_changed_is_still_to_finish(predict):
    stale = Shard(shard_number(Path("a.jpg"), 2), 2)
    other = Shard(3 - stale.number, 2)

    def waits_for(shard=other, inputs="in"):
        return predict(inputs, out="in/maps", shard=shard).unfinished_shards

    assert waits_for(stale) == [other.number]
    assert waits_for() == []  # The maps inside the folder are no new images.
    os.utime("in/a.jpg")
    assert waits_for() == []
    shutil.copytree("in", "copy")
    assert waits_for(inputs="copy") == []

    Path("in/a.jpg").write_bytes(Path("in/a.jpg").read_bytes() + b"edited")
    assert waits_for() == [stale.number]
    assert waits_for(stale) == []

    names = (f"new{index}.jpg" for index in itertools.count())
    added = next(name for name in names if stale.holds(Path(name)))
    shutil.copy("in/b.jpg", f"in/{added}")
    assert waits_for() == [stale.number]
    assert waits_for(stale) == []

    Path("in/maps/a.png").unlink()
    assert waits_for() == [stale.number]


def test_a_shard_that_read_other_proposals_is_still_to_finish(predict):
    for number, sentiment in enumerate(["positive", "negative"], 1):
        entry = {"image_id": "a", "bbox": [2, 2, 30, 20], "sentiment": sentiment}
        Path("objects.json").write_text(json.dumps([entry]))
        written = predict(proposals="objects.json", shard=Shard(number, 2))
        assert written.unfinished_shards == [3 - number]


@pytest.mark.parametrize("command", ["predict", "affect"])
@pytest.mark.parametrize("shard", ["0/4", "5/4", "/4", "3", "1/99999", "-1/2", ""])
def test_a_shard_that_cannot_be_is_a_usage_error(command, shard, capsys):
    assert dispatch("easal_jax", COMMANDS, [command, "in", "--out=o", f"--shard={shard}"]) == 2
    assert "I/N" in capsys.readouterr().err
