"""A training run: from a config to a model folder and its held-out scores."""

import contextlib
import dataclasses
import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict
from tqdm import tqdm

from _affect_jax.compilation import enable_compilation_cache
from _affect_jax.files import StrPath
from _affect_jax.provenance import sha256, write_record
from easal_jax.analysis.names import METRICS
from easal_jax.model.folder import DESCRIPTION_FILE, read_model, write_model
from easal_jax.model.method import fastest_method
from easal_jax.sentiment import train_on_records
from easal_jax.training.checkpoints import with_trained
from easal_jax.training.config import check_config, classifier_config
from easal_jax.training.loop import Loop
from easal_jax.training.mesh import Layout, is_first_process, together, use_cpu_cores
from easal_jax.training.optimizer import partition
from easal_jax.training.pipeline import Batches
from easal_jax.training.plan import Plan, make_plan
from easal_jax.training.preemption import stopping_at_once
from easal_jax.training.scoring import Maps, Scores, score
from easal_jax.training.start import Start
from easal_jax.training.step import Trainer
from easal_jax.training.supply import Supply
from easal_jax.training.workdir import Workdir


class Trained(NamedTuple):
    """A finished run.

    Attributes:
        folder: The model's.
        scores: By split, and by the name of the config's test dataset.
        losses: Each epoch's mean loss.
        validation_losses: By step, from 0, the loss on the first of `data.score_splits`.
        notes: Such as which weights of `init_from` had no place.
    """

    folder: Path
    scores: dict[str, Scores]
    losses: list[float]
    validation_losses: dict[int, float]
    notes: list[str]


def train_saliency(
    config: ConfigDict, workdir: StrPath, *, weights: StrPath | None = None, progress: bool = False
) -> Trained:
    """Trains a model, or resumes doing so, and writes `workdir/model`. See `easal_jax.train`."""
    check_config(config)
    use_cpu_cores(config.batch_size)
    enable_compilation_cache()
    run, progress = Workdir(workdir), progress and is_first_process()
    with stopping_at_once(), contextlib.ExitStack() as held:
        with together():
            plan = make_plan(config, weights)
            if is_first_process():
                held.enter_context(run.claim(json.loads(config.to_json()), plan.inputs))
        for note in plan.start.notes if progress else ():
            tqdm.write(note, sys.stderr)
        with together():
            finished = _is_finished(run, plan, config)
        if not finished:
            start = _stored_start(plan, config, run, weights, progress)
            _train(plan, start, config, run, weights, progress)
        record = json.loads(run.record.read_bytes())
    scores = {name: Scores(**values) for name, values in record["scores"].items()}
    validation_losses = dict(record["validation_losses"])
    return Trained(run.model, scores, record["losses"], validation_losses, record["notes"])


def _how_scored(plan: Plan, config: ConfigDict) -> dict[str, Any]:
    """What must be equal for two runs' scores to be comparable."""
    return {
        name: {
            "dataset": data.dataset.name,
            "remarks": [*data.dataset.remarks, *[f"{name} split"] * (data is plan.data)],
            "sigma": data.dataset.sigma,
            "the data": data.digest,
            "metrics": [metric for metric in METRICS if metric in config.score.metrics],
            "as_density": config.score.as_density,
        }
        for name, (data, _) in plan.held_out.items()
    }


def _scored_with(plan: Plan) -> dict[str, Any]:
    return {name: data.describe() for name, (data, _) in plan.held_out.items()}


def _is_finished(run: Workdir, plan: Plan, config: ConfigDict) -> bool:
    """A finished run that is asked for other scores is scored again."""
    if not (run.record.is_file() and (run.model / DESCRIPTION_FILE).is_file()):
        return False
    record = json.loads(run.record.read_bytes())
    same_objects = record["scored_with"] == _scored_with(plan)
    return bool(record["scored"] == _how_scored(plan, config) and same_objects)


def _stored_start(
    plan: Plan, config: ConfigDict, run: Workdir, weights: StrPath | None, progress: bool
) -> Start:
    """The first model as the workdir has it, so that every process and every restart agrees."""
    with together():
        if is_first_process() and not run.start.exists():
            model = plan.start.model
            if model.config.readout.sentiment and config.data.train_classifier:
                classifier = train_on_records(
                    [record for record in plan.training if record.objects],
                    plan.training.name,
                    classifier_config(config),
                    run.classifier,
                    weights=weights,
                    progress=progress,
                )
                model = dataclasses.replace(model, classifier=classifier)
            write_model(partial := run.start.with_name(".start.partial"), model)
            partial.rename(run.start)
    return plan.start._replace(model=read_model(run.start))


def _micro_batches(config: ConfigDict, cached: bool) -> int:
    """A tiled trunk is fastest with one image at a time, but a loop slows XLA's convolutions."""
    if config.accumulate or cached or (config.method or fastest_method()) != "tiled":
        return int(config.accumulate)
    return int(-(-config.batch_size // jax.device_count()))


def _train(
    plan: Plan,
    start: Start,
    config: ConfigDict,
    run: Workdir,
    weights: StrPath | None,
    progress: bool,
) -> None:
    shape, (trained, frozen) = start.model.config, partition(start.params, config)
    cached = "trunk" not in trained and not shape.readout.fuses_early
    if cached:
        del frozen["trunk"]
    supply, held_out = Supply(start, config, weights, cached, progress), plan.unseen_by(start.model)
    training_examples = supply.examples(plan.data, plan.training, config.data.mirror)
    examples = {name: supply.examples(*pair) for name, pair in held_out.items()}

    layout, validation = Layout(config.batch_size, _micro_batches(config, cached)), None
    training = Batches(training_examples, shape.trunk, config, layout, training=True)
    if splits := config.data.score_splits:
        validation = Batches(examples[splits[0]], shape.trunk, config, layout, training=False)
    trainer = Trainer(shape, config, config.epochs * training.steps_per_epoch, layout)
    trained, history = Loop(trainer, config, run, training, validation, progress).run(
        trained, frozen
    )

    with together():
        if not is_first_process():
            return
        end = start._replace(model=with_trained(start.model, trained))
        run.record.unlink(missing_ok=True)
        write_model(run.model, end.model)
        maps = Maps(shape, {"readout": end.model.readout} if cached else end.params, config)
        scores = {
            name: score(maps, part, examples[name], config.score, run.scores(name), progress)
            for name, (_, part) in held_out.items()
        }
        dataset = plan.data.dataset
        write_record(
            run.record,
            command="easal_jax train",
            options=json.loads(config.to_json()),
            input_hashes={str(file): sha256(file) for file in dataset.files} | plan.data.hashes,
            left_out=dataset.counts,
            notes=start.notes,
            losses=history.losses,
            validation_losses=history.validation,
            scored=_how_scored(plan, config),
            scored_with=_scored_with(plan),
            scores={name: values._asdict() for name, values in scores.items()},
        )
