"""Feature maps that are read a band of rows at a time, so that none is ever padded or cropped."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

# A plain kernel [3, 3, in, out], or a transformed one: [8, in, out] for each row frequency.
Kernel = Array | tuple[Array, ...]
# A kernel and its bias.
Layer = tuple[Kernel, Array]


class Band(NamedTuple):
    """Some consecutive rows of a feature map, named without being copied.

    Attributes:
        maps: An array [rows, width, channels] that holds them.
        places: Where each is in `maps`.
        inside: Whether each is inside the feature map. The others count as zeros.
    """

    maps: Array
    places: Array
    inside: Array


class Rows(NamedTuple):
    """A feature map that is read a band at a time.

    Attributes:
        read: `read(start, count)` is [count, width, channels]; rows outside the map hold anything.
        height: The map's rows.
        width: Its columns.
        stored: The whole map, unless its rows are computed as they are read.
    """

    read: Callable[[Array, int], Array]
    height: int
    width: int
    stored: Array | None = None

    def band(self, start: Array, count: int) -> Band:
        """`count` rows from `start`, which may be above the map."""
        index = start + np.arange(count)
        inside = (index >= 0) & (index < self.height)
        if self.stored is None:
            return Band(self.read(start, count), jnp.arange(count), inside)
        return Band(self.stored, index, inside)


def pad_columns(rows: Array, left: int, width: int) -> Array:
    """[rows, width, channels], with `left` columns of zeros first and any others last."""
    right = width - left - rows.shape[1]
    return lax.pad(rows, np.float32(0), [(0, 0, 0), (left, right, 0), (0, 0, 0)])


def take_rows(maps: Array, index: Array) -> Array:
    """`maps[index]`, with the nearest row for any that is outside."""
    return maps.at[index].get(mode="clip", wrap_negative_indices=False)


def rows_of(maps: Array, height: int, direct: Sequence[Layer] = ()) -> Rows:
    """The first `height` rows of `maps`, after `direct` layers that are computed as they are read.

    That suits the network's first layer, whose output is the largest and the cheapest.
    """

    def read(start: Array, count: int) -> Array:
        return take_rows(maps, start + np.arange(count))

    rows = Rows(read, height, maps.shape[1], maps)
    for kernel, bias in direct:
        rows = _convolved(rows, jnp.asarray(kernel), bias)
    return rows


def _convolved(rows: Rows, kernel: Array, bias: Array) -> Rows:
    def read(start: Array, count: int) -> Array:
        source, places, inside = rows.band(start - 1, count + 2)
        band = jnp.where(inside[:, None, None], take_rows(source, places), 0)
        band = pad_columns(band, 1, rows.width + 2)
        shifted = [band[y : y + count, x : x + rows.width] for y in range(3) for x in range(3)]
        patches = jnp.concatenate(shifted, axis=-1).reshape(count * rows.width, -1)
        output = patches @ kernel.reshape(patches.shape[1], -1)
        return jax.nn.relu(output.reshape(count, rows.width, -1) + bias[None, None])

    return Rows(read, rows.height, rows.width)
