"""A finished run's `run.json`: its losses, its scores, and how they were made."""

from typing import TYPE_CHECKING, Any

from ml_collections import ConfigDict

from _affect_jax.errors import InputError
from _affect_jax.storage.formats import Description, upgraded
from _affect_jax.storage.provenance import find_record, sha256
from easal_jax.analysis.metrics.registry import METRICS
from easal_jax.datasets.reading import blaming
from easal_jax.training.config import as_json
from easal_jax.training.engine.workdir import TRAIN_COMMAND, Workdir

if TYPE_CHECKING:  # Reading a record needs none of the libraries behind it.
    from easal_jax.training.gaze.plan import RunPlan

# The values of `model` in a run's tables of scores.
WITH_OBJECTS, WITHOUT_OBJECTS = "with objects", "without objects"


def _to_version_2(record: Description) -> Description:
    """Version 1 names its digests by phrases, and trains on one dataset."""
    keys = {"the data": "data", "the proposals": "proposals"}
    for field in ("scored", "scored_with"):
        record[field] = {
            split: {keys.get(phrase, phrase): value for phrase, value in facts.items()}
            for split, facts in record[field].items()
        }
    return record | {"habits": {}}


def read_record(run: Workdir) -> Description:
    """The record, in today's format."""
    record = find_record(run.record)
    if record.get("command") != TRAIN_COMMAND:
        raise InputError(f"{run.record}: is damaged, or was not written by {TRAIN_COMMAND}")
    with blaming(run.record, "a run's record"):
        return upgraded(record, [_to_version_2], run.record)


def how_scored(plan: "RunPlan", config: ConfigDict) -> dict[str, Any]:
    """The record's `scored`, which must be equal for runs to be compared, and `scored_with`."""
    scored = {}
    for name, (data, _, split) in plan.held_out.items():
        # The name also says which of several datasets it is, as in `crowds_test`.
        which = [f"{name} split"] if split else []
        scored[name] = {
            "dataset": data.dataset.name,
            "remarks": [*data.dataset.remarks, *which],
            "sigma": data.dataset.sigma,
            "data": data.digest,
            "metrics": [metric for metric in METRICS if metric in config.score.metrics],
            "as_density": config.score.as_density,
        }
    scored_with = {name: portion.data.describe() for name, portion in plan.held_out.items()}
    return {"scored": scored, "scored_with": scored_with}


def describe_run(plan: "RunPlan", config: ConfigDict) -> dict[str, Any]:
    """All of the record but the losses and the scores."""
    hashes: dict[str, str] = {}
    counts: dict[str, int] = {}
    names: dict[str, tuple[str, ...]] = {}
    for dataset, (data, _, _) in plan.training.items():
        hashes |= {str(file): sha256(file) for file in data.dataset.files}
        hashes |= plan.qualified(dataset, data.hashes)
        counts |= plan.qualified(dataset, data.dataset.counts)
        names |= plan.qualified(dataset, data.dataset.named)
    return {
        "options": as_json(config),
        "input_hashes": hashes,
        "left_out": counts,
        "left_out_names": names,
        "notes": plan.notes,
        "training_images_without_objects": plan.without_objects,
        **how_scored(plan, config),
    }
