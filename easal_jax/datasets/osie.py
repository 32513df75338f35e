"""OSIE (Xu, Jiang, Wang, Kankanhalli and Zhao, 2014), in the layout of its release."""

from pathlib import Path

import numpy as np
import scipy.io

from easal_jax.datasets.record import Dataset, Fixations, Record

SIGMA = 24.0
SHAPE = (600, 800)


def read(source: Path) -> Dataset:
    """Reads `data/eye/fixations.mat`, and finds the images in `data/stimuli`."""
    path = source / "data/eye/fixations.mat"
    records = []
    for entry in scipy.io.loadmat(path, simplify_cells=True)["fixations"]:
        x, y, duration = (
            [np.atleast_1d(viewing[key]) for viewing in entry["subjects"]]
            for key in ("fix_x", "fix_y", "fix_duration")
        )
        fixations = Fixations(
            column=np.floor(np.concatenate(x) - 0.5).astype(np.int32),
            row=np.floor(np.concatenate(y) - 0.5).astype(np.int32),
            observer=np.repeat(np.arange(len(x)), [len(part) for part in x]),
            order=np.concatenate([np.arange(len(part)) for part in x]),
            duration_ms=np.concatenate(duration).astype(float),
        )
        image = source / "data/stimuli" / entry["img"]
        records.append(Record(image.stem, image if image.exists() else None, *SHAPE, fixations))
    return Dataset("osie", SIGMA, tuple(records), (path,))
