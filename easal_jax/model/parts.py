"""Cuts a long image into overlapping parts of the trunk's usual shape, and joins their densities.

A trunk sees every image at one area, so a whole panorama would be too small to recognise.
"""

import dataclasses
import math
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from _affect_jax.errors import InputError
from easal_jax.base.images import Size, resize
from easal_jax.model.centre_bias import spread_bias
from easal_jax.model.config import ReadoutConfig
from easal_jax.model.density import smooth_density
from easal_jax.model.fusion import Scene
from easal_jax.model.readout import Readout
from easal_jax.model.trunks import TrunkConfig
from easal_jax.model.weights import Params

# An image's length is its long side over its short one.
MAX_LENGTH = 100
# Parts begin to count just past 16:9, and have taken over from the whole at 2.2:1.
_FIRST_LENGTH, _FULL_LENGTH = 1.8, 2.2
_LONGEST_USUAL = 1.5
# A narrower image, such as a rule or a spacer, has no detail that more parts could show.
_NARROWEST = 32
# A part with this share of the strongest part's pull gets half of a full part's gaze.
_DULL = 0.1

AnyArray = Array | np.ndarray


class Seen(NamedTuple):
    """What the readout makes of several pieces of an image, each seen alone.

    Attributes:
        densities: [pieces, rows, columns], each summing to 1.
        log_pulls: [pieces]: how strongly each draws gaze, which its density does not say.
    """

    densities: AnyArray
    log_pulls: AnyArray


@jax.jit(static_argnames="config")
def see(config: ReadoutConfig, params: Params, features: Array, scene: Scene | None = None) -> Seen:
    """Like `read_out`, with the pulls."""
    log_density, named = Readout(config).apply({"params": params}, features, scene)
    return Seen(smooth_density(log_density), named["log_pull"])


@dataclasses.dataclass(frozen=True)
class Parts:
    """How one image is cut. Each part shares half of itself with the next.

    Attributes:
        axis: 0 for a page, which is cut downwards, and 1 for a panorama.
        count: At least 2.
        size: Each part's height and width, as the trunk sees it.
        share: Of the image's density. The rest, if any, is that of the image seen whole.
    """

    axis: int
    count: int
    size: Size
    share: float

    @property
    def length(self) -> float:
        """That of the image, in parts laid end to end."""
        return (self.count + 1) / 2

    def joined(self, part: Size) -> Size:
        """The size of the whole image, on the scale at which a part has this size."""
        rows, columns = part
        if self.axis == 0:
            return round(rows * self.length), columns
        return rows, round(columns * self.length)

    def windows(self, shape: Size) -> list[tuple[slice, slice]]:
        """The index of each part, in the image at this size."""
        edges = np.linspace(0, shape[self.axis], self.count + 2).round().astype(int).tolist()
        across = slice(0, shape[1 - self.axis])
        spans = map(slice, edges[:-2], edges[2:])
        return [(across, span) if self.axis else (span, across) for span in spans]

    def cut(self, image: np.ndarray) -> list[np.ndarray]:
        """The parts of a uint8 HxWx3 image, each of `size`."""
        shape = self.joined(self.size)
        resized = resize(image, shape)
        return [resized[window] for window in self.windows(shape)]

    def cut_scene(self, drawn: Scene) -> list[Scene]:
        """Each part's objects. All keep the whole image's counts, and so its gate."""
        return [Scene(masks, drawn.counts) for masks in self.cut(np.asarray(drawn.masks))]

    def join(self, seen: Seen, preference: ArrayLike, whole: AnyArray | None) -> AnyArray:
        """The image's density, on a grid as fine as the parts'.

        Args:
            seen: The parts, in order.
            preference: From `place_preference`.
            whole: The density of the image seen whole. It is needed if `share` is below 1.
        """
        # NumPy for NumPy's arrays, so that a new number of parts compiles nothing.
        xp = seen.densities.__array_namespace__()
        _, rows, columns = seen.densities.shape
        expected = xp.asarray(_expected_along(preference, (rows, columns), self.axis))
        weighed = seen.densities * _time_spent(xp, seen.log_pulls)[:, None, None]
        faded = _fade_together(xp, xp.moveaxis(weighed, 1 + self.axis, 1), expected)
        joined: AnyArray = xp.moveaxis(faded, 0, self.axis) / faded.sum()
        if whole is None or self.share == 1:
            return joined
        resized = xp.asarray(jax.image.resize(whole, joined.shape, "linear"))
        return cast(AnyArray, self.share * joined + (1 - self.share) * resized / resized.sum())

    def join_features(self, features: Sequence[np.ndarray]) -> np.ndarray:
        """The image's [rows, columns, channels], each cell from the part that centres it best."""
        rows, columns, _ = features[0].shape
        cells = self.joined((rows, columns))[self.axis]
        places = (np.arange(cells) + 0.5) / cells * self.length
        nearest = np.round(2 * places - 1).clip(0, self.count - 1).astype(int)
        within = ((places - nearest / 2) * (rows, columns)[self.axis]).astype(int)
        lines = [
            features[part].take(cell, self.axis) for part, cell in zip(nearest, within, strict=True)
        ]
        return np.stack(lines, self.axis)


def plan_parts(trunk: TrunkConfig, shape: Size) -> Parts | None:
    """How an image of (height, width) is cut; None for one that is seen whole."""
    check_length(shape)
    axis = int(shape[1] > shape[0])
    size = part_size(trunk)
    part_length = size[axis] / size[1 - axis]
    # A model whose usual input is itself long sees longer images whole.
    relative = _length(shape) / max(1, part_length / _LONGEST_USUAL)
    share = math.log(relative / _FIRST_LENGTH, _FULL_LENGTH / _FIRST_LENGTH)
    if share <= 0:
        return None
    count = round(2 * _length(shape) / part_length) - 1
    return Parts(axis, max(2, count), size, min(share, 1.0))


def part_size(trunk: TrunkConfig) -> Size:
    """The trunk's usual input, or the nearest that it takes without resizing."""
    return trunk.input_size(trunk.input_size())


def check_length(shape: Size, name: object = "the image") -> None:
    """Fails for an image of (height, width) that would need too many parts."""
    if _length(shape) > MAX_LENGTH:
        raise InputError(
            f"{name}: at {shape[1]:,}x{shape[0]:,} pixels, it is more than {MAX_LENGTH} times "
            "as long as it is broad. Cut it into shorter images"
        )


def place_preference(readout: Params, neutral_bias: np.ndarray | None) -> AnyArray:
    """The whole network's preference for places, in the units of its `centre_bias`."""
    bias: AnyArray = readout["centre_bias"]
    return bias if neutral_bias is None else bias - neutral_bias


def _length(shape: Size) -> float:
    return max(shape) / max(min(shape), _NARROWEST)


@jax.jit(static_argnames=("grid", "axis"))
def _expected_along(preference: Array, grid: Size, axis: int) -> Array:
    """The mean density along a part's axis, up to a factor."""
    return jnp.exp(spread_bias(preference, grid)).mean(axis=1 - axis)


def _time_spent(xp: ModuleType, log_pulls: AnyArray) -> AnyArray:
    """Each part gets about the same gaze, unless it has far less to look at than the best.

    Matching the parts where they overlap would not do: its errors add up along the image.
    """
    pulls = xp.exp(log_pulls - log_pulls.max())
    return cast(AnyArray, pulls / (pulls + _DULL))


def _fade_together(xp: ModuleType, parts: AnyArray, expected: AnyArray) -> AnyArray:
    """Joins [parts, along, across], so that no place between the outer parts' centres is favoured.

    `expected` [along] is the mean density along a part. It is divided out of the overlaps, where
    it would leave a ripple. The image's two ends keep it, as any picture's edges do.
    """
    _, along, across = parts.shape
    half = along // 2
    fade = np.sin(np.pi * (np.arange(along, dtype=np.float32) + 0.5) / along)
    faded = parts * fade[None, :, None]
    overlaps = faded[:-1, half:] + faded[1:, :half]
    overlaps /= (fade * expected).reshape(2, half).sum(axis=0)[None, :, None]
    start = parts[0, :half] / expected[half]
    end = parts[-1, half:] / expected[half - 1]
    return cast(AnyArray, xp.concatenate([start, overlaps.reshape(-1, across), end]))
