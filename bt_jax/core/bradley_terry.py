"""Bradley and Terry's loss and its derivatives, for a batch of images."""

import math

import jax
import jax.numpy as jnp

from bt_jax.core.linalg import stored, total, transpose
from bt_jax.core.objectives import Derivatives, Objective, check_shapes
from bt_jax.core.trials import Shape, Trials


def bradley_terry_loss(scores: jax.Array, data: jax.Array | Trials) -> jax.Array:
    """The negative log-likelihood of Bradley and Terry's model: `-sum_ij n_ij log p_ij`.

    Here `n_ij` is how often word i beat word j, and `p_ij = sigmoid(s_i - s_j)`.

        >>> wins = jnp.array([[0.0, 7.0], [3.0, 0.0]])[:, :, None]
        >>> print(f"{bradley_terry_loss(jnp.zeros((2, 1)), wins)[0]:.3f}")
        6.931

    Args:
        scores: [V, B], for V words and B images.
        data: The wins [V, V, B], or the `Trials` that `pair_counts` would cut them from.

    Returns:
        [B] each image's loss.
    """
    check_shapes(scores, data)
    if isinstance(data, Trials):
        losses = bradley_terry_loss(data.own_scores(scores), data.wins(scores.dtype))
        return data.sum_by_image(losses, scores.shape[1])
    return -(data * jax.nn.log_sigmoid(scores[:, None] - scores[None])).sum((0, 1))


def derivatives(scores: jax.Array, data: jax.Array | Trials) -> Derivatives:
    """The gradient and Hessian of `bradley_terry_loss`."""
    if isinstance(data, Trials):
        return by_trial(scores, data).summed(data, scores.shape)
    return _from_wins(scores, data)


def by_trial(scores: jax.Array, trials: Trials) -> Derivatives:
    """What one copy of each trial adds to the derivatives: [K, N] and [K, K, N]."""
    wins = stored(trials.wins(scores.dtype))
    return jax.tree.map(stored, _from_wins(trials.own_scores(scores), wins))


def gradient_variance(curvature: Derivatives, trials: Trials) -> Derivatives:
    """The variance to expect of each trial's gradient, given the result of `by_trial`.

    For a lone pair it is the curvature. Pairs cut from one ranking go together, so it is more:
    `(K + 1) / 3` times as much for a ranking of K equal words, and less for unequal ones.
    """
    wins = stored(trials.beats().astype(curvature.links.dtype))
    won, lost = total(transpose(wins)), total(wins)
    meetings = stored(won + lost)
    if_equal = total((won - lost) ** 2) / jnp.maximum(total(meetings), 1)
    # The root, since a word's place in one trial makes it look less even than it is.
    evenness = jnp.sqrt(jnp.minimum(4 * curvature.diagonal / jnp.maximum(meetings, 1), 1))
    factor = stored(1 + jnp.maximum(if_equal - 1, 0)[None] * evenness)
    links = stored(curvature.links * jnp.minimum(factor[:, None], factor[None]))
    return Derivatives(curvature.gradient, stored(total(links)), links)


def log_odds(data: jax.Array | Trials, shape: Shape, even_games: jax.Array) -> jax.Array:
    """[V, B] the log of each word's wins over its losses, with `even_games` added to both."""
    wins = data.wins(even_games.dtype) if isinstance(data, Trials) else data
    won, lost = total(transpose(wins)), total(wins)
    if isinstance(data, Trials):
        won, lost = (data.scatter(each * data.weight[None], shape) for each in (won, lost))
    return jnp.log((won + even_games) / (lost + even_games))


def win_chances(scores: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`sigmoid(s_i - s_j)` and its complement, for one exponential a word and not one a pair."""
    reach = 0.95 * math.log(jnp.finfo(scores.dtype).max)
    strength = stored(jnp.exp(scores.clip(-reach, reach)))
    share = 1 / (strength[:, None] + strength[None])
    return strength[:, None] * share, strength[None] * share


def _from_wins(scores: jax.Array, wins: jax.Array) -> Derivatives:
    row_wins, column_wins = win_chances(scores)
    losses = transpose(wins)
    links = (wins + losses) * row_wins * column_wins
    return Derivatives(total(wins * column_wins - losses * row_wins), total(links), links)


BRADLEY_TERRY: Objective = Objective(bradley_terry_loss, derivatives, centred=True)
