"""The Gaussian prior on an image's scores."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from bt_jax.core.linalg import eye_like, stored, sum_of_products, symmetric_times


class Prior(NamedTuple):
    """A Gaussian, the same for every image.

    Attributes:
        precision: `1 / sd**2` for independent words (0 is no prior), or a [V, V] matrix.
        mean: A number, or [V].
    """

    precision: Any = 0.25
    mean: Any = 0.0

    def loss(self, scores: jax.Array) -> jax.Array:
        """[B] the negative log-density, but for a constant."""
        return (self._offset(scores) * self.gradient(scores)).sum(0) / 2

    def gradient(self, scores: jax.Array) -> jax.Array:
        """[V, B] the gradient of `loss`."""
        return self.times(self._offset(scores))

    def times(self, x: jax.Array) -> jax.Array:
        """The precision times [V, B]."""
        if jnp.ndim(self.precision):
            return symmetric_times(self.precision[:, :, None], x)
        return self.precision * x

    def diagonal(self) -> jax.Array:
        """The precision's diagonal, to add to [V, B]."""
        return jnp.diag(self.precision)[:, None] if jnp.ndim(self.precision) else self.precision

    def added_to(self, matrix: jax.Array) -> jax.Array:
        """[V, V, B] plus the precision."""
        if jnp.ndim(self.precision):
            return matrix + self.precision[:, :, None]
        return matrix + self.precision * eye_like(matrix)

    def spread_through(self, covariance: jax.Array) -> jax.Array:
        """[V, B] the prior's part of a variance: the diagonal of `A @ precision @ A`."""
        if jnp.ndim(self.precision):
            return sum_of_products(covariance, stored(jnp.tensordot(self.precision, covariance, 1)))
        return self.precision * sum_of_products(covariance, covariance)

    def _offset(self, scores: jax.Array) -> jax.Array:
        return scores - (self.mean[:, None] if jnp.ndim(self.mean) else self.mean)
