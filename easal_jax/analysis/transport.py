"""The earth mover's distance between a saliency map and a fixation map."""

import functools
import importlib
import warnings
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy.spatial import distance

from _affect_jax.errors import InputError

CELL = 32
MAX_CELLS = 10_000  # A 4K screen has 8,160. Time grows faster than the square of this.
_MAX_ITERATIONS = 10**8


def emd(maps: ArrayLike, targets: ArrayLike, cell: int = CELL) -> np.ndarray:
    """The least mass times distance that turns each map into its target, in cells.

    Both, of shape (..., height, width), are averaged down to ceil(height / cell) by
    ceil(width / cell) cells and scaled to sum to 1. The solution is exact, and not jittable.
    """
    maps, targets = np.asarray(maps), np.asarray(targets)
    if maps.ndim < 2 or maps.shape != targets.shape:
        raise ValueError(f"maps must have one shape, not {maps.shape} and {targets.shape}")
    grid = emd_grid(maps.shape[-2:], cell)
    distances = [
        _transport_cost(_coarse(maps[index], grid) - _coarse(targets[index], grid))
        for index in np.ndindex(maps.shape[:-2])
    ]
    return np.reshape(distances, maps.shape[:-2])


def emd_grid(shape: tuple[int, ...], cell: int = CELL) -> tuple[int, int]:
    """The rows and columns of cells for an image. Refuses more than `MAX_CELLS`."""
    rows, columns = (-(-size // cell) for size in shape)
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"EMD on {shape[1]}x{shape[0]} pixels needs {rows * columns:,} cells, and the limit is "
            f"{MAX_CELLS:,}. Leave it out of --metrics"
        )
    return rows, columns


@functools.cache
def load_pot() -> ModuleType:
    """POT takes a second or more to import, and Python warns of escapes in its docstrings."""
    with warnings.catch_warnings(action="ignore"):
        return importlib.import_module("ot")


def _coarse(saliency: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    low, high = float(saliency.min()), float(saliency.max())
    if low == high:
        return np.full(grid, 1 / (grid[0] * grid[1]))
    if low < 0 or saliency.dtype != np.float32:
        saliency = ((saliency - min(low, 0.0)) / (high - min(low, 0))).astype(np.float32)
    cells = np.asarray(Image.fromarray(saliency).resize(grid[::-1], Image.Resampling.BOX), float)
    return cells / cells.sum()


def _transport_cost(surplus: np.ndarray) -> float:
    """Mass that both maps have in a cell need not move, which makes the problem a quarter."""
    if np.isnan(surplus).any():
        return np.nan
    sources, sinks = surplus > 0, surplus < 0
    if not sources.any() or not sinks.any():
        return 0.0
    supply, demand = surplus[sources], -surplus[sinks]
    cost, log = load_pot().emd2(
        supply / supply.sum(),
        demand / demand.sum(),
        distance.cdist(np.argwhere(sources), np.argwhere(sinks)),
        numItermax=_MAX_ITERATIONS,
        log=True,
    )
    if log["warning"]:
        raise ArithmeticError(f"EMD was not solved: {log['warning']}")
    return float(cost * supply.sum())
