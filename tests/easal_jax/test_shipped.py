"""The shipped model at full size, on the hub's weights."""

import numpy as np
import pytest
from matplotlib import cbook

import easal_jax
from easal_jax.analysis import metrics
from easal_jax.datasets import load_dataset
from easal_jax.images import read_image
from easal_jax.model.folder import find_model

PORTRAIT = cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)


@pytest.fixture(scope="module")
def predictor():
    return easal_jax.load("easal")


def test_it_is_small():
    assert sum(file.stat().st_size for file in find_model("easal").iterdir()) < 5e6


def test_it_looks_at_the_face(predictor):
    density = predictor.predict(PORTRAIT)
    assert density.shape == (600, 512)
    # The face is a tenth of the photograph.
    assert density[130:320, 170:350].sum() > 0.4


def test_winograd_is_within_a_thousandth_of_direct(predictor):
    fast = easal_jax.load("easal", method="tiled")
    direct = easal_jax.load("easal", method="direct")
    photograph = read_image(PORTRAIT)
    np.testing.assert_allclose(
        fast.trunk.features([photograph]), direct.trunk.features([photograph]), atol=1e-3
    )
    np.testing.assert_allclose(fast.predict(photograph), direct.predict(photograph), rtol=1e-3)


def test_it_predicts_fixations_on_unseen_photographs(predictor, real_data):
    test = load_dataset("osie", real_data("osie"), split="test", images="required").records
    assert not {record.name for record in test} & set(predictor.model.trained_on["osie"])
    densities = predictor.predict_many(record.image for record in test[:12])
    scores = [metrics.nss(d, r.fixations.points) for d, r in zip(densities, test, strict=False)]
    assert np.mean(scores) > 2.8
