"""One image's next fixations and simulated observers."""

import functools
import zlib
from collections.abc import Iterable

import jax
import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from _affect_jax.errors import InputError
from _affect_jax.running.parallel import ordered_map
from _affect_jax.storage.files import StrPath
from easal_jax.base.parallel import default_workers
from easal_jax.datasets.simulated import SIMULATED_COLUMN, SIMULATED_PREFIX
from easal_jax.model.scanpaths.folder import StoredScanpaths, load_scanpath_model
from easal_jax.model.scanpaths.grid import NodeGrid
from easal_jax.model.scanpaths.mixture import DURATION_LOTS, PLACE_LOTS, NextFixation
from easal_jax.model.scanpaths.network import Outlook, look_ahead
from easal_jax.prediction.scanpaths.limits import DEFAULT_FIXATIONS, DEFAULT_OBSERVERS, check_sample

# The histories in one call of the network. Changing it changes what each seed gives.
_BATCH = 64


class Viewer:
    """How people look through one image; `Predictor.scanpaths` makes one. Safe in threads.

    Fixations are (x, y) in pixels from the top left corner. Pixel 0 spans 0 to 1.

    Args:
        density: The image's static density, [height, width].
        pixels_per_degree: Of visual angle. By default, the image fills as much of the view as
            those that the network was trained on: 33 by 25 degrees.
        scanpath_model: A folder that `train` wrote, in place of the shipped network.
        image_key: Joins every seed, so that images with different keys get unrelated observers.
    """

    def __init__(
        self,
        density: ArrayLike,
        *,
        pixels_per_degree: float | None = None,
        scanpath_model: StoredScanpaths | StrPath | None = None,
        image_key: int = 0,
    ) -> None:
        self._grid = NodeGrid(_checked_density(density), pixels_per_degree)
        self._model = load_scanpath_model(scanpath_model)
        self._on_device = jax.device_put((self._model.params, self._grid.nodes))
        self._image_key = image_key
        self._first_outlook = self._outlook(self._grid.no_fixations(1), np.zeros(1))

    @property
    def density(self) -> np.ndarray:
        """The static density, which knows nothing of earlier fixations."""
        return self._grid.density

    @property
    def pixels_per_degree(self) -> float:
        """As given, or as assumed."""
        return self._grid.pixels_per_degree

    def next_density(self, fixations: ArrayLike = ()) -> np.ndarray:
        """The density of the next fixation: float32 [height, width], summing to 1.

        Args:
            fixations: The earlier ones, from the first. With none, it is the density of the first
                fixation of someone who was looking at the centre when the image appeared.
        """
        pixels = self._pixels(fixations)
        recent = self._grid.recent_along(pixels)[-1:]
        return self._next(recent, np.array([len(pixels)])).density(0)

    def gains(self, scanpaths: Iterable[ArrayLike]) -> list[np.ndarray]:
        """For each fixation of each scanpath, log2 of `next_density` over `density`, in bits."""
        paths = [self._pixels(scanpath) for scanpath in scanpaths]
        if not any(map(len, paths)):
            return [np.empty(0) for _ in paths]
        recent = np.concatenate([self._grid.recent_along(path)[:-1] for path in paths])
        counts = np.concatenate([np.arange(len(path)) for path in paths])
        pixels = np.concatenate(paths)
        batches = (slice(start, start + _BATCH) for start in range(0, len(pixels), _BATCH))
        found = [self._next(recent[rows], counts[rows]).at(pixels[rows]) for rows in batches]
        with np.errstate(divide="ignore", invalid="ignore"):  # A user's density may have zeros.
            gains = np.log2(np.concatenate(found) / self.density[pixels[:, 1], pixels[:, 0]])
        return np.split(gains, np.cumsum([len(path) for path in paths])[:-1])

    def sample(
        self, observers: int = DEFAULT_OBSERVERS, fixations: int = DEFAULT_FIXATIONS, seed: int = 0
    ) -> pl.DataFrame:
        """Simulated observers, each fixation drawn from `next_density` of those before it.

        Asking for more observers or fixations, with the same seed, keeps those that fewer gave.

        Returns:
            A row a fixation: `observer`, `order` from 1, `x` and `y` at a pixel's centre,
            `duration` in milliseconds, and `simulated`, which is always true.
        """
        check_sample(observers, fixations, seed)
        simulate = functools.partial(self._simulate, observers, fixations, seed)
        batches = ordered_map(simulate, range(0, observers, _BATCH), default_workers())
        x, y, duration = np.concatenate(list(batches)).reshape(-1, 3).T
        names = pl.Series([f"{SIMULATED_PREFIX}{one:03d}" for one in range(1, observers + 1)])
        observer, order = np.divmod(np.arange(observers * fixations), fixations)
        return pl.DataFrame(
            {
                "observer": names.gather(observer),
                "order": order + 1,
                "x": x + 0.5,
                "y": y + 0.5,
                "duration": duration,
                SIMULATED_COLUMN: True,
            }
        )

    def _simulate(self, observers: int, fixations: int, seed: int, first: int) -> np.ndarray:
        """One batch's [observers, fixations, 3]: column, row and milliseconds."""
        random = np.random.default_rng([self._image_key, first, seed])
        count = min(_BATCH, observers - first)
        lots = random.random((fixations, _BATCH, PLACE_LOTS + DURATION_LOTS))[:, :count]
        simulated = np.empty((count, fixations, 3), int)
        recent = self._grid.no_fixations(count)
        following = self._at_start(count)
        for index in range(fixations):
            pixels = following.draw(lots[index, :, :PLACE_LOTS])
            recent = np.concatenate([pixels[:, None], recent[:, :-1]], axis=1)
            following = self._next(recent, np.full(count, index + 1))
            durations = following.draw_duration(lots[index, :, PLACE_LOTS:])
            simulated[:, index] = np.column_stack([pixels, durations.round()])
        return simulated

    def _at_start(self, observers: int) -> NextFixation:
        outlook = Outlook(*(row.repeat(observers, axis=0) for row in self._first_outlook))
        return NextFixation(self._grid, outlook, self._grid.no_fixations(observers)[:, 0])

    def _next(self, recent: np.ndarray, counts: np.ndarray) -> NextFixation:
        return NextFixation(self._grid, self._outlook(recent, counts), recent[:, 0])

    def _outlook(self, recent: np.ndarray, counts: np.ndarray) -> Outlook:
        """For at most `_BATCH` histories. Fewer are padded, so that one program serves."""
        used = len(recent)
        rows = np.arange(_BATCH) % used
        history = self._grid.history(recent[rows], counts[rows])
        outlook = look_ahead(self._model.config, *self._on_device, history, used)
        return Outlook(*(np.asarray(values)[:used] for values in outlook))

    def _pixels(self, fixations: ArrayLike) -> np.ndarray:
        """[fixations, 2]: the column and row of each."""
        expected = "fixations must be (x, y) pairs of numbers, as in [(400, 300), (512, 288)]"
        try:
            points = np.asarray(fixations, float)
        except (TypeError, ValueError) as error:
            raise InputError(expected) from error
        if points.shape == (0,):
            points = points.reshape(0, 2)
        if points.shape[1:] != (2,):
            raise InputError(f"{expected}, not of shape {points.shape}")
        size = self._grid.size
        is_inside = ((points >= 0) & (points <= size)).all(axis=1)
        if not is_inside.all():
            index = np.argmin(is_inside)
            x, y = points[index]
            raise InputError(
                f"fixation {index + 1}, at x={x:g} and y={y:g}, is not on the image, which is "
                f"{size[0]} pixels wide and {size[1]} high"
            )
        return np.minimum(points.astype(int), size - 1)


def key_of(photograph: np.ndarray) -> int:
    """An `image_key` for these pixels."""
    return zlib.crc32(np.ascontiguousarray(photograph).data)


def _checked_density(density: ArrayLike) -> np.ndarray:
    values = np.asarray(density, np.float32)
    total = values.sum(dtype=float)
    if values.ndim != 2 or not 0 < total < np.inf or values.min() < 0:
        raise InputError("a density must be an HxW array of finite numbers from 0 up, not all 0")
    return values / np.float32(total)
