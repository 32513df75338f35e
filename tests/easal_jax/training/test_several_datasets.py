"""One run on two studies whose observers differ, with a low-rank update of the trunk."""

import json
import shutil

import jax
import numpy as np
import polars as pl
import pytest
from scipy.special import log_softmax

import easal_jax
from easal_jax import InputError
from easal_jax.analysis import metrics
from easal_jax.datasets import load_dataset
from easal_jax.model.centre_bias import spread_bias
from easal_jax.model.folder import read_model, write_model
from easal_jax.model.low_rank import fold_updates, fresh_updates
from easal_jax.model.weights import flatten, merge_params
from easal_jax.training.folds import compare_folds
from easal_jax.training.gaze.habits import with_habits
from easal_jax.training.gaze.plan import make_plan

pytestmark = pytest.mark.usefixtures("quick_compilation")


@pytest.fixture(scope="module")
def drifting_study(tmp_path_factory, spot_study):
    """The same images, but half of its observers look anywhere in the left half."""
    source = shutil.copytree(spot_study, tmp_path_factory.mktemp("drifting") / "study")
    table, random = pl.read_csv(source / "fixations.csv"), np.random.default_rng(0)
    anywhere = random.uniform(0, [64, 96], (len(table), 2))
    drifts = np.arange(len(table))[:, None] % 2
    x, y = np.where(drifts, anywhere, table.select("x", "y").to_numpy()).T
    table.with_columns(x=x, y=y).write_csv(source / "fixations.csv")
    return source


@pytest.fixture(scope="module")
def make_config(tiny_config, drifting_study):
    def make():
        config = tiny_config()
        config.model.trunk.update(name="dinov2", image_size=(84, 112), width=16, heads=2)
        config.model.trunk.update(depth=2, layers=(1,))
        config.model.readout.update(sentiment=False, square_root=False, dilations=())
        config.model.trunk_rank = 2
        config.update(unfrozen=("trunk/*/update",), epochs=6, method="direct")
        config.data.mirror = False
        easal_jax.add_dataset(config, "drifting", source=str(drifting_study), sigma=4.0)
        return config

    return make


@pytest.fixture(scope="module")
def run(tmp_path_factory, make_config, tiny_dinov2_weights, quick_compilation):
    workdir = tmp_path_factory.mktemp("several")
    return easal_jax.train(make_config(), workdir, weights=tiny_dinov2_weights)


def test_each_dataset_gets_its_own_bias_and_sharpness_around_the_models(run):
    assert run.sharpness["folder"] > 1.1
    assert run.sharpness["folder"] * run.sharpness["drifting"] == pytest.approx(1, abs=1e-5)
    habits = json.loads((run.folder.parent / "run.json").read_text())["habits"]
    plain, drifting = (np.array(habits[name]["centre_bias"]) for name in ("folder", "drifting"))
    assert drifting[:, :4].mean() > drifting[:, -4:].mean() + 0.5
    np.testing.assert_allclose(plain + drifting, 0, atol=1e-4)


def test_each_dataset_is_scored_and_remembered(run):
    assert list(run.scores) == ["validation", "drifting_validation"]
    assert (run.folder.parent / "scores/drifting_validation.csv").is_file()
    trained_on = read_model(run.folder).trained_on
    assert trained_on["folder"] == trained_on["drifting"]


def test_the_stored_updates_give_the_maps_that_were_scored(run, spot_study, tiny_dinov2_weights):
    stored = flatten(read_model(run.folder).trunk)
    assert all("/update/" in path and leaf.any() for path, leaf in stored.items())
    predictor = easal_jax.load(run.folder, weights=tiny_dinov2_weights)
    unseen = load_dataset("folder", spot_study, sigma=4, split="validation")
    scores = [metrics.nss(predictor.predict(one.image), one.fixations.points) for one in unseen]
    scored = run.scores["validation"].without_objects["nss"]
    assert np.mean(scores) == pytest.approx(scored, abs=0.01)


def test_a_moved_dataset_is_the_same_run_and_a_changed_one_is_not(
    run, make_config, drifting_study, tiny_dinov2_weights, tmp_path
):
    config, moved = make_config(), shutil.copytree(drifting_study, tmp_path / "moved")
    config.more_data.drifting.source = str(moved)
    again = easal_jax.train(config, run.folder.parent, weights=tiny_dinov2_weights)
    assert again == run
    pl.read_csv(moved / "fixations.csv")[1:].write_csv(moved / "fixations.csv")
    with pytest.raises(InputError, match="differs in the content of drifting's data"):
        easal_jax.train(config, run.folder.parent, weights=tiny_dinov2_weights)


@pytest.mark.parametrize("rank", [0, 2, 3])
def test_a_later_run_of_any_rank_starts_from_the_same_trunk(
    run, make_config, tiny_dinov2_weights, rank
):
    config = make_config()
    config.update(init_from=str(run.folder), unfrozen=())
    config.model.trunk_rank = rank
    start = make_plan(config, tiny_dinov2_weights).start
    earlier = read_model(run.folder).trunk_params(start.pretrained)
    np.testing.assert_equal(start.model.trunk_params(start.pretrained), earlier)


def test_a_later_run_may_use_fewer_blocks_than_the_updates_cover(
    make_config, tiny_dinov2_weights, tmp_path
):
    config = make_config()
    config.model.trunk.layers = (2,)
    write_model(tmp_path, make_plan(config, tiny_dinov2_weights).start.model)
    config.model.trunk.layers = (1,)
    config.update(init_from=str(tmp_path), unfrozen=())
    config.model.trunk_rank = 0
    start = make_plan(config, tiny_dinov2_weights).start
    assert flatten(start.model.trunk).keys() == flatten(start.pretrained).keys()
    assert "trunk/block2/" in start.notes[0]


def test_updates_that_would_never_learn_are_refused(make_config, tiny_dinov2_weights):
    config = make_config()
    config.unfrozen = ()
    with pytest.raises(InputError, match="trunk_rank changes nothing"):
        make_plan(config, tiny_dinov2_weights)


def test_the_table_of_folds_says_which_dataset_it_is_of(run):
    evaluation = compare_folds({"both": [run.folder.parent]})
    assert "drifting_validation split" in evaluation.dataset.label


def test_bad_further_datasets_are_refused(make_config, tmp_path):
    config = make_config()
    for name, cause in [("../up", "small letters"), ("drifting", "already has")]:
        with pytest.raises(InputError, match=cause):
            easal_jax.add_dataset(config, name)
    easal_jax.add_dataset(config, "folder")
    with pytest.raises(InputError, match=r"needs a source.*needs another name"):
        easal_jax.train(config, tmp_path)


def test_habits_follow_their_formula():
    random = np.random.default_rng(0)
    maps, bias = (random.standard_normal(s, np.float32) for s in [(2, 3, 4, 5), (2, 4, 5)])
    habits = {"centre_bias": bias, "log_sharpness": np.log(np.float32([8, 2]))}
    found = jax.jit(with_habits)(habits, maps, np.array([1, 0, 1]))
    term = np.asarray(spread_bias((bias[0] - bias[1]) / 2, (4, 5)))
    np.testing.assert_allclose(found[1, 1], log_softmax(2 * maps[1, 1] + term), atol=1e-4)
    np.testing.assert_allclose(found[0, 2], log_softmax(maps[0, 2] / 2 - term), atol=1e-4)


def test_an_update_starts_at_nothing_and_adds_a_product_to_any_kernel():
    kernel = np.ones((3, 3, 2, 4), np.float32)
    trunk = {"conv": {"kernel": kernel, "bias": np.zeros(4, np.float32)}}
    params = merge_params(trunk, fresh_updates(trunk, rank=2, seed=0))
    np.testing.assert_equal(fold_updates(params), trunk)
    update = params["conv"]["update"]
    update["up"] = np.float32([[1, 0, 0, 0], [0, 0, 2, 0]])
    change = (fold_updates(params)["conv"]["kernel"] - kernel).reshape(18, 4)
    np.testing.assert_allclose(change[:, [0, 2]], update["down"] * [1, 2], atol=1e-6)
    assert not change[:, [1, 3]].any()
