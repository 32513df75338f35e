"""How many unseen fixations fall in the densest region that a model gives each share of them.

    python benchmarks/easal_calibration.py OSIE_FOLDER [MODEL]

A calibrated density gets about each share itself; an overconfident one gets less.
"""

import sys

import numpy as np

import easal_jax
from easal_jax.datasets import load_dataset

SHARES = (0.1, 0.25, 0.5, 0.75, 0.9, 0.99)


def mass_above(density: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each (row, column), the mass of the pixels that are denser."""
    ascending = np.sort(density, axis=None)
    below = np.cumsum(ascending, dtype=np.float64)
    return 1 - below[np.searchsorted(ascending, density[tuple(points.T)], "right") - 1]


if __name__ == "__main__":
    test = load_dataset("osie", sys.argv[1], split="test", images="required")
    densities = easal_jax.load(*sys.argv[2:]).predict_many(one.pixels() for one in test)
    masses = np.concatenate(list(map(mass_above, densities, (r.fixations.points for r in test))))
    for share in SHARES:
        print(f"predicted {share:.0%}, observed {np.mean(masses < share):.1%}")
