"""The shipped models at full size, on the hub's weights."""

import functools
import runpy

import numpy as np
import pytest
from matplotlib import cbook

import easal_jax
from easal_jax.analysis import metrics
from easal_jax.base.defaults import SHIPPED
from easal_jax.base.images import read_image
from easal_jax.datasets import load_dataset
from easal_jax.model.config import ModelConfig
from easal_jax.model.folder import find_model, read_model, shipped_models
from easal_jax.training.config import check_config, dataset_sections

PORTRAIT = cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
FACE = np.s_[130:320, 170:350]


@pytest.fixture(scope="module")
def load():
    return functools.cache(easal_jax.load)


def test_they_are_small():
    files = list(SHIPPED.glob("*/*"))
    assert 0 < sum(file.stat().st_size for file in files) < 10e6


@pytest.mark.parametrize("name", shipped_models())
def test_a_config_describes_each(name, repository):
    config = runpy.run_path(repository / "configs/easal_osie_branch.py")["get_config"](name)
    assert read_model(find_model(name)).config == ModelConfig.from_dict(config.model.to_dict())


@pytest.mark.parametrize("study", ["osie", "crowds", "scenes"])
def test_the_defaults_config_can_leave_each_study_out(study, repository):
    config = runpy.run_path(repository / "configs/easal_dinov2.py")["get_config"](study)
    check_config(config)
    sources = {section.source for section in dataset_sections(config).values()}
    assert len(sources) == 2
    assert not any(source.startswith(f"data/{study[:4]}") for source in sources)


@pytest.mark.parametrize("name", ["easal", "easal-dinov2"])
def test_each_looks_at_the_face_and_classifies_it(load, name):
    mask = np.zeros((600, 512), bool)
    mask[FACE] = True
    plain, told = (load(name).explain(PORTRAIT, some) for some in ([], [easal_jax.Proposal(mask)]))
    assert plain.density.shape == (600, 512)
    assert plain.density[FACE].sum() > 0.3  # The face is a tenth of the photograph.
    np.testing.assert_array_equal(told.density, plain.density)
    assert sum(told.objects[0].probabilities) == pytest.approx(1, abs=1e-5)


def test_gaze_on_the_affect_models_pictures_is_scored_unless_objects_change_the_map(load):
    plain, with_branch = load("easal-dinov2").model, load("easal-dinov2").with_branch().model
    assert set(plain.all_trained_on) == {"osie", "crowds", "scenes"}
    assert "oasis" in with_branch.all_trained_on
    assert len(plain.all_fingerprints) < len(with_branch.all_fingerprints)


def test_a_plain_map_needs_no_siglip(monkeypatch, tmp_path):
    monkeypatch.setenv("EASAL_JAX_SIGLIP", str(tmp_path / "absent"))
    assert easal_jax.predict_files(PORTRAIT, tmp_path).maps


def test_winograd_is_within_a_thousandth_of_direct(load):
    fast, direct = load("easal"), easal_jax.load("easal", method="direct")
    photograph = read_image(PORTRAIT)
    np.testing.assert_allclose(
        fast.trunk.features([photograph]), direct.trunk.features([photograph]), atol=1e-3
    )


# The first eight test images score 3.68, 4.09 and 4.01, near the model cards' NSS over all of them.
@pytest.mark.parametrize(
    ("name", "least"), [("easal", 3.55), ("easal-dinov2", 4.0), ("easal-fast", 3.92)]
)
def test_each_predicts_fixations_on_unseen_photographs(load, real_data, name, least):
    test = load_dataset("osie", real_data("osie"), split="test", images="required").records
    assert not {record.name for record in test} & set(load(name).model.trained_on["osie"])
    densities = load(name).predict_many(record.image for record in test[:8])
    scores = [metrics.nss(d, r.fixations.points) for d, r in zip(densities, test, strict=False)]
    assert np.mean(scores) > least
