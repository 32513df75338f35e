"""Lays a grid of nodes, about a degree apart, over a static density.

Each pixel belongs to the four nodes around it, by the weights of bilinear interpolation. So any
weights on the nodes give a smooth density over the pixels, whose sum is known from the nodes alone.
"""

import math

import numpy as np

from _affect_jax.errors import InputError
from easal_jax.base.images import Size
from easal_jax.model.scanpaths.inputs import MEMORY, SURROUNDINGS, GazeHistory, Nodes

_OSIE_SQUARE_DEGREES = 800 * 600 / 24**2
_WIDEST_VIEW = 2  # A longer image is taken to be scrolled through a window of these proportions.
_SIDE_DEGREES = 1, 500
_MOST_SQUARE_DEGREES = 20_000
_NODE_BLOCK = 960  # Enough for any photograph at its default size, so that one program serves all.
_BLURS = (0.01, 1.5, 4.0)  # In nodes.
_LEAST_LEVEL = 1e-4  # Of a uniform density.
_NO_MASS = 1e-30


def default_pixels_per_degree(shape: Size) -> float:
    """At which an image of (height, width) fills as much of the view as OSIE's did."""
    short, long = sorted(shape)
    in_view = short * min(long, _WIDEST_VIEW * short)
    return max(math.sqrt(in_view / _OSIE_SQUARE_DEGREES), long / _SIDE_DEGREES[1])


def check_pixels_per_degree(pixels_per_degree: float, shape: Size) -> None:
    """Fails on a scale that makes the image implausibly small or large."""
    if not 0 < pixels_per_degree < math.inf:
        raise InputError(f"pixels_per_degree: {pixels_per_degree:g} is not a number above 0")
    height, width = (side / pixels_per_degree for side in shape)
    least, most = _SIDE_DEGREES
    if not least <= max(height, width) <= most or height * width > _MOST_SQUARE_DEGREES:
        raise InputError(
            f"at {pixels_per_degree:g} pixels a degree, the image spans {width:.3g} by "
            f"{height:.3g} degrees; its longer side must span {least} to {most}, and its area at "
            f"most {_MOST_SQUARE_DEGREES:,} square degrees"
        )


class GridAxis:
    """The nodes along one side of the image. The first and the last lie on its edges."""

    def __init__(self, pixels: int, pixels_per_degree: float) -> None:
        self.pixels = pixels
        self.nodes = 1 + min(pixels, max(1, round(pixels / pixels_per_degree)))
        self.spacing = pixels / (self.nodes - 1)

    def share(self, pixel: np.ndarray, node: np.ndarray) -> np.ndarray:
        """How much of each pixel belongs to each node."""
        return np.maximum(1 - np.abs((pixel + 0.5) / self.spacing - node), 0)

    def all_shares(self) -> np.ndarray:
        """float32 [pixels, nodes]."""
        shares = self.share(np.arange(self.pixels)[:, None], np.arange(self.nodes))
        return shares.astype(np.float32)

    def nodes_around(self, pixel: np.ndarray) -> np.ndarray:
        """[..., 2]: the node before each pixel, and the one after."""
        return ((pixel + 0.5) / self.spacing).astype(int)[..., None] + np.arange(2)

    def pixels_around(self, node: np.ndarray) -> np.ndarray:
        """[..., window]: a run of pixels that holds all of each node's."""
        window = min(self.pixels, math.ceil(2 * self.spacing) + 1)
        first = ((node - 1) * self.spacing).astype(int).clip(0, self.pixels - window)
        return first[..., None] + np.arange(window)


class NodeGrid:
    """A static density as the network sees it. Pixels are whole (column, row) pairs.

    Attributes:
        density: float32 [height, width], summing to 1.
        pixels_per_degree: Of visual angle.
        across: The columns of nodes.
        down: Their rows.
        row_masses: [height, columns of nodes]: each row of pixels' mass at each column of nodes.
        nodes: Row by row, then padded with some that have no mass.
    """

    def __init__(self, density: np.ndarray, pixels_per_degree: float | None = None) -> None:
        height, width = density.shape
        if pixels_per_degree is None:
            pixels_per_degree = default_pixels_per_degree((height, width))
        else:
            check_pixels_per_degree(pixels_per_degree, (height, width))
        self.density, self.pixels_per_degree = density, pixels_per_degree
        self.across = GridAxis(width, pixels_per_degree)
        self.down = GridAxis(height, pixels_per_degree)
        self.size = np.array([width, height])

        column_shares, row_shares = self.across.all_shares(), self.down.all_shares()
        self.row_masses = density @ column_shares
        mass = row_shares.T @ self.row_masses
        area = np.outer(row_shares.mean(axis=0), column_shares.mean(axis=0))
        levels = [_level(mass, area, blur) for blur in _BLURS]
        self._concentration = np.sum(mass * levels[0], dtype=np.float32)

        down, across = np.meshgrid(*(np.linspace(-1, 1, n) for n in mass.shape), indexing="ij")
        slopes = np.gradient(levels[0])
        described = [*(level / 2 for level in levels), across, down, *slopes]
        self._surroundings = np.stack(described).reshape(len(described), -1).astype(np.float32)
        position = np.stack([across * width, down * height]) / (2 * pixels_per_degree)
        self.nodes = Nodes(
            _padded(position.reshape(2, 1, -1), 0),
            _padded(self._surroundings[:SURROUNDINGS, None], 0),
            _padded(np.log(mass + _NO_MASS).reshape(1, -1), -np.inf),
        )

    def corners(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The four nodes around each of [..., 2] pixels, and its share in each; both [..., 4]."""
        column, row = pixels[..., 0], pixels[..., 1]
        across, down = self.across.nodes_around(column), self.down.nodes_around(row)
        across_shares = self.across.share(column[..., None], across)
        down_shares = self.down.share(row[..., None], down)
        nodes = down[..., :, None] * self.across.nodes + across[..., None, :]
        shares = down_shares[..., :, None] * across_shares[..., None, :]
        return nodes.reshape(*column.shape, 4), shares.reshape(*column.shape, 4)

    def degrees(self, pixels: np.ndarray) -> np.ndarray:
        """The pixels' centres, in degrees from the image's."""
        return ((pixels + 0.5 - self.size / 2) / self.pixels_per_degree).astype(np.float32)

    def no_fixations(self, observers: int) -> np.ndarray:
        """The `recent` of `history` before anyone has moved: all at the centre."""
        return np.tile(self.size // 2, (observers, MEMORY, 1))

    def recent_along(self, scanpath: np.ndarray) -> np.ndarray:
        """The `recent` of `history` before each of a scanpath's pixels, and after the last."""
        padded = np.concatenate([self.no_fixations(1)[0], scanpath])
        return padded[np.arange(len(scanpath) + 1)[:, None] + np.arange(MEMORY)[::-1]]

    def history(self, recent: np.ndarray, count: np.ndarray) -> GazeHistory:
        """From [batch, MEMORY, 2] pixels, the latest first, and each row's number of fixations."""
        nodes, shares = self.corners(recent[:, :2])
        surroundings = (self._surroundings.T[nodes] * shares[..., None]).sum(axis=-2)
        return GazeHistory(
            self.degrees(recent),
            count.astype(np.int32),
            surroundings.astype(np.float32),
            np.full(len(recent), self._concentration),
        )


def _level(mass: np.ndarray, area: np.ndarray, blur: float) -> np.ndarray:
    """The logarithm of the blurred density, relative to a uniform one."""
    down, across = (
        np.exp(-0.5 * np.square(np.subtract.outer(np.arange(count), np.arange(count)) / blur))
        for count in mass.shape
    )
    return np.log((down @ mass @ across) / (down @ area @ across) + _LEAST_LEVEL)


def _padded(values: np.ndarray, fill: float) -> np.ndarray:
    padding = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % _NODE_BLOCK)]
    return np.pad(values.astype(np.float32), padding, constant_values=fill)
