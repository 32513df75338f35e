"""Eye-tracking datasets: one reader each, and one record type for all."""

from typing import TYPE_CHECKING

from _affect_jax.lazy import lazy_exports

if TYPE_CHECKING:
    from easal_jax.datasets.loading import DATASETS as DATASETS
    from easal_jax.datasets.loading import load_dataset as load_dataset
    from easal_jax.datasets.record import Dataset as Dataset
    from easal_jax.datasets.record import Fixations as Fixations
    from easal_jax.datasets.record import LabelledObject as LabelledObject
    from easal_jax.datasets.record import Record as Record
    from easal_jax.datasets.splits import SPLITS as SPLITS
    from easal_jax.datasets.splits import assign_splits as assign_splits
    from easal_jax.datasets.splits import take_split as take_split
    from easal_jax.datasets.study import Study as Study

_NAMES_BY_MODULE = {
    "loading": ["DATASETS", "load_dataset"],
    "record": ["Dataset", "Fixations", "LabelledObject", "Record"],
    "splits": ["SPLITS", "assign_splits", "take_split"],
    "study": ["Study"],
}
__getattr__ = lazy_exports(
    __name__, {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
)
