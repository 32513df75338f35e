"""Training a scanpath network, and its gain in `evaluate`."""

from pathlib import Path

import jax
import numpy as np
import polars as pl
import pytest

import easal_jax
from easal_jax import DataWarning, InputError, Viewer
from easal_jax.analysis import evaluate, format_evaluation, write_paper_table, write_scores
from easal_jax.datasets import load_dataset, take_split
from easal_jax.datasets.scanpaths import scanpaths_of
from easal_jax.model.scanpaths.folder import load_scanpath_model
from easal_jax.model.scanpaths.network import apply_network
from easal_jax.training.scanpaths.examples import StepSupply, image_steps
from easal_jax.training.scanpaths.fitting import place_log_likelihood
from tests.easal_jax.datasets import studies
from tests.easal_jax.proposals.models import write_tiny_model

STEP = 9


@pytest.fixture(scope="module")
def readers(tmp_path_factory):
    """A study whose observers always move `STEP` pixels to the right, and stay for 500 ms."""
    source, random, rows = tmp_path_factory.mktemp("readers"), np.random.default_rng(0), []
    for image in range(12):
        studies.write_image(source / "images" / f"{image}.png")
        for observer in range(8):
            x, y = random.uniform((3, 3), (12, 45))
            for order in range(6):
                noise = random.normal(0, 0.7, 3)
                place = x + STEP * order + noise[0], y + noise[1]
                rows.append((image, observer, *place, 500 + 50 * noise[2]))
    studies.write_table(source / "fixations.csv", ("image", "observer", "x", "y", "duration"), rows)
    return source


@pytest.fixture(scope="module")
def predictor(tmp_path_factory, tiny_weights):
    folder = tmp_path_factory.mktemp("gaze")
    write_tiny_model(folder, tiny_weights)
    return easal_jax.load(folder, weights=tiny_weights)


@pytest.fixture
def config(readers, predictor):
    config = easal_jax.default_scanpath_config()
    config.update(gaze_model=predictor.name, epochs=25, batch_size=32, learning_rate=0.03)
    config.data.update(dataset="folder", source=str(readers))
    config.network.update(node_widths=(8,), history_widths=(8,))
    return config


def test_evaluate_reports_the_gain_of_next_density(readers, predictor, tmp_path):
    dataset = take_split(load_dataset("folder", readers, sigma=3), "validation")
    models = {"ours": predictor, "other": studies.invented_map}
    evaluation = evaluate(dataset, models, metrics=["nss"], baselines=False)
    record = dataset.records[0]
    viewer, gains = predictor.scanpaths(record.image), []
    for observer in range(8):
        own = record.fixations.select(record.fixations.observer == observer)
        for order, (row, column) in enumerate(own.points):
            density = viewer.next_density(np.column_stack([own.x, own.y])[:order])
            gains.append(np.log2(density[row, column] / viewer.density[row, column]))
    gains = np.reshape(gains, (8, 6))

    write_scores(evaluation, tmp_path / "scores.csv")
    scores = pl.read_csv(tmp_path / "scores.csv")
    found = scores["scanpath_gain", "first_fixation_gain"].row(0)
    assert found == pytest.approx((gains[:, 1:].mean(), gains[:, 0].mean()), abs=1e-4)
    assert evaluation.scanpath_summary["model"].to_list() == ["ours", "ours"]
    write_paper_table(evaluation, tmp_path / "table.md")
    for text in (format_evaluation(evaluation), Path(tmp_path / "table.md").read_text()):
        assert f"{scores['scanpath_gain'].mean():.3f} [" in text

    later = load_dataset("folder", readers, sigma=3, split="validation", drop_first=True)
    options = {"metrics": ["nss"], "baselines": False}
    summary = evaluate(later, {"ours": predictor}, **options).scanpath_summary
    assert summary["metric"].to_list() == ["scanpath_gain"]
    assert evaluate(
        later, {"ours": predictor}, scanpaths=False, **options
    ).scanpath_summary.is_empty()


def test_a_scanpath_network_that_would_go_unused_is_refused(readers):
    dataset = load_dataset("folder", readers, sigma=3, split="validation")
    with pytest.raises(InputError, match="mine: has no scanpath gain to measure"):
        evaluate(dataset, {"other": studies.invented_map}, metrics=["nss"], scanpath_model="mine")


def test_unsound_configs_and_simulated_gaze_are_refused(config, readers, tmp_path):
    simulated = studies.write_study(tmp_path / "study")
    config.data.source = str(simulated)
    with pytest.raises(InputError, match="no durations"):
        easal_jax.train(config, tmp_path / "run")
    (simulated / "SIMULATED.txt").touch()
    with pytest.warns(DataWarning), pytest.raises(InputError, match="train takes only people's"):
        easal_jax.train(config, tmp_path / "run")
    config.data.score_splits = ("train",)
    with pytest.raises(InputError, match="score_splits must not be among"):
        easal_jax.train(config, tmp_path / "run")


@pytest.mark.usefixtures("quick_compilation")
def test_the_loss_on_sampled_nodes_is_the_likelihood_under_next_density(readers):
    record = load_dataset("folder", readers, sigma=3).records[0]
    viewer, network = Viewer(studies.invented_map(record)), load_scanpath_model()
    paths = [one.pixels for one in scanpaths_of(record)]
    x, y = np.concatenate(paths).T
    exact = np.concatenate(viewer.gains(paths)) * np.log(2) + np.log(viewer.density[y, x])

    supply = StepSupply([image_steps(record, viewer.density)], sampled_nodes=44)
    nodes, steps = supply.batch(64, np.random.default_rng(0))
    rows = np.random.default_rng(0).integers(len(supply), size=64)

    @jax.jit
    def estimate():
        outlook = apply_network(network.config, network.params, nodes, steps.history)
        return place_log_likelihood(outlook, nodes, steps)

    errors = np.asarray(estimate()) - 2 * np.log(viewer.pixels_per_degree) - exact[rows]
    assert abs(errors.mean()) < 0.03
    assert errors.std() < 0.15


@pytest.mark.usefixtures("quick_compilation")
def test_a_network_learns_its_observers_habits(config, readers, predictor, tmp_path, tiny_weights):
    trained = easal_jax.train(config, tmp_path, weights=tiny_weights)
    assert trained.gains["validation"][0]["mean"] > 3
    viewer = predictor.scanpaths(readers / "images/0.png", scanpath_model=trained.folder)
    rows = viewer.sample(64, 5)
    steps = rows.select(pl.col("x").diff().over("observer")).to_series()
    assert steps.median() == pytest.approx(STEP, abs=2)
    assert rows["duration"].median() == pytest.approx(500, abs=40)
    assert str(easal_jax.train(config, tmp_path, weights=tiny_weights)) == str(trained)

    dataset = load_dataset("folder", readers, sigma=3)
    options = {"metrics": ["nss"], "baselines": False, "scanpath_model": trained.folder}
    with pytest.warns(DataWarning, match="the scanpath network trained on, left out of its gain"):
        scores = evaluate(dataset, {"ours": predictor}, **options).scores
    unscored = scores.filter(pl.col("scanpath_gain").is_null())["image"].to_list()
    assert unscored == [record.name for record in take_split(dataset, "train")]
