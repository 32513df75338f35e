"""OSIE (Xu, Jiang, Wang, Kankanhalli and Zhao, 2014), in the layout of its release."""

from pathlib import Path

from easal_jax.datasets.reading import images_by_name, locate, read_nus_fixations
from easal_jax.datasets.record import Dataset, Record

SIGMA = 24.0
SHAPE = (600, 800)


def read(source: Path) -> Dataset:
    """Reads `data/eye/fixations.mat`, and finds the images in `data/stimuli`."""
    path = locate(source, "data/eye/fixations.mat", "eye/fixations.mat")
    images = images_by_name(path.parent.parent / "stimuli")
    fixations = read_nus_fixations(path, "fixations", row="fix_y", column="fix_x")
    records = (
        Record(name, images.get(name), *SHAPE, points, ignore_exif=True)
        for name, points in fixations.items()
    )
    return Dataset("osie", SIGMA, tuple(records), (path,))
