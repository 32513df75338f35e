"""Says, on the screen and beside every result, which data it came from and what was left out."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from _affect_jax.storage.provenance import sha256
from _affect_jax.text import counted
from easal_jax.datasets.record import Dataset
from easal_jax.datasets.tally import explain


def describe(dataset: Dataset, sigma: bool = True) -> str:
    """A line of totals, and one for each thing that was left out or moved."""
    fixations = sum(len(record.fixations) for record in dataset)
    totals = f"{counted(len(dataset), 'image')}, {fixations:,} fixations"
    totals += f", sigma {dataset.sigma:g} px" if sigma else ""
    details = [*dataset.read_as, *explain(dataset.counts, dataset.named).values()]
    return "\n  ".join([f"{dataset.label}: {totals}", *details])


def input_files(dataset: Dataset) -> list[Path]:
    """The files that no output may replace."""
    return [*dataset.files, *(record.image for record in dataset if record.image)]


def dataset_record(dataset: Dataset, other_inputs: Iterable[Path] = ()) -> dict[str, Any]:
    """What a run's record says of `dataset`, as arguments of `Outputs.publish`."""
    return {
        "input_hashes": {str(file): sha256(file) for file in (*dataset.files, *other_inputs)},
        "left_out": dataset.counts,
        "left_out_names": dataset.named,
        "dataset": {
            "label": dataset.label,
            "simulated": dataset.simulated,
            "images": len(dataset),
            "sigma": dataset.sigma,
            "read_as": dataset.read_as,
        },
    }
