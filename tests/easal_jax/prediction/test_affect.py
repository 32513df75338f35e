"""`easal_jax affect`, and the affect model as a classifier of objects."""

import json
import shutil
import tracemalloc
from pathlib import Path
from unittest import mock

import huggingface_hub
import numpy as np
import polars as pl
import pytest
from PIL import Image

import easal_jax
from _affect_jax.errors import DataWarning, InputError
from _affect_jax.running.cli import dispatch
from easal_jax.__main__ import COMMANDS
from easal_jax.base.shards import shard_number
from easal_jax.model.classifiers.affect import tower
from easal_jax.model.classifiers.network import SURE_FROM, TowerOptions
from easal_jax.model.frozen_trunk import FrozenTrunk
from easal_jax.prediction import affect_files, affect_tables
from easal_jax.proposals.labelling import Labeller
from easal_jax.training.classifiers.labels import box_patch

COLUMNS = [
    *("image", "valence", "valence_low", "valence_high", "arousal", "arousal_low", "arousal_high"),
    *("sentiment", "p_positive", "p_negative", "p_neutral", "unsure"),
]
TRUTH = {"a.png": (5.7, 2.5), "b.jpg": (2.3, 5.5), "sub/a.png": (4.0, 3.0)}


@pytest.fixture
def affect(tiny_affect_run, tiny_siglip_weights, rated_colour, tmp_path, monkeypatch, capsys):
    """Runs the command beside a folder `photos`, with an empty cache, and returns what it said."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AFFECT_JAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("EASAL_JAX_SIGLIP", str(tiny_siglip_weights))
    (tmp_path / "photos" / "sub").mkdir(parents=True)
    for name, truth in TRUTH.items():
        Image.fromarray(rated_colour(*truth)).save(tmp_path / "photos" / name)

    def run(arguments, status=0):
        model = f"--model={tiny_affect_run.folder.parent}"
        assert dispatch("easal_jax", COMMANDS, ["affect", model, *arguments.split()]) == status
        return "".join(capsys.readouterr())

    return run


@pytest.fixture
def passes(monkeypatch):
    """Counts the calls of the tower."""
    counted = mock.create_autospec(FrozenTrunk.__call__, side_effect=FrozenTrunk.__call__)
    monkeypatch.setattr(FrozenTrunk, "__call__", counted)
    return counted


@pytest.fixture
def label(tiny_affect_run, tiny_siglip_weights):
    labeller = Labeller(tiny_affect_run.classifier, mock.Mock(), TowerOptions(tiny_siglip_weights))

    def label(photograph, boxes):
        shape = photograph.shape[:2]
        objects = [easal_jax.Proposal(box_patch(*box), shape=shape) for box in boxes]
        return labeller.label([photograph], [objects])[0]

    return label


def test_a_folder_gives_ratings_and_features(affect, tiny_affect_run, monkeypatch):
    monkeypatch.setattr(affect_tables, "_BLOCK_ROWS", 2)
    assert "ratings of 3 images" in affect("photos --out=r.csv --features=f.parquet")
    ratings, features = pl.read_csv("r.csv"), pl.read_parquet("f.parquet")
    assert ratings.columns == COLUMNS
    assert ratings["image"].to_list() == features["image"].to_list() == list(TRUTH)
    assert ratings["sentiment"].to_list() == ["positive", "negative", "neutral"]
    truth = np.array(list(TRUTH.values()))
    np.testing.assert_allclose(ratings["valence", "arousal"], truth, atol=0.3)
    estimates = ratings["valence", "arousal"].to_numpy()
    margins = tiny_affect_run.classifier.params["photograph"]["margins"]
    lows, highs = ratings["valence_low", "arousal_low"], ratings["valence_high", "arousal_high"]
    np.testing.assert_allclose([lows, highs], [estimates - margins, estimates + margins], atol=2e-4)

    rater, paths = easal_jax.load_affect(tiny_affect_run.folder), [f"photos/{n}" for n in TRUTH]
    np.testing.assert_allclose(features.drop("image"), rater.features(paths), atol=1e-6)
    in_python = [[*one[:6], *one.probabilities] for one in rater.rate_many(paths)]
    np.testing.assert_allclose(ratings.select(pl.selectors.float()), in_python, atol=1e-4)


def test_a_stopped_run_resumes(affect, passes, tmp_path, monkeypatch):
    monkeypatch.setattr(affect_files, "default_workers", lambda: 1)
    compute = passes.side_effect

    def stop_after_two(*arguments):
        if passes.call_count > 2:
            raise KeyboardInterrupt
        return compute(*arguments)

    passes.side_effect = stop_after_two
    affect("photos --out=r.csv", status=130)
    assert not list(tmp_path.glob("*r.csv*"))
    passes.reset_mock()
    affect("photos --out=r.csv")
    assert passes.call_count == 1

    whole = (tmp_path / "r.csv").read_text()
    next((tmp_path / "cache").rglob("*.npy")).write_bytes(b"")
    affect("photos --out=r.csv")
    assert (passes.call_count, (tmp_path / "r.csv").read_text()) == (2, whole)


def test_an_unreadable_image_is_named_and_the_rest_are_rated(affect, tmp_path):
    (tmp_path / "photos" / "broken.jpg").write_text("text")
    said = affect("photos --out=r.csv", status=1)
    assert said.count("broken.jpg: not an image in a known format") == 1
    assert len(pl.read_csv("r.csv")) == 3
    record = json.loads((tmp_path / "r.csv.run.json").read_text())
    assert list(record["left_out"]) == ["photos/broken.jpg"]
    affect("photos/broken.jpg --out=none.csv", status=1)
    assert not (tmp_path / "none.csv").exists()


def test_training_images_are_named(affect, tiny_affect_config, tmp_path):
    shutil.copy(tiny_affect_config().data.table.file.replace("ratings.csv", "7.png"), "seen.png")
    assert "trained on 1 of them, so these do not test it: seen.png" in affect(
        "seen.png --out=r.csv"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("photos --out=mine.csv", "mine.csv: would be overwritten"),
        ("photos --out=r.csv --features=mine.csv", "mine.csv: would be overwritten"),
        ("photos --out=r.csv --features=r.csv", "cannot hold both"),
        ("photos --out=r.xlsx", "its suffix must be one of"),
        ("photos photos/sub --out=r.csv", "would both be called a.png"),
    ],
)
def test_mistakes_are_refused_before_any_work(affect, passes, tmp_path, arguments, message):
    (tmp_path / "mine.csv").write_text("image,valence\n")
    assert message in affect(arguments, status=1)
    assert not passes.called


def test_other_weights_are_refused(affect, tiny_siglip_weights, tmp_path):
    (tmp_path / "other").write_bytes(tiny_siglip_weights.read_bytes()[:-4] + bytes(4))
    assert "other: not the SigLIP weights" in affect("photos --out=r.csv --weights=other", status=1)


def test_without_a_network_the_error_says_how_to_supply_the_weights(affect, tmp_path, monkeypatch):
    tower._last_tower.cache_clear()
    monkeypatch.delenv("EASAL_JAX_SIGLIP")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", mock.Mock(side_effect=OSError))
    said = affect("photos --out=r.csv", status=1)
    for advice in ("easal_jax download", "--weights=FILE", "EASAL_JAX_SIGLIP=FILE", "813 MB"):
        assert advice in said


def test_features_do_not_pile_up_in_memory(affect, tiny_affect_run, tmp_path):
    def peak(count):
        folder = tmp_path / str(count)
        folder.mkdir()
        for index in range(count):
            (folder / f"{index}.png").hardlink_to(tmp_path / "photos" / "a.png")
        tracemalloc.start()
        easal_jax.affect_files(folder, f"{count}.csv", model=tiny_affect_run.folder)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    affect("photos --out=r.csv")
    one_view = 32 * 32 * 3
    assert peak(250) - peak(50) < 200 * one_view


def test_an_object_has_the_same_verdict_in_any_scene(label, rated_colour):
    verdicts = []
    for scene, (top, left) in [((6, 2), (5, 7)), ((2, 6), (30, 41))]:
        photograph = rated_colour(*scene, size=(60, 80))
        photograph[top : top + 20, left : left + 30] = rated_colour(2.4, 5, size=(20, 30))
        (one,) = label(photograph, [(top, left, 20, 30)])
        verdicts.append((one.sentiment, one.valence, one.arousal, *one.probabilities))
        assert one.unsure == (one.probabilities.max() < SURE_FROM)
    assert verdicts[0] == verdicts[1]
    # Its random phrases make a third of anything ordinary, which moves the valence towards 4.
    assert verdicts[0][:3] == ("negative", pytest.approx(2.9, abs=0.3), pytest.approx(5, abs=0.3))


def test_only_the_largest_of_hundreds_of_objects_are_rated(label, passes, rated_colour):
    boxes = [(0, 0, 10, width) for width in range(1, 301)]
    with pytest.warns(DataWarning, match="32 largest of its 300 .* unsure: #0, #1"):
        objects = label(rated_colour(6, 4, size=(10, 300)), boxes)
    assert passes.call_count == 32
    assert {one.sentiment for one in objects[-32:]} == {"positive"}
    rest = {(one.sentiment, one.unsure, one.valence, one.model_labelled) for one in objects[:-32]}
    assert rest == {("neutral", True, None, True)}


def test_the_weights_are_not_sought_until_there_is_an_object(tiny_affect_run, rated_colour):
    labeller = Labeller(tiny_affect_run.classifier, mock.Mock(), TowerOptions("absent"))
    photograph, mask = rated_colour(4, 4), np.ones((24, 36), bool)
    labeller.label([photograph] * 2, [[], [easal_jax.Proposal(mask, "positive")]])
    with pytest.raises(InputError, match="absent: no such weights file"):
        labeller.label([photograph], [[easal_jax.Proposal(mask)]])


def test_the_last_shard_writes_the_tables_of_one_whole_run(affect, tmp_path):
    (tmp_path / "photos" / "broken.jpg").write_text("text")
    affect("photos --out=whole.csv --features=whole.parquet", status=1)
    unlucky = shard_number(Path("broken.jpg"), 5)  # Of five shards, some have no image.
    for number in (5, 1, 3, 2):
        arguments = f"photos --out=r.csv --features=r.parquet --shard={number}/5"
        assert "Still to finish" in affect(arguments, status=int(number == unlucky))
        assert not (tmp_path / "r.csv").exists()
    said = affect("photos --out=r.csv --features=r.parquet --shard=4/5", status=1)
    assert "so is the whole collection" in said and "ratings of 3 images" in said
    assert (tmp_path / "r.csv").read_text() == (tmp_path / "whole.csv").read_text()
    assert pl.read_parquet("r.parquet").equals(pl.read_parquet("whole.parquet"))
    ours, whole = (json.loads(Path(f"{name}.csv.run.json").read_text()) for name in ("r", "whole"))
    assert ours == whole | {"options": whole["options"] | {"shards": 5}, "output_sha256": mock.ANY}


@pytest.mark.parametrize(
    "change", ["a new image", "an edited image", "another precision", "a damaged shard"]
)
def test_a_shard_of_other_work_is_not_joined(affect, tmp_path, change):
    stale = shard_number(Path("new.png"), 2)
    if change == "an edited image":
        Image.new("RGB", (40, 30), "red").save("photos/new.bmp")
    affect(f"photos --out=r.csv --shard={stale}/2")
    if change == "an edited image":  # It keeps its length.
        Image.new("RGB", (40, 30), "blue").save("photos/new.bmp")
    if change == "a new image":
        shutil.copy("photos/a.png", "photos/new.png")
    if change == "a damaged shard":
        (tmp_path / "r.csv.shards" / f"{stale}-of-2.parquet").write_bytes(b"")
    rest = "--precision=float32" if change == "another precision" else ""
    assert f"options: {stale}." in affect(f"photos --out=r.csv --shard={3 - stale}/2 {rest}")
    assert not (tmp_path / "r.csv").exists()
    assert "Wrote the ratings" in affect(f"photos --out=r.csv --shard={stale}/2 {rest}")
