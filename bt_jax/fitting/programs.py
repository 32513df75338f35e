"""The compiled programs. Each takes a chunk's arrays, whose first axis counts tiles."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from bt_jax.core import objectives, uncertainty
from bt_jax.core.linalg import SMALL, stored, total
from bt_jax.core.prior import Prior
from bt_jax.core.solver import Solution, solve
from bt_jax.core.trials import Trials, pair_counts

OBJECTIVES = {"bt": objectives.BRADLEY_TERRY, "paper": objectives.PAPER, "luce": objectives.LUCE}


def _for_each_tile(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles a function of one tile's trials, present words and scores, to run on a chunk's."""

    def run(*arrays: Any, **shared: Any) -> Any:
        return jax.lax.map(lambda tile: function(*tile, **shared), arrays)

    run.__name__, run.__doc__ = function.__name__, function.__doc__
    return jax.jit(run, static_argnames=("model", "optimizer", "max_steps"))


def _evidence(model: str, trials: Trials, scores: jax.Array) -> Any:
    """Counts of wins are quickest while they fit in the cache; past that, the trials are."""
    if model == "luce" or (model == "bt" and len(scores) > SMALL):
        return trials
    return pair_counts(trials, scores.shape)


@_for_each_tile
def fit(
    trials: Trials,
    present: jax.Array,
    start: jax.Array,
    *,
    model: str,
    prior: Prior,
    **settings: Any,
) -> Solution:
    """Solves for the scores. `settings` go to `solve`."""
    data = _evidence(model, trials, start)
    return solve(OBJECTIVES[model], data, start, prior, present=present, **settings)


@_for_each_tile
def covariances(
    trials: Trials, present: jax.Array, scores: jax.Array, *, model: str, prior: Prior
) -> jax.Array:
    """[V, V, B] the Laplace approximation of the posterior's covariance."""
    return _covariances(model, _evidence(model, trials, scores), present, scores, prior)[1]


@_for_each_tile
def variances(
    trials: Trials, present: jax.Array, scores: jax.Array, *, model: str, prior: Prior
) -> jax.Array:
    """[V, B] the squared standard errors. docs/bt-models.md gives the reasons for each choice."""
    data = _evidence(model, trials, scores)
    inverse, covariance = _covariances(model, data, present, scores, prior)
    wald = stored(jnp.diagonal(covariance).T)
    if model == "bt" and len(trials.words) == 2:
        return wald

    copies = trials.weight
    if model == "paper":
        pulls = objectives.paper_gradient_by_trial(scores, trials, data)
        copies = jnp.maximum(copies, 1)
    else:
        each = objectives.luce_by_trial if model == "luce" else objectives.bradley_terry_by_trial
        by_trial = each(scores, trials)
        pulls = uncertainty.left_out_pulls(by_trial, trials, inverse)
    if model == "bt":  # A lone pair is a true likelihood, so its curvature is its variance.
        sides = (1 - 2 * jnp.arange(len(pulls), dtype=pulls.dtype).clip(max=1))[:, None]
        pulls = jnp.where((trials.shown == 2)[None], sides * jnp.sqrt(by_trial.diagonal), pulls)
    pulls = stored(pulls * jnp.sqrt(copies)[None])
    filling = trials.scatter_pairs(pulls[:, None] * pulls[None], scores.shape)

    from_prior = prior.spread_through(covariance)
    if model == "luce" or jnp.ndim(prior.precision):
        # These fits lean on the prior more, and its term is bias, not spread. It is kept whole
        # only where the prior is all that is known.
        from_prior *= (from_prior / jnp.where(wald > 0, wald, 1)) ** 2
    # Trials that happen to agree must not pass for certainty.
    return jnp.maximum(uncertainty.sandwich_variance(covariance, filling) + from_prior, wald / 4)


@_for_each_tile
def threshold_derivatives(
    trials: Trials, present: jax.Array, scores: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """[N] the first and second derivatives of `luce_loss` by each trial's threshold."""
    by_trial = objectives.luce_by_trial(scores, trials)
    bend = total(by_trial.diagonal - total(by_trial.links))
    return -total(by_trial.gradient) * trials.weight, bend * trials.weight


def _covariances(
    model: str, data: Any, present: jax.Array, scores: jax.Array, prior: Prior
) -> tuple[jax.Array, jax.Array]:
    objective = OBJECTIVES[model]
    derivatives = objective.derivatives(scores, data)
    inverse = uncertainty.inverse_curvature(derivatives, prior, present, objective.centred)
    return inverse, uncertainty.of_centred_scores(
        inverse, present
    ) if objective.centred else inverse
