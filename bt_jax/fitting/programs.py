"""The compiled programs. Each takes a chunk's arrays, whose first axis counts tiles."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from bt_jax.core import uncertainty
from bt_jax.core.linalg import stored, sum_of_products, symmetric_matmul, total
from bt_jax.core.prior import Prior
from bt_jax.core.solver import Descent, Progress, Solution
from bt_jax.core.trials import Array, Trials
from bt_jax.fitting.estimators import Estimator
from bt_jax.fitting.traces import Program

_STATIC = ("estimator", "optimizer", "max_steps", "is_exact", "is_whole")


class Tile(NamedTuple):
    """The arrays of B images.

    Attributes:
        trials: Their trials.
        present: [V, B] 1 for the words that get a score.
        clusters: Given for standard errors, where players repeat.
        mean, strength, doubt: [V, B], [B] and [B], from a `Guide`.
    """

    trials: Trials
    present: Any
    clusters: uncertainty.Clusters | None = None
    mean: Array | None = None
    strength: Array | None = None
    doubt: Array | None = None

    def own(self, prior: Prior) -> Prior:
        """The shared prior, as it is for these images."""
        if self.mean is None:
            return prior
        return Prior(prior.precision, self.mean + jnp.reshape(prior.mean, (-1, 1)), self.strength)


def _for_each_tile(function: Callable[..., Any]) -> Program:
    """Compiles a function of one tile and its scores, to run on a chunk's."""

    def run(tiles: Tile, scores: Any, *, prior: Prior, **shared: Any) -> Any:
        def of_one(arrays: tuple[Tile, Any]) -> Any:
            return function(*arrays, prior=arrays[0].own(prior), **shared)

        return jax.lax.map(of_one, (tiles, scores))

    run.__name__, run.__doc__ = function.__name__, function.__doc__
    return Program(run, _STATIC)


@_for_each_tile
def fit(tile: Tile, start: jax.Array, **settings: Any) -> Solution:
    """Solves for the scores."""
    descent = _descent(tile, **settings)
    return descent.finish(_begun(descent, start, settings["estimator"]))


@_for_each_tile
def begin(tile: Tile, start: jax.Array, **settings: Any) -> Progress:
    """With `advance`, this is `fit` one step at a time."""
    return _begun(_descent(tile, **settings), start, settings["estimator"])


@_for_each_tile
def advance(tile: Tile, progress: Progress, **settings: Any) -> tuple[Progress, jax.Array]:
    """Takes one step, and says whether another is needed."""
    descent = _descent(tile, **settings)
    progress = descent.advance(progress)
    return progress, descent.is_unfinished(progress)


@_for_each_tile
def covariances(tile: Tile, scores: jax.Array, *, estimator: Estimator, prior: Prior) -> jax.Array:
    """[V, V, B] the Laplace approximation of the posterior's covariance."""
    return _wald(tile, scores, estimator.evidence(tile.trials, scores.shape), estimator, prior)


@_for_each_tile
def errors(
    tile: Tile,
    scores: jax.Array,
    *,
    estimator: Estimator,
    prior: Prior,
    is_exact: bool,
    is_whole: bool,
) -> tuple[jax.Array, jax.Array]:
    """The sandwich's variances [V, B], or if `is_whole` its covariance; and Wald's variances."""
    trials = tile.trials
    evidence = estimator.evidence(trials, scores.shape)
    wald = _wald(tile, scores, evidence, estimator, prior)
    wald_variances = stored(jnp.diagonal(wald).T)
    if is_exact:
        return wald if is_whole else wald_variances, wald_variances

    by_trial = estimator.by_trial(scores, trials, evidence)
    expected = estimator.gradient_variance(by_trial, trials)
    local = stored(trials.gather_pairs(wald))
    found = uncertainty.residuals(by_trial, expected, estimator.is_exact(trials), trials, local)
    parts = uncertainty.blend(found, trials, tile.clusters, scores.shape[1])
    filling = uncertainty.filling(expected, parts, trials, tile.clusters, scores.shape)
    if tile.doubt is not None and tile.strength is not None:
        prior = prior._replace(strength=tile.doubt * tile.strength)
    half = symmetric_matmul(stored(prior.added_to(filling)), wald)
    return symmetric_matmul(wald, half) if is_whole else sum_of_products(wald, half), wald_variances


@_for_each_tile
def held_out_losses(
    tile: Tile, scores: jax.Array, *, estimator: Estimator, prior: Prior
) -> jax.Array:
    """[B] how badly the scores predict the tile's trials."""
    return estimator.held_out_loss(scores, tile.trials)


@_for_each_tile
def trial_gradients(
    tile: Tile, scores: jax.Array, *, estimator: Estimator, prior: Prior
) -> jax.Array:
    """[K, N] the gradient of one copy of each trial."""
    evidence = estimator.evidence(tile.trials, scores.shape)
    return estimator.by_trial(scores, tile.trials, evidence).gradient


@_for_each_tile
def threshold_derivatives(
    tile: Tile, scores: jax.Array, *, estimator: Estimator, prior: Prior
) -> tuple[jax.Array, jax.Array]:
    """[N] the first and second derivatives of the loss by each trial's threshold."""
    trials = tile.trials
    by_trial = estimator.by_trial(scores, trials, estimator.evidence(trials, scores.shape))
    bend = total(by_trial.diagonal - total(by_trial.links))
    return -total(by_trial.gradient) * trials.weight, bend * trials.weight


def _descent(tile: Tile, *, estimator: Estimator, prior: Prior, **settings: Any) -> Descent:
    evidence = estimator.evidence(tile.trials, tile.present.shape)
    return Descent(estimator.objective, evidence, prior, tile.present, **settings)


def _begun(descent: Descent, start: jax.Array, estimator: Estimator) -> Progress:
    """An image whose `start` is all zeros starts from the estimator's guess."""
    guess = estimator.first_guess(descent.data, start.shape, descent.prior)
    return descent.begin(jnp.where(total(start**2)[None] > 0, start, guess))


def _wald(
    tile: Tile, scores: jax.Array, evidence: Any, estimator: Estimator, prior: Prior
) -> jax.Array:
    objective = estimator.objective
    derivatives = objective.derivatives(scores, evidence)
    return uncertainty.wald_covariance(derivatives, prior, tile.present, objective.centred)
