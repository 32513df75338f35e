"""Linear algebra on many small matrices at once.

With the batch axis last, every operation is element-wise across it, so the compiler vectorizes
what would otherwise be thousands of tiny LAPACK calls.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

# Past this many rows a matrix fills the vector units by itself, and LAPACK's blocking wins.
SMALL = 64


@jax.jit
def stored(x: jax.Array) -> jax.Array:
    """`x`, computed once. XLA's CPU backend would otherwise compute it anew for each use.

    That backend drops `optimization_barrier`, but fuses nothing across a condition.
    """
    first = x[(0,) * x.ndim]
    return jax.lax.cond(
        jnp.isnan(first), lambda x: x.at[(0,) * x.ndim].set(jnp.nan), lambda x: x, x
    )


@jax.jit
def total(x: jax.Array) -> jax.Array:
    """`x.sum(0)`. XLA's CPU backend vectorizes sums of slices, but not a reduction."""
    if len(x) > SMALL:
        return x.sum(0)
    return functools.reduce(jax.lax.add, jnp.unstack(x))


@jax.jit
def sum_of_products(a: jax.Array, b: jax.Array) -> jax.Array:
    """`(a * b).sum(0)`, without storing the products."""
    if len(a) > SMALL:
        return (a * b).sum(0)
    return functools.reduce(jax.lax.add, map(jnp.multiply, jnp.unstack(a), jnp.unstack(b)))


def transpose(matrix: jax.Array) -> jax.Array:
    """Transposes [n, n, batch]."""
    return matrix.swapaxes(0, 1)


def eye_like(matrix: jax.Array) -> jax.Array:
    """The identity, as [n, n, 1]."""
    return jnp.eye(len(matrix), dtype=matrix.dtype)[:, :, None]


def symmetric_times(matrix: jax.Array, vector: jax.Array) -> jax.Array:
    """A symmetric [n, n, batch] times [n, batch]."""
    return sum_of_products(matrix, vector[:, None])


def symmetric_matmul(left: jax.Array, right: jax.Array) -> jax.Array:
    """A symmetric [n, n, batch] times any [n, n, batch]."""
    return stored(jnp.einsum("ijb,jkb->ikb", left, right, precision="highest"))


def centre(x: jax.Array, mask: jax.Array) -> jax.Array:
    """Subtracts the mean, along the first axis, of the entries where `mask` is 1."""
    return x - mask * (total(x * mask) / jnp.maximum(total(mask), 1))[None]


def inverse(matrix: jax.Array) -> jax.Array:
    """Inverts a positive definite [n, n, batch]."""
    if len(matrix) > SMALL:
        return jnp.moveaxis(jax.lax.map(_cholesky_inverse, jnp.moveaxis(matrix, -1, 0)), 0, -1)

    def pivot(k: Any, a: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        is_pivot = (jnp.arange(len(a)) == k)[:, None]
        column, row = jnp.where(is_pivot, -1, a[:, k]), jnp.where(is_pivot, 1, a[k]) / a[k, k][None]
        return column, row, jnp.where(is_pivot, 0, jnp.ones_like(row))

    # Gauss-Jordan. The pivot's row and column travel in the loop's state: indexed in place, they
    # would keep the update from being vectorized.
    def sweep(k: int, state: Any) -> Any:
        a, (column, row, keep) = state
        a = a * keep[:, None] * keep[None] - column[:, None] * row[None]
        return a, pivot(jnp.minimum(k + 1, len(a) - 1), a)

    return jax.lax.fori_loop(0, len(matrix), sweep, (matrix, pivot(0, matrix)))[0]


def _cholesky_inverse(matrix: jax.Array) -> jax.Array:
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    return jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(matrix), identity)


def conjugate_gradient(
    times: Callable[[jax.Array], jax.Array],
    precondition: Callable[[jax.Array], jax.Array],
    target: jax.Array,
    reduction: float,
) -> jax.Array:
    """Solves `times(x) = target`, [n, batch], until each residual has shrunk by `reduction`."""
    direction = precondition(target)
    size = total(target * direction)
    goal = reduction**2 * size
    State = tuple[jax.Array, jax.Array, jax.Array, jax.Array, jax.Array]

    def unfinished(state: State) -> jax.Array:
        return jnp.any(state[3] > goal) & (state[4] < 2 * len(target) + 10)

    def improve(state: State) -> State:
        x, residual, direction, size, steps = state
        product = times(direction)
        bend = total(direction * product)
        # A finished system stands still, so that no result depends on its batch.
        active = (size > goal) & (bend > 0)
        length = jnp.where(active, size / bend, 0)[None]
        x, residual = x + length * direction, residual - length * product
        preconditioned = precondition(residual)
        new_size = jnp.where(active, total(residual * preconditioned), 0)
        direction = preconditioned + jnp.where(active, new_size / size, 0)[None] * direction
        return x, residual, direction, new_size, steps + 1

    start = (jnp.zeros_like(target), target, direction, size, jnp.int32(0))
    return jax.lax.while_loop(unfinished, improve, start)[0]
