"""Cross-validation with proposals, a classifier for each fold, and a test dataset."""

import dataclasses
import json
import shutil

import numpy as np
import polars as pl
import pytest

import easal_jax
from _affect_jax.running.cli import dispatch
from easal_jax import InputError
from easal_jax.__main__ import COMMANDS
from easal_jax.analysis import metrics
from easal_jax.analysis.metrics.registry import METRICS
from easal_jax.model.folder import read_model
from easal_jax.training.engine.workdir import Workdir
from easal_jax.training.folds import compare_folds, find_runs
from easal_jax.training.gaze import generated
from easal_jax.training.gaze.plan import make_plan
from easal_jax.training.gaze.start import find_earlier

pytestmark = pytest.mark.usefixtures("quick_compilation")


@pytest.fixture(scope="module")
def fold_config(tmp_path_factory, tiny_dinov2, spot_study):
    proposals = tmp_path_factory.mktemp("proposals") / "proposals.json"
    boxes = [
        {"image_id": record.name, "bbox": [patch.left, patch.top, 16, 16], "score": score}
        for record in generated.load()
        for patch in (one.patch() for one in record.objects)
        for score in (0.9, 0.1)
    ]
    proposals.write_text(json.dumps(boxes))

    def make(fold, sentiment=True):
        config = easal_jax.default_config()
        config.model.trunk.update(dataclasses.asdict(tiny_dinov2))
        config.model.readout.update(fused_channels=1, members=2, sentiment_rank=2)
        config.model.readout.sentiment = sentiment
        config.data.update(dataset="generated", fold=fold, score_splits=("test",))
        config.data.update(proposals=str(proposals), train_classifier=True)
        config.update(epochs=2, batch_size=64, learning_rate=0.05, method="direct")
        return config

    return make


@pytest.fixture(scope="module")
def runs(tmp_path_factory, fold_config, tiny_dinov2_weights):
    folder = tmp_path_factory.mktemp("folds")
    for name in ("easal", "n_easal"):
        for fold in (0, 1):
            config = fold_config(fold, sentiment=name == "easal")
            easal_jax.train(config, folder / f"{name}/{fold}", weights=tiny_dinov2_weights)
    return folder


def test_each_fold_trains_its_classifier_on_its_own_images(runs):
    first, second = (read_model(runs / f"easal/{fold}/model") for fold in (0, 1))
    assert first.classifier.trained_on == first.trained_on != second.trained_on
    assert second.classifier.trained_on == second.trained_on
    assert read_model(runs / "n_easal/0/model").classifier is None


def test_an_exported_ensemble_labels_proposals_and_predicts_as_it_was_scored(
    runs, fold_config, tiny_dinov2_weights, tmp_path
):
    exported = easal_jax.export(tmp_path, workdir=runs / "easal/0")
    predictor = easal_jax.load(exported.folder, weights=tiny_dinov2_weights, method="direct")
    records = {record.name: record for record in generated.load()}
    files = {name: record.image for name, record in records.items()}
    proposals = easal_jax.read_proposals(fold_config(0).data.proposals, files)
    table = pl.read_csv(runs / "easal/0/scores/test.csv", schema_overrides={"image": pl.String})
    assert table["nss"].n_unique() == len(table)
    for name, how, nss in table.select("image", "model", "nss").iter_rows():
        record = records[name]
        objects = proposals.for_record(record) if how == "with objects" else None
        density = predictor.predict(record.image, objects)
        assert metrics.nss(density, record.fixations.points) == pytest.approx(nss, abs=0.01)


def test_a_given_classifiers_images_are_not_scored(runs, fold_config, tiny_dinov2_weights):
    config = fold_config(1)
    config.data.update(train_classifier=False, score_splits=("test",))
    with pytest.raises(InputError, match="has proposals without a sentiment"):
        make_plan(config, tiny_dinov2_weights)
    config.data.update(classifier=str(runs / "easal/0/model"), train_splits=("test",))
    config.data.score_splits = ("train",)
    plan = make_plan(config, tiny_dinov2_weights)
    scored = plan.unseen_by(plan.start.model)["train"].images
    assert {r.name for r in scored}.isdisjoint(plan.start.model.classifier.trained_on["folder"])


def test_the_table_counts_each_image_once(runs, tmp_path, capsys):
    models = {name: find_runs(runs / name) for name in ("easal", "n_easal")}
    evaluation = compare_folds(models)
    assert evaluation.models == ("easal", "easal without objects", "n_easal")
    assert evaluation.metrics == METRICS
    assert [one["gate_open"] for one in evaluation.settings.values()] == [1, 0, 0]

    by_image = {}
    for ours, theirs in zip(*models.values(), strict=True):
        ours, theirs = (pl.read_csv(run / "scores/test.csv") for run in (ours, theirs))
        ours = ours.filter(model="with objects")
        for image, difference in zip(ours["image"], ours["nss"] - theirs["nss"], strict=True):
            by_image.setdefault(image, []).append(difference)
    assert {len(found) for found in by_image.values()} == {1, 2}
    (row,) = evaluation.comparisons.filter(model="easal", other="n_easal", metric="nss").to_dicts()
    assert row["difference"] == pytest.approx(np.mean([np.mean(d) for d in by_image.values()]))
    assert row["low"] < row["difference"] < row["high"]

    arguments = ["folds", str(runs / "easal"), str(runs / "n_easal"), f"--table={tmp_path}/t.md"]
    assert dispatch("easal_jax", COMMANDS, arguments) == 0
    assert "easal - n_easal" in capsys.readouterr().out
    assert f"{len(by_image)} images" in (tmp_path / "t.md").read_text()


@pytest.mark.parametrize(
    ("models", "split", "cause"),
    [
        ({"a": ["easal/0", "easal/1"], "b": ["n_easal/0"]}, None, "must have the same folds"),
        ({"a": ["easal/0", "n_easal/1"]}, None, "differ in model.readout.sentiment"),
        ({"a": ["easal/0", "easal/0"]}, None, "are both fold 0"),
        ({"a": ["easal/0"]}, "train", "scored test, not train"),
        ({"a": ["easal"]}, None, "is not the workdir"),
    ],
)
def test_runs_that_do_not_belong_together_are_refused(runs, models, split, cause):
    with pytest.raises(InputError, match=cause):
        compare_folds({name: [runs / run for run in its] for name, its in models.items()}, split)


def test_other_runs_and_damaged_files_get_a_short_error(runs, tmp_path):
    for task, network in {"sentiment": "sentiment classifier", "scanpaths": "scanpath"}.items():
        with Workdir(tmp_path / task).claim({"task": task}, {}):
            for use in (find_earlier, lambda workdir: compare_folds({"a": [workdir]})):
                with pytest.raises(InputError, match=f"trains a {network}"):
                    use(tmp_path / task)
    workdir = shutil.copytree(runs / "n_easal/0", tmp_path / "run")
    for file in ("scores/test.csv", "run.json"):
        (workdir / file).write_text("image\n")
        with pytest.raises(InputError, match=f"{file}: "):
            compare_folds({"a": [workdir]})


def test_a_finished_run_is_tested_on_another_dataset_and_never_trained_again(
    runs, fold_config, tiny_dinov2_weights, spot_study, tmp_path
):
    spare = shutil.ignore_patterns("checkpoints", "start")
    workdir = shutil.copytree(runs / "easal/0", tmp_path / "run", ignore=spare)
    config = fold_config(0)
    config.test.update(dataset="folder", source=str(spot_study), sigma=4.0)
    config.data.score_splits, config.score.metrics = (), ("nss",)
    trained = easal_jax.train(config, workdir, weights=tiny_dinov2_weights)
    assert trained.scores["folder"].images == len(compare_folds({"a": [workdir]}).dataset) == 60
    assert len(trained.losses) == 2
    assert not (workdir / "checkpoints").exists()
    assert (trained.folder / "model.json").read_text() == (
        runs / "easal/0/model/model.json"
    ).read_text()
