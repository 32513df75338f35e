"""The next fixation's density, the observers drawn from it, and the study that holds them."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import easal_jax
from _affect_jax.running.cli import dispatch
from easal_jax import DataWarning, InputError, Viewer
from easal_jax.__main__ import COMMANDS
from easal_jax.datasets import load_dataset
from easal_jax.model.scanpaths.folder import SHIPPED_SCANPATHS
from easal_jax.model.scanpaths.grid import NodeGrid
from tests.easal_jax.datasets import studies


def spots(shape=(60, 80)):
    """Two spots, on a ground that changes from pixel to pixel."""
    rows, columns = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    ground = 0.1 * np.random.default_rng(0).random(shape)
    places = [(0.3, 0.25), (0.6, 0.8)]
    return ground + sum(np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 0.005) for y, x in places)


@pytest.fixture(scope="module")
def viewer():
    return Viewer(spots())


def agrees_with(density, x, y):
    """The p of a chi-squared test of these draws, with the rare pixels pooled."""
    counts = np.zeros(density.shape)
    np.add.at(counts, (y.astype(int), x.astype(int)), 1)
    expected = density.astype(float) / density.sum(dtype=float) * len(x)
    rare = expected < 5
    return stats.chisquare(*([*one[~rare], one[rare].sum()] for one in (counts, expected))).pvalue


@pytest.mark.parametrize("history", [[], [(79, 3)], [(20, 18), (64, 36), (62, 35)]])
def test_fixations_are_drawn_from_the_density_that_is_shown(viewer, history):
    recent = viewer._grid.recent_along(np.array(history, int).reshape(-1, 2))[-1:]
    following = viewer._next(recent.repeat(64, axis=0), np.full(64, len(history)))
    lots = np.random.default_rng(0).random((400, 64, 3))
    x, y = np.concatenate([following.draw(one) for one in lots]).T
    assert agrees_with(viewer.next_density(history), x, y) > 0.001
    assert agrees_with(viewer.density, x, y) < 1e-9


def test_each_simulated_fixation_follows_its_own_observers_history(viewer):
    """Drawn from the right density, the mass of likelier pixels is uniform."""
    paths = viewer.sample(16, 14)["x", "y"].to_numpy().reshape(16, 14, 2)
    likelier = []
    for path in paths:
        for index in (0, 1, 2, 7, 13):
            density, (x, y) = viewer.next_density(path[:index]), path[index].astype(int)
            likelier.append(density[density > density[y, x]].sum() + density[y, x] / 2)
    assert stats.kstest(likelier, "uniform").pvalue > 0.01
    assert np.mean(viewer.gains(paths)) > 0.4 > np.mean(viewer.gains(paths.swapaxes(0, 1)))


@given(st.integers(1, 90), st.integers(1, 90), st.integers(0, 14))
def test_at_any_size_the_density_sums_to_one_and_is_the_one_that_is_scored(height, width, count):
    # Longer images have more nodes, and would each compile a program.
    height, width = max(height, width // 2), max(width, height // 2)
    viewer = Viewer(spots((height, width)))
    path = np.random.default_rng(count).random((count + 1, 2)) * (width, height)
    density, (x, y) = viewer.next_density(path[:-1]), path[-1].astype(int)
    assert (density.shape, density.dtype) == ((height, width), np.float32)
    assert density.sum(dtype=float) == pytest.approx(1, abs=1e-5)
    (gains,) = viewer.gains([path])
    assert gains[-1] == pytest.approx(np.log2(density[y, x] / viewer.density[y, x]), abs=1e-4)


def test_a_larger_copy_of_an_image_gives_the_same_density(viewer):
    larger = Viewer(spots().repeat(3, axis=0).repeat(3, axis=1))
    summed = larger.next_density([(61, 55), (193, 109)]).reshape(60, 3, 80, 3).sum(axis=(1, 3))
    assert np.abs(summed - viewer.next_density([(20, 18), (64, 36)])).sum() < 0.1


@pytest.mark.parametrize("shape", [(1, 3000), (2000, 40), (100, 1000)])
def test_a_long_image_is_taken_to_be_scrolled(shape):
    grid = NodeGrid(np.full(shape, 1 / np.prod(shape), np.float32))
    assert max(shape) / grid.pixels_per_degree == pytest.approx(
        min(500, 20.41 * max(shape) / min(shape)), 1e-3
    )
    assert np.exp(grid.nodes.log_mass).sum() == pytest.approx(1, abs=1e-5)


def test_a_sample_is_marked_and_seeded(viewer):
    rows = viewer.sample(observers=70, fixations=4, seed=1)
    assert rows.columns == ["observer", "order", "x", "y", "duration", "simulated"]
    assert rows["simulated"].all()
    assert rows["observer"][-1] == "simulated-observer-070"
    assert rows["duration"].is_between(20, 2000).all()
    assert rows.filter(order=1).n_unique(["x", "y", "duration"]) == 70
    assert viewer.sample(2, 3, seed=1).equals(rows.head(8).filter(pl.col("order") < 4))
    assert not viewer.sample(70, 4, seed=2).equals(rows)
    assert not Viewer(spots(), image_key=1).sample(70, 4, seed=1).equals(rows)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda one: one.next_density([(3, 4), (30, 61)]), "fixation 2, at x=30 and y=61, is not"),
        (lambda one: one.next_density([(np.nan, 4)]), "fixation 1, at x=nan"),
        (lambda one: one.next_density((3, 4)), r"pairs of numbers.*shape \(2,\)"),
        (lambda one: one.next_density([(3, 4), (5,)]), "pairs of numbers"),
        (lambda one: one.sample(0), "observers: 0 is not a whole number"),
        (lambda one: one.sample(fixations=2.5), "fixations: 2.5"),
        (lambda one: one.sample(seed=-1), "seed: -1"),
        (lambda one: one.sample(10**7, 2), "too many"),
        (lambda _: Viewer(np.log(spots())), "finite numbers from 0 up"),
        (lambda _: Viewer(spots(), pixels_per_degree=0.1), "spans 800 by 600 degrees"),
        (lambda _: Viewer(spots(), scanpath_model="nowhere"), "nowhere: is not a folder"),
    ],
)
def test_bad_input_is_named(viewer, call, message):
    with pytest.raises(InputError, match=message):
        call(viewer)


def test_changed_weights_are_refused(tmp_path):
    folder = shutil.copytree(SHIPPED_SCANPATHS, tmp_path / "copy")
    (folder / "scanpaths.safetensors").write_bytes(b"other")
    with pytest.raises(InputError, match=r"scanpaths\.safetensors: missing, damaged"):
        Viewer(spots(), scanpath_model=folder)


def test_the_command_writes_a_study_of_what_python_gives(workspace, capsys):
    studies.write_image(Path("in/deep/=c.png"), (40, 30))
    Path("in/broken.jpg").write_text("no image")
    arguments = ["scanpaths", "in", "--out=in/sim", "--model=model", "--observers=3", "--seed=4"]
    for _ in range(2):  # The second run meets the first one's copies.
        assert dispatch("easal_jax", COMMANDS, arguments) == 1
        printed = capsys.readouterr()
        assert "3 SIMULATED observers, with 10 fixations on each of 3 images" in printed.out
        assert "broken.jpg" in printed.err

    dataset = load_dataset("folder", "in/sim", sigma=3)
    assert (dataset.label, dataset.counts) == ("folder (SIMULATED gaze)", {})
    assert [record.name for record in dataset] == ["a", "b", "deep/=c"]
    expected = easal_jax.load("model").scanpaths("in/b.jpg").sample(3, seed=4)
    found = dataset.records[1].fixations
    assert expected["x", "y", "duration"].rows() == [
        *zip(found.x, found.y, found.duration_ms, strict=True)
    ]
    assert json.loads(Path("in/sim/run.json").read_text())["simulated"] is True
    assert "No person" in Path("in/sim/SIMULATED.txt").read_text()


def test_no_other_study_is_written_into(workspace):
    people = studies.write_study(Path("people"))
    with pytest.raises(InputError, match=r"fixations\.csv: would be overwritten"):
        easal_jax.simulate_files("in", people, model="model")
    (people / "fixations.csv").rename(people / "fixations.tsv")
    with pytest.raises(InputError, match=r"holds files of another study.*fixations\.tsv.*001\.png"):
        easal_jax.simulate_files("in", people, model="model")
    with pytest.warns(DataWarning, match="absent.jpg"):
        assert not easal_jax.simulate_files("absent.jpg", "out", model="model").images
    assert not Path("out").exists()
