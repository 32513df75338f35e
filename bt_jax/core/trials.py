"""The core record: the padded trials of a batch of images."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bt_jax.core.linalg import stored

Shape = tuple[int, ...]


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
    """

    words: Any
    image: Any
    shown: Any
    chosen: Any
    weight: Any
    threshold: Any

    def among_first(self, count: Any) -> Any:
        """[K, N] whether a word is among the first `count` [N] of its trial."""
        return np.arange(len(self.words), dtype=np.int32)[:, None] < count[None]

    def cells(self, images: int) -> Any:
        """[K, N] where each word is in the flattened [V, B] scores."""
        return self.words * images + self.image[None]

    def beats(self) -> jax.Array:
        """[K, K, N] whether a trial's word a beat its word b: a was chosen, and b comes later."""
        later = np.triu(np.ones((len(self.words),) * 2, bool), 1)[:, :, None]
        return self.among_first(self.chosen)[:, None] & self.among_first(self.shown)[None] & later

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

    def _pair_cells(self, shape: Shape) -> jax.Array:
        words, images = shape
        return self.words[:, None] * (words * images) + self.cells(images)[None]


def pair_counts(trials: Trials, shape: Shape) -> jax.Array:
    """[V, V, B] how often word i beat word j in each image, given the scores' shape (V, B)."""
    upper = np.triu_indices(len(trials.words), 1)
    wins = jnp.where(trials.beats(), trials.weight[None, None], 0)
    return _add_up(wins[upper], trials._pair_cells(shape)[upper], (shape[0], *shape))


def _at(values: jax.Array, cells: jax.Array) -> Any:
    return jnp.ravel(values).at[cells]


def _add_up(values: jax.Array, cells: jax.Array, shape: Shape) -> jax.Array:
    zeros = jnp.zeros(shape, values.dtype)
    return _at(zeros, cells).add(values, mode="promise_in_bounds").reshape(shape)
