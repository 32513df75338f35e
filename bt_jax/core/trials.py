"""The core record: the padded trials of a batch of images."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from bt_jax.core.linalg import SMALL, stored

Shape = tuple[int, ...]
Array = jax.Array | np.ndarray


class Trials(NamedTuple):
    """N trials of B images, as NumPy or JAX arrays. A padding trial shows no words.

    Attributes:
        words: [K, N] each trial's words, as rows of the scores: first the chosen ones, strongest
            first, then the others, then padding.
        image: [N] each trial's image, as a column of the scores.
        shown: [N] how many words it showed.
        chosen: [N] how many were chosen.
        weight: [N] how many such trials there were.
        threshold: [N] the score of "nothing else fits" for its player; -inf in a forced choice.
        level: [K, N] optional, for words that are not all in order. A word's level is the first
            position of those that it ties with; the unchosen words have the level `chosen`.
        is_unordered: [N] optional: the chosen words are ticks, so that none was called equal.
        has_worst: [N] optional: the last word was picked as the worst. Its level is its position.
        must_choose: [N] optional: the player could stop, but only after one word.
        offset: [K, N] optional: added to each word's score in this trial alone.
    """

    words: Array
    image: Array
    shown: Array
    chosen: Array
    weight: Array
    threshold: Array
    level: Array | None = None
    is_unordered: Array | None = None
    has_worst: Array | None = None
    must_choose: Array | None = None
    offset: Array | None = None

    def among_first(self, count: Any) -> Any:
        """[K, N] whether a word is among the first `count` [N] of its trial."""
        return np.arange(len(self.words), dtype=np.int32)[:, None] < count[None]

    def cells(self, images: int) -> Any:
        """[K, N] where each word is in the flattened [V, B] scores."""
        return self.words * images + self.image[None]

    def beats(self) -> Any:
        """[K, K, N] whether a trial's word a beat its word b: a was chosen, and b comes later."""
        is_shown = self.among_first(self.shown)
        if self.level is not None:
            return (self.level[:, None] < self.level[None]) & is_shown[:, None] & is_shown[None]
        position = jnp.arange(len(self.words))[:, None]
        is_later = position[:, None] < position[None]
        return self.among_first(self.chosen)[:, None] & is_shown[None] & is_later

    def together(self) -> Any:
        """[K, K, N] whether words a and b were chosen at one level. It needs `level`."""
        assert self.level is not None
        is_picked = self.among_first(self.shown) & (self.level < self.chosen[None])
        return (self.level[:, None] == self.level[None]) & is_picked[:, None] & is_picked[None]

    def ties(self) -> jax.Array:
        """[K, K, N] whether two different words were called equal. It needs `level`."""
        ties = self.together() & ~jnp.eye(len(self.words), dtype=bool)[:, :, None]
        return ties if self.is_unordered is None else ties & ~self.is_unordered[None, None]

    def wins(self, dtype: DTypeLike) -> jax.Array:
        """[K, K, N] 1 where word a beat word b, and a half where they tied."""
        wins = self.beats().astype(dtype)
        return wins if self.level is None else wins + self.ties().astype(dtype) / 2

    def own_scores(self, scores: jax.Array) -> jax.Array:
        """[K, N] the scores that each trial's words have in it."""
        return self.gather(scores) if self.offset is None else self.gather(scores) + self.offset

    def sum_by_image(self, values: jax.Array, images: int) -> jax.Array:
        """Sums over trials, each as often as its weight says: [N] to [B]."""
        return jax.ops.segment_sum(values * self.weight, self.image, images)

    def gather(self, values: jax.Array) -> jax.Array:
        """Looks up each trial's words: [V, B] to [K, N]."""
        return stored(_at(values, self.cells(values.shape[-1])).get(mode="promise_in_bounds"))

    def scatter(self, values: jax.Array, shape: Shape) -> jax.Array:
        """Sums over trials: [K, N] to [V, B]."""
        return _add_up(values, self.cells(shape[-1]), shape)

    def gather_pairs(self, values: jax.Array) -> jax.Array:
        """Looks up each trial's pairs of words: [V, V, B] to [K, K, N]."""
        return _at(values, self._pair_cells(values.shape[1:])).get(mode="promise_in_bounds")

    def scatter_pairs(self, values: jax.Array, shape: Shape) -> jax.Array:
        """Sums over trials: [K, K, N] to [V, V, B], given the scores' shape."""
        return _add_up(values, self._pair_cells(shape), (shape[0], *shape))

    def _pair_cells(self, shape: Shape) -> Any:
        words, images = shape
        return self.words[:, None] * (words * images) + self.cells(images)[None]


def pair_counts(trials: Trials, shape: Shape) -> jax.Array:
    """[V, V, B] how often word i beat word j in each image, given the scores' shape (V, B)."""
    weight = trials.weight * 1.0
    if trials.level is not None or len(trials.words) > SMALL:
        wins = trials.wins(jax.dtypes.canonicalize_dtype(weight.dtype))
        return trials.scatter_pairs(wins * weight[None, None], shape)
    # Only earlier words beat later ones, which halves the pairs.
    earlier, later = np.array(np.triu_indices(len(trials.words), 1), np.int32)
    beats = (earlier[:, None] < trials.chosen[None]) & (later[:, None] < trials.shown[None])
    words, images = shape
    cells = trials.words[earlier] * (words * images) + trials.cells(images)[later]
    return _add_up(stored(jnp.where(beats, weight[None], 0)), cells, (words, *shape))


def _at(values: jax.Array, cells: jax.Array) -> Any:
    return jnp.ravel(values).at[cells]


def _add_up(values: jax.Array, cells: jax.Array, shape: Shape) -> jax.Array:
    zeros = jnp.zeros(shape, values.dtype)
    return _at(zeros, cells).add(values, mode="promise_in_bounds").reshape(shape)
