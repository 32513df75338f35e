"""The next fixation's distribution over pixels: the one that is shown, scored and drawn from."""

import numpy as np

from easal_jax.model.scanpaths.grid import NodeGrid
from easal_jax.model.scanpaths.lots import draw_logistic, logistic_cdf, pick
from easal_jax.model.scanpaths.network import Outlook

PLACE_LOTS, DURATION_LOTS = 3, 2
_LEAST_LOG_MS, _MOST_LOG_MS = np.log([20.0, 2000.0])  # The range of OSIE's fixations.


class NextFixation:
    """The mixtures that follow a batch of histories. Pixels are whole (column, row) pairs.

    Args:
        grid: Of the image.
        outlook: The network's, on the host.
        current: [batch, 2]: the pixel of each history's latest fixation.
    """

    def __init__(self, grid: NodeGrid, outlook: Outlook, current: np.ndarray) -> None:
        self._grid, self._outlook = grid, outlook
        logits = np.hstack([outlook.preference + grid.nodes.log_mass, outlook.bump_logit])
        largest = logits.max(axis=1, keepdims=True)
        self._weights = np.exp(logits - largest)
        self._log_total = largest + np.log(self._weights.sum(axis=1, keepdims=True, dtype=float))
        self._bump_weights = np.exp(outlook.bump_logit - self._log_total)
        offsets = grid.pixels_per_degree * outlook.bump_offset
        self._centres = np.clip(current[:, None] + 0.5 + offsets, 0, grid.size)
        self._scales = grid.pixels_per_degree * outlook.bump_scale.astype(float)

    def density(self, index: int) -> np.ndarray:
        """float32 [height, width], summing to 1, for one of the histories."""
        grid = self._grid
        shape = grid.down.nodes, grid.across.nodes
        factors = self._factors()[index, : np.prod(shape)].reshape(shape).astype(np.float32)
        density = grid.down.all_shares() @ factors @ grid.across.all_shares().T
        density *= grid.density

        centres, scales = self._centres[index].T[..., None], self._scales[index].T[..., None]
        across, down = (
            _bump_share(np.arange(side), centre, scale, side)
            for side, centre, scale in zip(grid.size, centres, scales, strict=True)
        )
        weighted = down.T * self._bump_weights[index]
        density += weighted.astype(np.float32) @ across.astype(np.float32)
        return density

    def at(self, pixels: np.ndarray) -> np.ndarray:
        """Each history's `density` at its own one of [batch, 2] pixels."""
        grid = self._grid
        nodes, shares = grid.corners(pixels)
        factor = (np.take_along_axis(self._factors(), nodes, axis=1) * shares).sum(axis=1)
        in_bumps = _bump_share(pixels[:, None], self._centres, self._scales, grid.size).prod(axis=2)
        static = grid.density[pixels[:, 1], pixels[:, 0]]
        return static * factor + (in_bumps * self._bump_weights).sum(axis=1)

    def draw(self, lots: np.ndarray) -> np.ndarray:
        """A pixel from each history's `density`, given [batch, PLACE_LOTS] lots."""
        part = pick(self._weights, lots[:, :1])[:, 0]
        bump = part - self._outlook.preference.shape[1]
        is_bump = bump >= 0
        pixels = np.empty((len(lots), 2), int)
        pixels[~is_bump] = self._draw_near(part[~is_bump], lots[~is_bump, 1:])

        chosen, size = (is_bump, bump[is_bump]), self._grid.size
        places = draw_logistic(
            self._centres[chosen], self._scales[chosen], 0, size, lots[is_bump, 1:]
        )
        pixels[is_bump] = np.minimum(places.astype(int), size - 1)
        return pixels

    def draw_duration(self, lots: np.ndarray) -> np.ndarray:
        """The current fixations' milliseconds, given [batch, DURATION_LOTS] lots."""
        outlook = self._outlook
        part = pick(np.exp(outlook.duration_logit), lots[:, :1])[:, 0]
        chosen = np.arange(len(lots)), part
        centre, scale = outlook.duration_centre[chosen], outlook.duration_scale[chosen]
        return np.exp(
            draw_logistic(centre.astype(float), scale, _LEAST_LOG_MS, _MOST_LOG_MS, lots[:, 1])
        )

    def _factors(self) -> np.ndarray:
        """What multiplies the static density at each node."""
        return np.exp(self._outlook.preference - self._log_total)

    def _draw_near(self, nodes: np.ndarray, lots: np.ndarray) -> np.ndarray:
        """A pixel from each node's share of the static density: its row, and then its column."""
        grid = self._grid
        down, across = np.divmod(nodes[:, None], grid.across.nodes)
        rows = grid.down.pixels_around(down[:, 0])
        row_weights = grid.row_masses[rows, across] * grid.down.share(rows, down)
        row = np.take_along_axis(rows, pick(row_weights, lots[:, :1]), axis=1)

        columns = grid.across.pixels_around(across[:, 0])
        column_weights = grid.density[row, columns] * grid.across.share(columns, across)
        column = np.take_along_axis(columns, pick(column_weights, lots[:, 1:]), axis=1)
        return np.hstack([column, row])


def _bump_share(
    pixel: np.ndarray, centre: np.ndarray, scale: np.ndarray, side: np.ndarray
) -> np.ndarray:
    """Along one axis, a pixel's share of the part of a bump that lies on the image."""
    on_pixel = logistic_cdf(pixel + 1, centre, scale) - logistic_cdf(pixel, centre, scale)
    return on_pixel / (logistic_cdf(side, centre, scale) - logistic_cdf(0, centre, scale))
