"""Scores a readout on held-out images, from their cached features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from easal_jax.analysis import metrics
from easal_jax.analysis.blur import blur, fixation_map
from easal_jax.density import read_out, resize_density
from easal_jax.model.config import ReadoutConfig
from easal_jax.training.examples import Example


class Scores(NamedTuple):
    """Means over images, with their standard errors. CC is that of the blurred density."""

    images: int
    nss: float
    nss_error: float
    cc: float
    cc_error: float


def score(
    config: ReadoutConfig, params: dict[str, Any], examples: Sequence[Example], sigma: float
) -> Scores:
    """Scores the maps that `predict` would write, at each image's size and without proposals."""
    rows = []
    for record, files in examples:
        grid = read_out(config, params, np.load(files[0])[None])
        density = resize_density(np.asarray(grid)[0], record.shape)
        points = record.fixations.points
        target = fixation_map(points, record.shape, sigma)
        rows.append((metrics.nss(density, points), metrics.cc(blur(density, sigma), target)))
    means = np.mean(rows, axis=0).tolist()
    errors = (np.std(rows, axis=0) / np.sqrt(max(len(rows) - 1, 1))).tolist()
    return Scores(len(rows), means[0], errors[0], means[1], errors[1])
