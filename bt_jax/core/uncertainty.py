"""Standard errors of fitted scores."""

import jax
import jax.numpy as jnp

from bt_jax.core.linalg import (
    eye_like,
    inverse,
    stored,
    sum_of_products,
    symmetric_matmul,
    symmetric_times,
    total,
    transpose,
)
from bt_jax.core.objectives import Derivatives
from bt_jax.core.prior import Prior
from bt_jax.core.trials import Trials

# Without a prior, one trial can be all that is known of a word, and cannot be left out whole.
_MOST_LEFT_OUT = 1 - 1e-6


def inverse_curvature(
    derivatives: Derivatives, prior: Prior, present: jax.Array, centred: bool
) -> jax.Array:
    """[V, V, B] the Wald covariance. If `centred`, pass it through `of_centred_scores`."""
    diagonal = derivatives.diagonal + prior.diagonal()
    # Padding, and a lone word without a prior, would make the matrix singular.
    filler = ((present == 0) | (diagonal == 0)).astype(present.dtype)
    filled = derivatives._replace(diagonal=stored(derivatives.diagonal + filler))
    curvature = prior.added_to(filled.curvature())
    if not centred:
        return inverse(curvature)
    # Nothing may fix the scores' mean. Any curvature along it will do, since it is taken out
    # again; one of the matrix's own size loses no digits.
    weakest = jnp.where(present > 0, diagonal, jnp.inf).min(0)
    pin = stored(present * jnp.where(jnp.isfinite(weakest), weakest / total(present), 0)[None])
    return inverse(curvature + present[:, None] * pin[None])


def left_out_pulls(by_trial: Derivatives, trials: Trials, covariance: jax.Array) -> jax.Array:
    """[K, N] `u` such that, without a trial, its image's scores move by `covariance @ u`.

    By Woodbury's identity `u = (I - H A)^-1 g`, with the trial's own gradient g and curvature H,
    and the covariance A of its words.
    """
    local = stored(trials.gather_pairs(covariance))
    leverage = symmetric_matmul(stored(by_trial.curvature()), local)
    growth = inverse(eye_like(local) - _MOST_LEFT_OUT * leverage, symmetric=False)
    return sum_of_products(transpose(growth), by_trial.gradient[:, None])


def of_centred_scores(covariance: jax.Array, present: jax.Array) -> jax.Array:
    """Takes the variance of the scores' mean out of `inverse_curvature`."""
    along_mean = symmetric_times(covariance, present) / jnp.maximum(total(present), 1)[None]
    return stored(covariance - stored(along_mean)[:, None] * present[None])


def sandwich_variance(covariance: jax.Array, filling: jax.Array) -> jax.Array:
    """[V, B] the diagonal of `covariance @ filling @ covariance`."""
    return stored(sum_of_products(covariance, symmetric_matmul(filling, covariance)))
