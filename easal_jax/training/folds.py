"""Joins the scores of cross-validation runs into one table, with paired differences."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from _affect_jax.errors import InputError, name_some
from _affect_jax.storage.files import StrPath
from _affect_jax.text import counted
from easal_jax.analysis.evaluation.result import Evaluation
from easal_jax.analysis.metrics.registry import METRICS
from easal_jax.datasets import Dataset, Fixations, Record
from easal_jax.training.config import as_json, default_config, incidental_keys
from easal_jax.training.engine.workdir import Setup, Workdir, differing_keys
from easal_jax.training.gaze.record import WITH_OBJECTS, WITHOUT_OBJECTS, read_record

# A fold may have its own seed, classifier and first stage.
_OPTIONS_BY_FOLD = {"seed", "data.fold", "data.split_seed"}
_INPUTS_BY_FOLD = {"classifier", "init_from"}


class _Run(NamedTuple):
    workdir: Workdir
    setup: Setup
    scored: dict[str, Any]

    @property
    def fold(self) -> str:
        options = self.setup.options
        return f"fold {options['data.fold']} of seed {options['data.split_seed']}"


def find_runs(folder: StrPath) -> list[Path]:
    """The workdirs directly in a folder, or the folder itself if it is one."""
    if Workdir(folder).holds_run:
        return [Path(folder)]
    found = [path for path in sorted(Path(folder).glob("*")) if Workdir(path).holds_run]
    if not found:
        raise InputError(f"{folder}: is not a workdir of `easal_jax train`, and holds none")
    return found


def compare_folds(models: Mapping[str, Sequence[StrPath]], split: str | None = None) -> Evaluation:
    """Compares models that were each trained on the same folds.

    Folds overlap, so they are not independent samples. Each image counts once, with its mean
    score, and intervals resample images.

    Args:
        models: For each name, its folds' workdirs.
        split: A split that the runs scored, or their `test.dataset`; by default their last.
    """
    runs = {name: _read_runs(name, workdirs) for name, workdirs in models.items()}
    _check_same_folds(runs)
    everything = [run for folds in runs.values() for run in folds]
    split = _common_split(everything, split)
    rows = pl.concat([_rows(name, run, split) for name, folds in runs.items() for run in folds])
    how = everything[0].scored[split]
    metrics = tuple(name for name in METRICS if name in how["metrics"])
    names = rows["model"].unique(maintain_order=True)
    shared = rows.filter(pl.len().over("image", "fold") == len(names))
    if shared.is_empty():
        raise InputError(f"{split}: no image was scored by every model in the same fold")
    means = shared.group_by("model", "image", maintain_order=True).agg(pl.col(metrics).mean())
    means = pl.concat([means.filter(model=name).sort("image") for name in names])

    folds = counted(len(everything) // len(runs), "fold")
    remarks = (*how["remarks"], f"{folds}, each image's mean where it was held out")
    dataset = Dataset(how["dataset"], how["sigma"], _records(shared), remarks=remarks)
    left_out = sorted(set(rows["image"]) - set(shared["image"]))
    return Evaluation(
        dataset=dataset.noting(left_out, "images that some model trained on, left out"),
        models=tuple(names),
        metrics=metrics,
        scores=means.select("image", *metrics, "model"),
        as_density=how["as_density"],
        trained_on=tuple(left_out),
        smoothing={},
        files=tuple(run.workdir.scores(split) for run in everything),
        settings={name: _settings(shared.filter(model=name)["gate"]) for name in names},
    )


def _read_runs(name: str, workdirs: Sequence[StrPath]) -> list[_Run]:
    runs = sorted(map(_read_run, workdirs), key=lambda run: run.fold)
    for before, run in itertools.pairwise(runs):
        both = f"{before.workdir.path} and {run.workdir.path}"
        incidental = incidental_keys(run.setup.options["data.train_classifier"])
        may_differ = incidental | _OPTIONS_BY_FOLD
        if differing := before.setup.differences(run.setup, may_differ, _INPUTS_BY_FOLD):
            raise InputError(
                f"{both}: are not folds of {name}; they differ in {name_some(differing)}"
            )
        if before.fold == run.fold:
            raise InputError(f"{both}: are both {run.fold}")
    return runs


def _read_run(path: StrPath) -> _Run:
    workdir = Workdir(path)
    workdir.refuse_scanpaths()
    if workdir.task != "saliency":
        raise InputError(f"{path}: trains a sentiment classifier, and scores no gaze")
    if not workdir.record.is_file():
        raise InputError(f"{path}: this run has not finished")
    setup = workdir.setup(as_json(default_config()))
    return _Run(workdir, setup, read_record(workdir)["scored"])


def _check_same_folds(runs: Mapping[str, list[_Run]]) -> None:
    folds_of = {name: tuple(run.fold for run in its_runs) for name, its_runs in runs.items()}
    if len(set(folds_of.values())) > 1:
        each = (f"{name} has {name_some(folds)}" for name, folds in folds_of.items())
        raise InputError(f"the models must have the same folds, but {'; '.join(each)}")


def _common_split(runs: list[_Run], split: str | None) -> str:
    """The given split or else the first run's last, which all must have scored alike."""
    first = runs[0]
    if not (split := split or next(reversed(first.scored), None)):
        raise InputError(f"{first.workdir.path}: scored nothing; train with data.score_splits")
    for run in runs:
        if split not in run.scored:
            had = name_some(list(run.scored)) or "nothing"
            raise InputError(f"{run.workdir.path}: scored {had}, not {split}")
        if differing := differing_keys(run.scored[split], first.scored[split]):
            raise InputError(
                f"{run.workdir.path} and {first.workdir.path}: were not scored alike; "
                f"they differ in {name_some(differing)}"
            )
    return split


def _rows(name: str, run: _Run, split: str) -> pl.DataFrame:
    """The run's scores. A model that had objects gives a second model, without them."""
    path = run.workdir.scores(split)
    try:
        rows = pl.read_csv(path.read_bytes(), infer_schema=False)
        numbers = *run.scored[split]["metrics"], "gate", "fixations"
        rows = rows.select("image", "model", pl.col(numbers).cast(pl.Float64))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: is not a run's table of scores") from error
    names = {WITHOUT_OBJECTS: name}
    if WITH_OBJECTS in rows["model"]:
        names = {WITH_OBJECTS: name, WITHOUT_OBJECTS: f"{name} {WITHOUT_OBJECTS}"}
    return rows.sort(pl.col("model") != WITH_OBJECTS, maintain_order=True).with_columns(
        pl.col("model").replace_strict(names), fold=pl.lit(run.fold)
    )


def _settings(gates: pl.Series) -> dict[str, Any]:
    """How often a model had objects, and how often its gate opened."""
    return {"proposals": gates.is_not_null().mean(), "gate_open": (gates.fill_null(0) > 0).mean()}


def _records(rows: pl.DataFrame) -> tuple[Record, ...]:
    """Reports count a dataset's images and fixations, and need nothing else of them."""
    counts = rows.select("image", "fixations").unique().sort("image").iter_rows()
    return tuple(
        Record(name, None, 1, 1, Fixations(*np.broadcast_to(0, (2, int(count)))))
        for name, count in counts
    )
