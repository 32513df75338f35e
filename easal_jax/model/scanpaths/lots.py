"""Turns uniform random numbers, or lots, into draws."""

import numpy as np


def pick(weights: np.ndarray, lots: np.ndarray) -> np.ndarray:
    """For each of [batch, draws] lots in [0, 1), a place in its row of [batch, options] weights."""
    batch, options = weights.shape
    cumulative = np.cumsum(weights, axis=1, dtype=np.float64)
    cumulative /= cumulative[:, -1:]
    rows = np.arange(batch)[:, None]
    # Laid end to end, with gaps that rounding cannot cross, the rows take one search.
    places = np.searchsorted((cumulative + 2 * rows).ravel(), lots + 2 * rows, side="right")
    return np.minimum(places - rows * options, options - 1)


def logistic_cdf(value: np.ndarray | float, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The share of a logistic distribution below `value`."""
    return 0.5 + 0.5 * np.tanh((value - centre) / (2 * scale))


def draw_logistic(
    centre: np.ndarray, scale: np.ndarray, low: float, high: np.ndarray | float, lots: np.ndarray
) -> np.ndarray:
    """Draws from logistic distributions that are cut off at `low` and `high`."""
    least, most = logistic_cdf(low, centre, scale), logistic_cdf(high, centre, scale)
    share = least + lots * (most - least)
    with np.errstate(divide="ignore"):
        return np.clip(centre + scale * (np.log(share) - np.log1p(-share)), low, high)
