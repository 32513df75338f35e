"""Eye-tracking datasets: one reader each, and one record type for all."""

from easal_jax.datasets.loading import DATASETS, load_dataset
from easal_jax.datasets.record import Dataset, Fixations, LabelledObject, Record
from easal_jax.datasets.splits import SPLITS, assign_splits, take_split
from easal_jax.datasets.study import Study

__all__ = [
    "DATASETS",
    "SPLITS",
    "Dataset",
    "Fixations",
    "LabelledObject",
    "Record",
    "Study",
    "assign_splits",
    "load_dataset",
    "take_split",
]
