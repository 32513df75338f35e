import dataclasses

import numpy as np
import pytest
from scipy.special import softmax

import easal_jax
from easal_jax.model.centre_bias import neutral_bias, spread_bias


def test_the_neutral_bias_also_cancels_what_the_other_layers_prefer():
    random = np.random.default_rng(0)
    explicit = random.normal(0, 0.1, (9, 11)).astype(np.float32)
    rows, columns = np.indices((180, 220))
    implicit = -4 * ((rows / 180 - 0.4) ** 2 + (columns / 220 - 0.5) ** 2)
    content = random.normal(size=(20, 180, 220))
    logits = content + implicit + np.asarray(spread_bias(explicit, (180, 220)))
    neutral = neutral_bias(explicit, softmax(logits, axis=(1, 2)).astype(np.float32))
    assert (implicit + np.asarray(spread_bias(neutral, (180, 220)))).std() < 0.15 * implicit.std()


def test_a_finished_run_stores_it_and_the_switch_uses_it(tiny_run, tiny_weights, spot_study):
    on, off = (
        easal_jax.load(tiny_run.folder, weights=tiny_weights, centre_bias=kept)
        for kept in (True, False)
    )
    images = [spot_study / "images" / f"{name}.png" for name in on.model.trained_on["folder"]]
    central_on, central_off = (
        np.mean(list(m.predict_many(images)), 0)[24:72, 32:96].sum() for m in (on, off)
    )
    assert on.model.neutral_bias.shape == (9, 11)
    assert abs(central_off - 0.25) < abs(central_on - 0.25) - 0.02

    unfinished = dataclasses.replace(on.model, neutral_bias=None)
    with pytest.raises(easal_jax.InputError, match="only a finished run measures it"):
        easal_jax.Predictor("checkpoint", unfinished, tiny_weights, centre_bias=False)
