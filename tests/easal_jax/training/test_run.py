"""Whole runs on cached features, in this process."""

import json
import runpy
import shutil

import filelock
import jax
import numpy as np
import pytest
from ml_collections import ConfigDict
from PIL import Image

import easal_jax
from _affect_jax.running.cli import dispatch
from easal_jax import InputError
from easal_jax.__main__ import COMMANDS
from easal_jax.analysis import metrics
from easal_jax.datasets import load_dataset
from easal_jax.model.easal import EASal
from easal_jax.model.folder import find_model, read_model
from easal_jax.model.frozen_trunk import FrozenTrunk
from easal_jax.model.fusion import Scene
from easal_jax.model.readout import init_readout
from easal_jax.model.training_images import add_trained_on
from easal_jax.model.weights import flatten
from easal_jax.training.config import check_config, classifier_config
from easal_jax.training.engine.checkpoints import Checkpoints
from easal_jax.training.engine.workdir import Workdir
from easal_jax.training.exporting.source import model_in_workdir
from easal_jax.training.gaze.optimizer import partition
from easal_jax.training.gaze.pipeline import Batches
from easal_jax.training.gaze.plan import make_plan


def contents(folder):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("[!.]*") if p.is_file()}


def test_it_learns_and_reports_what_predict_gives(tiny_run, tiny_weights, spot_study):
    assert tiny_run.losses[-1] < tiny_run.losses[0] - 1
    predictor = easal_jax.load(tiny_run.folder, weights=tiny_weights)
    held_out, scores = load_dataset("folder", spot_study, sigma=4, split="validation"), [[], []]
    for record in held_out:
        objects = [easal_jax.Proposal(one.mask(), one.sentiment) for one in record.objects]
        for found, given in zip(scores, (None, objects), strict=True):
            density = predictor.predict(record.image, given)
            found.append(metrics.nss(density, record.fixations.points))
    reported = tiny_run.scores["validation"]
    assert np.mean(scores[0]) > 3
    assert reported.without_objects["nss"] == pytest.approx(np.mean(scores[0]), abs=0.01)
    assert reported.with_objects["nss"] == pytest.approx(np.mean(scores[1]), abs=0.01)
    assert reported.gate_opened == 1

    training = load_dataset("folder", spot_study, sigma=4, split="train")
    assert set(predictor.model.trained_on["folder"]) == {record.name for record in training}


def test_the_last_checkpoint_is_the_model(tiny_run, tmp_path):
    unfinished = shutil.copytree(tiny_run.folder.parent, tmp_path / "run")
    shutil.rmtree(unfinished / "model")
    finished = vars(read_model(tiny_run.folder)) | {"neutral_bias": None}
    np.testing.assert_equal(vars(model_in_workdir(unfinished).model), finished)


def test_an_old_checkpoint_that_a_kill_left_half_deleted_does_no_harm(tiny_run, tmp_path):
    run = Workdir(shutil.copytree(tiny_run.folder.parent, tmp_path / "run"))
    (run.checkpoints / "1/state").mkdir(parents=True)
    with Checkpoints(run, keep=2) as checkpoints:
        state, history = checkpoints.restore(last := checkpoints.steps[-1])
        checkpoints.save(state._replace(step=np.array(last + 1)), history)
    assert {int(path.name) for path in run.checkpoints.iterdir()} == {last, last + 1}


def test_a_finished_run_is_left_alone_even_if_its_data_moved(
    tiny_run, tiny_config, tiny_weights, spot_study, tmp_path
):
    config, before = tiny_config(), contents(tiny_run.folder.parent)
    config.data.source = str(source := shutil.copytree(spot_study, tmp_path / "moved"))
    config.update(accumulate=2, checkpoint_every=3)
    assert easal_jax.train(config, tiny_run.folder.parent, weights=tiny_weights) == tiny_run

    shutil.copy(source / "images/s1.png", source / "images/s2.png")
    config.seed = 1
    with pytest.raises(
        InputError, match="holds another run, which differs in seed, the content of data;"
    ):
        easal_jax.train(config, tiny_run.folder.parent, weights=tiny_weights)
    assert contents(tiny_run.folder.parent) == before


def test_a_workdir_in_use_is_refused(tiny_config, tiny_weights, tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="using it now"):
        easal_jax.train(tiny_config(), tmp_path, weights=tiny_weights)


@pytest.mark.parametrize(
    "name", ["config.json", "run.json", "model/model.json", "scores/test.csv", "checkpoints/1/a"]
)
def test_a_users_file_in_a_runs_place_is_refused(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    before = sorted(tmp_path.rglob("*"))
    with (
        pytest.raises(InputError, match=f"{name}: would be overwritten"),
        Workdir(tmp_path).claim({}, {}),
    ):
        pass
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("name", ["scores/validation.csv", "model/model.json"])
def test_a_file_that_the_user_changed_in_a_workdir_is_not_replaced(
    tiny_run, tiny_config, tiny_weights, tmp_path, name
):
    workdir = shutil.copytree(tiny_run.folder.parent, tmp_path / "run")
    (workdir / name).write_text("the user's")
    if name.startswith("model"):
        (workdir / "run.json").unlink()
    config = tiny_config()
    config.score.metrics = ("nss",)
    with pytest.raises(InputError, match="would be overwritten"):
        easal_jax.train(config, workdir, weights=tiny_weights)
    assert (workdir / name).read_text() == "the user's"


def test_a_run_that_scores_nothing_has_its_record(tiny_run, tiny_config, tiny_weights, tmp_path):
    ending = shutil.ignore_patterns("model", "scores", "run.json")
    workdir = shutil.copytree(tiny_run.folder.parent, tmp_path / "run", ignore=ending)
    config = tiny_config()
    config.data.score_splits = ()
    trained = easal_jax.train(config, workdir, weights=tiny_weights)
    assert (trained.scores, trained.losses) == ({}, tiny_run.losses)


def test_a_training_image_that_was_saved_again_is_named_and_not_scored(
    tiny_run, tiny_config, tiny_weights, spot_study, tmp_path
):
    (images := tmp_path / "test/images").mkdir(parents=True)
    seen = next(iter(read_model(tiny_run.folder).trained_on["folder"]))
    with Image.open(spot_study / f"images/{seen}.png") as image:
        image.save(images / "again.jpg", quality=90)
        image.point(lambda level: 255 - level).save(images / "new.png")
    (tmp_path / "test/fixations.csv").write_text(
        "image,observer,x,y\nagain.jpg,a,9,9\nnew.png,a,9,9"
    )
    config, workdir = tiny_config(), shutil.copytree(tiny_run.folder.parent, tmp_path / "run")
    config.test.update(dataset="folder", source=str(images.parent), sigma=4.0)
    config.data.score_splits = ()
    with pytest.warns(easal_jax.DataWarning, match="trained on 1 folder image: again"):
        trained = easal_jax.train(config, workdir, weights=tiny_weights)
    assert trained.scores["folder"].images == 1
    assert json.loads((workdir / "run.json").read_text())["not_scored"] == {"folder": ["again"]}


def test_proposals_that_pass_over_many_images_are_refused(
    tiny_config, tiny_weights, spot_study, tmp_path
):
    def plan_without(images, max_without_proposals=0.1):
        entry = {"bbox": [0, 0, 9, 9], "sentiment": "neutral"}
        entries = [entry | {"image_id": f"s{n}"} for n in range(60) if f"s{n}" not in images]
        (tmp_path / "proposals.json").write_text(json.dumps(entries))
        config = tiny_config()
        config.data.proposals = str(tmp_path / "proposals.json")
        config.data.max_without_proposals = max_without_proposals
        return make_plan(config, tiny_weights)

    names = [one.name for one in load_dataset("folder", spot_study, sigma=4, split="train")]
    with pytest.raises(InputError, match=f"no entry for 15 of the {len(names)} training images"):
        plan_without(names[:15])
    assert plan_without(names[:15], 0.5).without_objects == names[:15]
    (note,) = plan_without(names[:2]).notes
    assert f"nothing from 2 of the {len(names)} training images" in note
    assert note.endswith(f"{names[0]}, {names[1]}.")


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint(
    tiny_run, tiny_config, tiny_weights, tmp_path, monkeypatch
):
    def load(self, step, load=Batches.load):
        batch = load(self, step)
        return batch._replace(targets=batch.targets * np.nan) if step == 7 else batch

    config = tiny_config()
    config.checkpoint_every = 4
    monkeypatch.setattr(FrozenTrunk, "__call__", lambda *_: pytest.fail("the trunk ran again"))
    monkeypatch.setattr(Batches, "load", load)
    with pytest.raises(InputError, match=r"loss is nan at step 8.*checkpoint of step 4 is kept"):
        easal_jax.train(config, tmp_path, weights=tiny_weights)
    assert not (tmp_path / "model").exists()
    assert all(
        np.isfinite(x).all() for x in jax.tree.leaves(model_in_workdir(tmp_path).model.readout)
    )


def test_starting_from_another_run(tiny_run, tiny_config, tiny_weights, tmp_path):
    config, earlier = tiny_config(), read_model(tiny_run.folder)
    config.init_from, config.data.fold = str(tiny_run.folder.parent), 1
    config.model.readout.update(gate=False, dilations=(1, 2))
    plan = make_plan(config, tiny_weights)
    model = plan.start.model
    np.testing.assert_equal(model.readout["centre_bias"], earlier.readout["centre_bias"])
    assert plan.notes[0].endswith(": readout/fusion/gate/weights.")
    assert plan.notes[1].startswith("Started afresh: readout/")

    seen = {*earlier.trained_on["folder"], *(record.name for record in plan.first.images)}
    assert set(model.trained_on["folder"]) == seen
    split, scored = (
        {r.name for r in one["validation"][1]} for one in (plan.held_out, plan.unseen_by(model))
    )
    assert scored == split - seen != split

    config.afresh, config.data.max_train_images = ("*/centre_bias",), 3
    config.objects_change_map = False
    plan = make_plan(config, tiny_weights)
    assert not plan.start.model.readout["centre_bias"].any()
    assert len(plan.first.images) == 3
    assert model.uses_objects
    assert not plan.start.model.uses_objects

    config.data.update(fold=0, train_splits=("test",), score_splits=("train",))
    with pytest.raises(InputError, match="no image is left to score"):
        easal_jax.train(config, tmp_path, weights=tiny_weights)
    assert not list(tmp_path.iterdir())


def test_training_images_of_one_name_are_both_remembered():
    merged = add_trained_on({"folder": {"a": "1", "b": "2"}}, {"folder": {"a": "3", "b": "2"}})
    assert sorted(merged["folder"].values()) == ["1", "2", "3"]


def test_a_study_has_options_and_without_objects_no_branch(
    tiny_config, tiny_weights, spot_study, tmp_path
):
    source = shutil.copytree(spot_study, tmp_path / "study")
    (source / "objects.json").unlink()
    table = source / "fixations.csv"
    table.write_text(table.read_text().replace("observer", "who", 1))
    config = tiny_config()
    config.data.source = str(source)
    config.data.study.update(columns=("observer=who",), observers=("o1", "o2"))
    plan = make_plan(config, tiny_weights)
    assert {len(record.fixations) for record in plan.first.images} == {2}
    assert not plan.start.model.config.readout.sentiment


def test_the_branch_recipe_trains_the_whole_branch_and_nothing_else(repository):
    config = runpy.run_path(str(repository / "configs/easal_osie_branch.py"))["get_config"]()
    shipped = read_model(find_model("easal"))
    assert check_config(config) == shipped.config
    assert config.objects_change_map == shipped.objects_change_map
    _, frozen = partition({"trunk": {"kernel": 0}, "readout": shipped.readout}, config)
    n_easal = shipped.config.without_sentiment()
    plain = jax.eval_shape(lambda: init_readout(n_easal, jax.random.key(0)))
    assert flatten(frozen["readout"]).keys() == flatten(plain).keys()


def test_a_config_that_lacks_the_defaults_is_refused(tmp_path):
    with pytest.raises(InputError, match="default_config"):
        easal_jax.train(ConfigDict({"epochs": 3}), tmp_path)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--config.epoch=3", "epoch"),
        ("--config.epochs=many", "many"),
        ("--config.seed=-1", "at least 0"),
        ("--config.model.trunk.image_size=(600.0,800)", "whole numbers"),
        ("--config.epochs=0", "at least 1"),
        ("--config.rate_multipliers=('trunk',2)", "pairs"),
        ("--config.data.score_splits=('train',)", "must not be among"),
        ("--config.data.source=nowhere", "nowhere: is not a folder"),
        ("--config=absent.py", "absent.py: no such config file"),
        ("--epochs=3", "Unknown command line flag 'epochs'"),
        ("--processes=2", "all of --coordinator"),
    ],
)
def test_config_mistakes_get_a_short_error(repository, tmp_path, capsys, flag, cause):
    config = repository / "configs" / "finetune.py"
    assert dispatch(
        "easal_jax", COMMANDS, ["train", f"--config={config}", f"--workdir={tmp_path}", flag]
    )
    error = capsys.readouterr().err
    assert cause in error
    assert len(error.splitlines()) <= 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "frozen_modules"),
    [
        ("paper_salicon", 0),
        *((f"paper_emod:{variant}", 4) for variant in ("n_easal", "early", "late", "no_gate")),
        ("paper_cat2000:easal", 4),
        ("finetune_osie_small:tuned", 20),
    ],
)
def test_the_recipes_patterns_fit_their_networks(repository, name, frozen_modules):
    file, *arguments = name.split(":")
    config = runpy.run_path(str(repository / f"configs/{file}.py"))["get_config"](*arguments)
    model = check_config(config)
    classifier_config(config)
    images = jax.ShapeDtypeStruct((1, *model.trunk.input_size(), 3), np.uint8)
    scene = Scene(np.zeros((1, *model.trunk.grid(), 3), "float32"), np.zeros((1, 2), "float32"))
    params = jax.eval_shape(EASal(model, "direct").init, jax.random.key(0), images, scene)["params"]
    assert len(jax.tree.leaves(partition(params, config)[1])) == 2 * frozen_modules
