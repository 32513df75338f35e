"""Saliency metrics, as the MIT/Tuebingen benchmark defines them.

    points = np.array([[120, 310], [122, 305]])  # Each fixation's row and column.
    target = fixation_map(points, saliency.shape, sigma=24)
    nss(saliency, points), cc(saliency, target)

Every argument may have the same leading batch axes, which are the result's shape:

- `maps`, `targets` and `baselines` are (..., height, width), on any scale.
- `points` is (..., fixations, 2). Pairs of -1 are padding, and repeated fixations count. A point
  outside the map makes the score NaN.
- `where` is (..., height, width) and boolean. It marks each image's own pixels, so that images of
  several sizes can share a batch.

All but `emd` are jitted. They compute in float32, or in float64 where JAX is set to allow it.
"""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from easal_jax.analysis.blur import blur, count_map, fixation_map
from easal_jax.analysis.transport import emd

__all__ = [
    "auc",
    "auc_judd",
    "blur",
    "cc",
    "count_map",
    "emd",
    "fixation_map",
    "information_gain",
    "kl",
    "nss",
    "shuffled_auc",
    "sim",
]

EPSILON = 2.2204e-16
_PIXELS = (-2, -1)
Where = ArrayLike | None


@jax.jit
def nss(maps: ArrayLike, points: ArrayLike, where: Where = None) -> jax.Array:
    """Normalised scanpath saliency: the mean of (map - mean) / deviation at the fixations.

    A flat map scores 0.
    """
    return _mean_over(_at(_standardised(maps, where), points), points)


@jax.jit
def cc(maps: ArrayLike, targets: ArrayLike, where: Where = None) -> jax.Array:
    """Pearson's correlation between the map and the target, over pixels. A flat map scores 0."""
    maps, targets = _alike(maps, targets)
    return (_standardised(maps, where) * _standardised(targets, where)).mean(_PIXELS, where=where)


@jax.jit
def sim(maps: ArrayLike, targets: ArrayLike, where: Where = None) -> jax.Array:
    """Similarity: the sum of min(p, q), with the map p and the target q each summing to 1."""
    p, q = (_density(one, where) for one in _alike(maps, targets))
    return jnp.minimum(p, q).sum(_PIXELS)


@jax.jit
def kl(maps: ArrayLike, targets: ArrayLike, where: Where = None) -> jax.Array:
    """Kullback-Leibler divergence in nats: the sum of q log(eps + q / (p + eps))."""
    p, q = (_density(one, where) for one in _alike(maps, targets))
    return (q * jnp.log(EPSILON + q / (p + EPSILON))).sum(_PIXELS)


@jax.jit
def information_gain(
    maps: ArrayLike, points: ArrayLike, baselines: ArrayLike, where: Where = None
) -> jax.Array:
    """The mean of log2((p + eps) / (baseline + eps)) at the fixations: bits a fixation."""
    p, baseline = (_at(_density(one, where), points) for one in _alike(maps, baselines))
    return _mean_over(jnp.log2((p + EPSILON) / (baseline + EPSILON)), points)


@jax.jit
def auc(maps: ArrayLike, points: ArrayLike, negatives: ArrayLike) -> jax.Array:
    """The chance that the map is higher at a fixation than at a negative, ties counted half.

    `negatives`, (..., height, width), says how many times each pixel is a negative.
    """
    maps, negatives = _alike(maps, negatives)
    flat = *maps.shape[:-2], -1
    return _area(_at(maps, points), _is_real(points), maps.reshape(flat), negatives.reshape(flat))


@jax.jit
def auc_judd(maps: ArrayLike, points: ArrayLike, where: Where = None) -> jax.Array:
    """The exact area under the ROC curve, with every pixel as a negative."""
    return auc(maps, points, jnp.ones(jnp.shape(maps)) if where is None else where)


@jax.jit
def shuffled_auc(maps: ArrayLike, points: ArrayLike, other_points: ArrayLike) -> jax.Array:
    """The exact area under the ROC curve, with other images' fixations as the negatives."""
    (maps,) = _alike(maps)
    real = _is_real(other_points)
    negatives = jnp.where(real, _at(maps, other_points), 0)
    return _area(_at(maps, points), _is_real(points), negatives, real.astype(maps.dtype))


def _alike(*arrays: ArrayLike) -> list[jax.Array]:
    """The arrays in the floating-point type of the first, having checked their shapes."""
    shapes = [jnp.shape(array) for array in arrays]
    if len(shapes[0]) < 2 or len(set(shapes)) > 1:
        raise ValueError(f"maps must have one shape, (..., height, width), not {shapes}")
    dtype = jnp.float64 if jnp.result_type(arrays[0]) == jnp.float64 else jnp.float32
    return [jnp.asarray(array).astype(dtype) for array in arrays]


def _extremes(maps: jax.Array, where: Where) -> tuple[jax.Array, jax.Array]:
    return (
        maps.min(_PIXELS, keepdims=True, where=where, initial=jnp.inf),
        maps.max(_PIXELS, keepdims=True, where=where, initial=-jnp.inf),
    )


def _standardised(maps: ArrayLike, where: Where) -> jax.Array:
    (maps,) = _alike(maps)
    # On [0, 1] a flat map is exactly zero, and no square underflows.
    low, high = _extremes(maps, where)
    maps = (maps - low) / jnp.where(high == low, 1, high - low)
    maps -= maps.mean(_PIXELS, keepdims=True, where=where)
    variance = (maps * maps).mean(_PIXELS, keepdims=True, where=where)
    return maps * jax.lax.rsqrt(jnp.where(high == low, 1, variance))


def _density(maps: jax.Array, where: Where) -> jax.Array:
    """As in pysaliency, a negative minimum is subtracted, and a map of zeros is uniform."""
    low, high = _extremes(maps, where)
    floor = jnp.minimum(low, 0)
    maps = jnp.where(high == low, 1, (maps - floor) / jnp.where(high == low, 1, high - floor))
    maps = maps if where is None else jnp.where(where, maps, 0)
    return maps / maps.sum(_PIXELS, keepdims=True)


def _at(maps: jax.Array, points: ArrayLike) -> jax.Array:
    """The maps' values at the points; NaN for padding, and outside the map."""
    points = jnp.asarray(points)
    *batch, height, width = maps.shape
    if points.shape[:-2] != tuple(batch) or points.shape[-1:] != (2,) or points.ndim < 2:
        raise ValueError(f"points must be {(*batch, 'fixations', 2)}, not {points.shape}")
    rows, columns = jnp.unstack(points.astype(jnp.int32), axis=-1)
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    values = jnp.take_along_axis(maps.reshape(*batch, -1), rows * width + columns, -1, mode="clip")
    return jnp.where(inside, values, jnp.nan)


def _is_real(points: ArrayLike) -> jax.Array:
    return (jnp.asarray(points).astype(jnp.int32) != -1).any(-1)


def _mean_over(values: jax.Array, points: ArrayLike) -> jax.Array:
    return values.mean(-1, where=_is_real(points))


def _area(
    positives: jax.Array, real: jax.Array, negatives: jax.Array, weights: jax.Array
) -> jax.Array:
    """The AUC along the last axis; an image at a time, since XLA's batched look-ups are slow."""

    def one(arrays: list[jax.Array]) -> jax.Array:
        *compared, weights = arrays
        return (_share_above(*compared) * weights).sum() / weights.sum()

    arrays = [positives, real, negatives, weights]
    if positives.ndim == 1:
        return one(arrays)
    areas = jax.lax.map(one, [array.reshape(-1, array.shape[-1]) for array in arrays])
    return areas.reshape(positives.shape[:-1])


def _share_above(values: jax.Array, real: jax.Array, levels: jax.Array) -> jax.Array:
    """For each level, the share of the real values that are higher, with a tie as half.

    Placing each pixel among the few fixated values spares sorting the many pixels. The search is
    written out because XLA then fuses its steps, at a sixth of the time of `jnp.searchsorted`.
    """
    steps = len(values).bit_length()
    spare = (0, 2**steps - len(values))
    ordered = jnp.pad(jnp.sort(jnp.where(real, values, jnp.inf)), spare, constant_values=jnp.inf)
    count = jnp.where(jnp.isnan(ordered).any(), jnp.nan, real.sum().astype(levels.dtype))
    up_to = jnp.searchsorted(ordered, ordered, side="right")

    def look_up(table: jax.Array, index: jax.Array) -> jax.Array:
        return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)

    below = jnp.zeros(levels.shape, jnp.int32)
    for step in reversed(range(steps)):
        below += (look_up(ordered, below + (2**step - 1)) < levels).astype(jnp.int32) << step
    not_above = jnp.where(look_up(ordered, below) == levels, look_up(up_to, below), below)
    share = 1 - (below + not_above).astype(levels.dtype) / (2 * count)
    return jnp.where(jnp.isnan(levels), jnp.nan, share)
