"""The three estimators' losses and their derivatives, for a batch of images.

`scores` is [V, B]; `wins` is [V, V, B], how often word i beat word j (see `pair_counts`).

    >>> wins = jnp.array([[0.0, 7.0], [3.0, 0.0]])[:, :, None]
    >>> print(f"{bradley_terry_loss(jnp.zeros((2, 1)), wins)[0]:.3f}")
    6.931
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bt_jax.core.linalg import eye_like, stored, symmetric_times, total, transpose
from bt_jax.core.trials import Trials


class Derivatives(NamedTuple):
    """A gradient, and a positive semi-definite curvature `diag(diagonal) - links`.

    Attributes:
        gradient: [V, B].
        diagonal: [V, B].
        links: [V, V, B], symmetric; or [K, K, N], to be summed over `trials`.
        trials: Given where the links are kept by trial, which suits a large V.
    """

    gradient: jax.Array
    diagonal: jax.Array
    links: jax.Array
    trials: Trials | None = None

    def curvature_times(self, x: jax.Array) -> jax.Array:
        """The curvature times [V, B]."""
        if self.trials is None:
            return self.diagonal * x - symmetric_times(self.links, x)
        linked = stored(symmetric_times(self.links, self.trials.gather(x)))
        return self.diagonal * x - self.trials.scatter(linked, x.shape)

    def curvature(self) -> jax.Array:
        """The curvature as [V, V, B]."""
        links = self.links
        if self.trials is not None:
            links = self.trials.scatter_pairs(links, self.diagonal.shape)
        return eye_like(links) * self.diagonal[None] - links


class Objective(NamedTuple):
    """What the solver minimizes.

    Attributes:
        loss: From scores and data to [B] losses.
        derivatives: From scores and data to their `Derivatives`.
        centred: Whether only differences of scores matter, so that they are made to sum to zero.
    """

    loss: Callable[[jax.Array, Any], jax.Array]
    derivatives: Callable[[jax.Array, Any], Derivatives]
    centred: bool


def bradley_terry_loss(scores: jax.Array, data: jax.Array | Trials) -> jax.Array:
    """[B] `-sum_ij n_ij log sigmoid(s_i - s_j)`, from wins or from trials."""
    if isinstance(data, Trials):
        losses = bradley_terry_loss(data.gather(scores), data.beats().astype(scores.dtype))
        return _sum_by_image(losses, data, scores)
    return -(data * jax.nn.log_sigmoid(scores[:, None] - scores[None])).sum((0, 1))


def paper_loss(scores: jax.Array, wins: jax.Array) -> jax.Array:
    """[B] AffectI's Eq. 2, `-sum log(q p + (1 - q)(1 - p))`, over the pairs that were observed.

    Here `p = sigmoid(s_i - s_j)` and `q = n_ij / (n_ij + n_ji)`.
    """
    meetings = wins + transpose(wins)
    agreeing = wins * jax.nn.sigmoid(scores[:, None] - scores[None])
    agreement = (agreeing + transpose(agreeing)) / jnp.where(meetings > 0, meetings, 1)
    return -jnp.log(jnp.where(meetings > 0, agreement, 1)).sum((0, 1)) / 2


def luce_loss(scores: jax.Array, trials: Trials) -> jax.Array:
    """[B] Plackett-Luce with a "nothing else fits" option.

    A player picks among the remaining words and that option, in proportion to `exp(score)`,
    until the option is picked or no word is left.
    """
    strength, remaining, is_stage = _luce_stages(trials.gather(scores), trials)
    picked = jnp.where(trials.among_first(trials.chosen), strength, 1)
    losses = jnp.log(jnp.where(is_stage, remaining / picked, 1)).sum(0)
    return _sum_by_image(losses, trials, scores)


def bradley_terry_derivatives(scores: jax.Array, data: jax.Array | Trials) -> Derivatives:
    """The gradient and Hessian of `bradley_terry_loss`."""
    if isinstance(data, Trials):
        return _summed(bradley_terry_by_trial(scores, data), data, scores)
    return _pair_derivatives(scores, data, transpose(data))


def paper_derivatives(scores: jax.Array, wins: jax.Array) -> Derivatives:
    """The gradient of `paper_loss`, and its Hessian without the pairs that curve downwards."""
    row_wins, column_wins = _win_chances(scores)
    row_agrees, column_agrees = wins * row_wins, transpose(wins) * column_wins
    agreeing = row_agrees + column_agrees
    observed = agreeing > 0
    scale = 1 / jnp.where(observed, agreeing, 1)
    slopes = (row_agrees * column_wins - column_agrees * row_wins) * scale
    bends = row_wins * column_wins - row_agrees * column_agrees * scale**2
    links = jnp.where(observed, jnp.maximum(bends, 0), 0)
    return Derivatives(total(slopes), total(links), links)


def luce_derivatives(scores: jax.Array, trials: Trials) -> Derivatives:
    """The gradient and Hessian of `luce_loss`."""
    return _summed(luce_by_trial(scores, trials), trials, scores)


def bradley_terry_by_trial(scores: jax.Array, trials: Trials) -> Derivatives:
    """What one copy of each trial adds to the derivatives: [K, N] and [K, K, N]."""
    beats = trials.beats()
    wins, losses = (stored(each.astype(scores.dtype)) for each in (beats, transpose(beats)))
    return jax.tree.map(stored, _pair_derivatives(trials.gather(scores), wins, losses))


def paper_gradient_by_trial(scores: jax.Array, trials: Trials, wins: jax.Array) -> jax.Array:
    """[K, N] what the gradient loses without one copy of a trial: the loss is no sum of trials."""
    beats, local = trials.beats(), trials.gather(scores)
    own = jnp.where(beats, jnp.minimum(trials.weight, 1)[None, None], 0)
    everyones = stored(jnp.where(beats | transpose(beats), trials.gather_pairs(wins), 0))
    others = stored(everyones - own)
    return paper_derivatives(local, everyones).gradient - paper_derivatives(local, others).gradient


def luce_by_trial(scores: jax.Array, trials: Trials) -> Derivatives:
    """What one copy of each trial adds to the derivatives: [K, N] and [K, K, N]."""
    strength, remaining, is_stage = _luce_stages(trials.gather(scores), trials)
    share = stored(jnp.where(is_stage, 1 / remaining, 0))
    up_to = _not_after(len(share))
    picks = stored(strength * total(jnp.where(up_to, share[:, None], 0)))
    squares = stored(total(jnp.where(up_to, share[:, None] ** 2, 0)))
    links = strength[:, None] * strength[None] * jnp.where(up_to, squares[:, None], squares[None])
    return Derivatives(
        gradient=picks - trials.among_first(trials.chosen).astype(scores.dtype),
        diagonal=picks - strength**2 * squares,
        links=links * (1 - eye_like(links)),
    )


def _pair_derivatives(scores: jax.Array, wins: jax.Array, losses: jax.Array) -> Derivatives:
    row_wins, column_wins = _win_chances(scores)
    links = (wins + losses) * row_wins * column_wins
    return Derivatives(total(wins * column_wins - losses * row_wins), total(links), links)


def _luce_stages(scores: jax.Array, trials: Trials) -> tuple[jax.Array, jax.Array, jax.Array]:
    """[K, N] each word's strength, the strength left at each pick, and whether it was made."""
    can_stop = jnp.isfinite(trials.threshold)
    is_shown = trials.among_first(trials.shown)
    relative = scores - jnp.where(can_stop, trials.threshold, 0)[None]
    strength = stored(jnp.where(is_shown, jnp.exp(relative), 0))
    from_here = total(jnp.where(_not_after(len(scores)).swapaxes(0, 1), strength[:, None], 0))
    is_stage = is_shown & trials.among_first(jnp.where(can_stop, trials.chosen + 1, trials.chosen))
    return strength, from_here + can_stop.astype(scores.dtype)[None], is_stage


def _not_after(size: int) -> np.ndarray:
    return np.triu(np.ones((size, size), bool))[:, :, None]


def _win_chances(scores: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`sigmoid(s_i - s_j)` and its complement, for one exponential a word and not one a pair."""
    strength = stored(jnp.exp(scores))
    share = 1 / (strength[:, None] + strength[None])
    return strength[:, None] * share, strength[None] * share


def _summed(by_trial: Derivatives, trials: Trials, scores: jax.Array) -> Derivatives:
    weight = trials.weight[None]
    return Derivatives(
        trials.scatter(by_trial.gradient * weight, scores.shape),
        trials.scatter(by_trial.diagonal * weight, scores.shape),
        by_trial.links * weight[None],
        trials,
    )


def _sum_by_image(losses: jax.Array, trials: Trials, scores: jax.Array) -> jax.Array:
    return jax.ops.segment_sum(losses * trials.weight, trials.image, scores.shape[1])


BRADLEY_TERRY = Objective(bradley_terry_loss, bradley_terry_derivatives, centred=True)
PAPER = Objective(paper_loss, paper_derivatives, centred=True)
LUCE = Objective(luce_loss, luce_derivatives, centred=False)
