"""A training run: from a config to a model folder and its held-out scores."""

import contextlib
import dataclasses
import functools
import itertools
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from _affect_jax.errors import InputError, name_some, warn_of_data
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.outputs import Outputs, check_outputs
from _affect_jax.tables import write_table
from _affect_jax.text import counted
from easal_jax.model.fingerprints import fingerprints_of
from easal_jax.model.folder import (
    DESCRIPTION_FILE,
    StoredModel,
    model_files,
    read_model,
    write_model,
)
from easal_jax.model.weights import Weights
from easal_jax.training.classifiers.run import train_on_records
from easal_jax.training.config import (
    as_json,
    check_config,
    classifier_config,
    default_config,
    incidental_keys,
)
from easal_jax.training.engine.preemption import stopping_at_once
from easal_jax.training.engine.workdir import TRAIN_COMMAND, Workdir
from easal_jax.training.gaze.examples import Example
from easal_jax.training.gaze.fitting import FITTED, fit_gaze
from easal_jax.training.gaze.optimizer import partition
from easal_jax.training.gaze.plan import Portion, RunPlan, make_plan
from easal_jax.training.gaze.record import describe_run, how_scored, read_record
from easal_jax.training.gaze.scoring import Maps, SplitScores, score
from easal_jax.training.gaze.start import Start
from easal_jax.training.gaze.supply import Supply
from easal_jax.training.mesh import is_first_process, together


class Trained(NamedTuple):
    """A finished run.

    Attributes:
        folder: The model's.
        scores: By split, as in `crowds_test` for a further dataset's, and by the name of the
            config's test dataset.
        losses: Each epoch's mean loss.
        validation_losses: By step, from 0, the loss on the first of `data.score_splits`.
        notes: Such as which weights of `init_from` had no place.
        sharpness: With several datasets, how much sharper each one's maps are than the model's.
    """

    folder: Path
    scores: dict[str, SplitScores]
    losses: list[float]
    validation_losses: dict[int, float]
    notes: list[str]
    sharpness: dict[str, float]


def train_saliency(
    config: ConfigDict, workdir: StrPath, *, weights: Weights = None, progress: bool = False
) -> Trained:
    """Trains a model, or resumes doing so, and writes `workdir/model`. See `easal_jax.train`."""
    check_config(config)
    run = Workdir(workdir)
    with stopping_at_once(), contextlib.ExitStack() as held:
        with together():
            plan = make_plan(config, weights)
            if is_first_process():
                if not run.holds_run:  # One that has begun keeps the model that it started from.
                    plan.unseen_by(plan.start.model)
                defaults = as_json(default_config())
                incidental = incidental_keys(config.data.train_classifier)
                held.enter_context(run.claim(as_json(config), plan.inputs, defaults, incidental))
                for note in plan.notes:
                    warn_of_data(note)
        with together():
            record = _finished_record(run)
        wanted = how_scored(plan, config)
        if {key: record.get(key) for key in wanted} != wanted:
            _Work(plan, config, run, weights, progress and is_first_process()).complete(record)
            record = _finished_record(run)
    not_scored = record.get("not_scored", {}) if is_first_process() else {}
    for split, names in not_scored.items():
        images = counted(len(names), f"{split} image")
        warn_of_data(f"Not scored, since the model was trained on {images}: {name_some(names)}.")
    scores = {name: SplitScores(**values) for name, values in record["scores"].items()}
    validation_losses = dict(record["validation_losses"])
    sharpness = {name: habits["sharpness"] for name, habits in record["habits"].items()}
    notes = record["notes"]
    return Trained(run.model, scores, record["losses"], validation_losses, notes, sharpness)


def _finished_record(run: Workdir) -> dict[str, Any]:
    """That of a run that has finished training; otherwise empty."""
    # Listed, since NFS would remember that another host's file was absent when last asked for.
    has_record = run.record in list(run.path.iterdir())
    has_model = has_record and (run.model / DESCRIPTION_FILE).is_file()
    return read_record(run) if has_model else {}


@dataclasses.dataclass
class _Work:
    """What is left to do in a workdir that this run holds. All processes go through it."""

    plan: RunPlan
    config: ConfigDict
    run: Workdir
    weights: Weights
    progress: bool

    def complete(self, record: dict[str, Any]) -> None:
        """Trains and scores. A run that has a `record` keeps its model, and is only scored."""
        plan, config = self.plan, self.config
        model = read_model(self.run.model) if record else self._stored_start()
        model = _with_fingerprints(model, plan.training)
        start = plan.start._replace(model=model)
        with together():
            outputs = self._check_outputs(model) if is_first_process() else None
        trained_params, _ = partition(start.params, config)
        cached = "trunk" not in trained_params and not model.config.readout.fuses_early
        supply = Supply(start, config, self.weights, cached, self.progress)
        held_out = plan.unseen_by(model)
        examples = {name: supply.examples(one.data, one.images) for name, one in held_out.items()}
        is_trained = bool(record)
        if not is_trained:
            training = {
                name: supply.examples(portion.data, portion.images, config.data.mirror)
                for name, portion in plan.training.items()
            }
            validation = [
                example
                for name, portion in held_out.items()
                if portion.split in config.data.score_splits[:1]
                for example in examples[name]
            ]
            model, record = fit_gaze(start, training, validation, config, self.run, self.progress)

        with together():
            if outputs is None:
                return
            maps = self._maps(start._replace(model=model), cached)
            if not is_trained:
                everything = list(itertools.chain(*training.values()))
                model = _with_neutral_bias(model, maps, everything)
                write_model(self.run.model, model)
                maps.neutral = model.neutral_bias
            with outputs:
                scores = self._score(maps, held_out, examples, outputs)
                outputs.publish(
                    **describe_run(plan, config),
                    **{field: record[field] for field in FITTED},
                    scores=scores,
                    not_scored=_left_unscored(plan.held_out, held_out),
                )

    def _stored_start(self) -> StoredModel:
        """The first model as the workdir has it, so that every process and restart agrees."""
        with together():
            if is_first_process() and not (self.run.start / DESCRIPTION_FILE).exists():
                model = _with_fingerprints(self.plan.start.model, self.plan.training)
                write_model(self.run.start, self._with_own_classifier(model))
        return read_model(self.run.start)

    def _with_own_classifier(self, model: StoredModel) -> StoredModel:
        if not (model.config.readout.sentiment and self.config.data.train_classifier):
            return model
        images = self.plan.first.images
        classifier = train_on_records(
            [record for record in images if record.objects],
            images.name,
            classifier_config(self.config),
            self.run.classifier,
            weights=self.weights,
            progress=self.progress,
        )
        return dataclasses.replace(model, classifier=classifier)

    def _check_outputs(self, model: StoredModel) -> Outputs:
        """The model is written before the long scoring, so it may be there without a record."""
        run = self.run

        def is_of_this_run(_: Path) -> bool:
            with contextlib.suppress(InputError, OSError):
                found = read_model(run.model)
                return (found.config, found.trained_on) == (model.config, model.trained_on)
            return False

        files = [run.model / name for name in model_files(model)]
        check_outputs(files, inputs=[], command=TRAIN_COMMAND, is_own=is_of_this_run)
        tables = [run.scores(name).relative_to(run.path) for name in self.plan.held_out]
        inputs = [file for portion in self.plan.training.values() for file in portion.images.files]
        return Outputs.folder(TRAIN_COMMAND, run.path, tables, inputs)

    def _maps(self, trained: Start, cached: bool) -> Maps:
        params = {"readout": trained.model.readout} if cached else trained.params
        return Maps(trained.model.config, params, self.config, trained.model.neutral_bias)

    def _score(
        self,
        maps: Maps,
        held_out: dict[str, Portion],
        examples: dict[str, list[Example]],
        outputs: Outputs,
    ) -> dict[str, Any]:
        scores = {}
        for name, (_, images, _) in held_out.items():
            means, rows = score(maps, images, examples[name], self.config.score, self.progress)
            outputs.write(self.run.scores(name), functools.partial(write_table, frames=rows))
            scores[name] = means._asdict()
        return scores


def _with_neutral_bias(model: StoredModel, maps: Maps, examples: list[Example]) -> StoredModel:
    if model.readout["centre_bias"].size == 1:
        return model
    return dataclasses.replace(model, neutral_bias=maps.neutral_bias(examples))


def _with_fingerprints(model: StoredModel, training: dict[str, Portion]) -> StoredModel:
    """A run that began under an early release has none yet."""
    files = {
        data.hashes[record.name]: Path(str(record.image))
        for data, images, _ in training.values()
        for record in images
    }
    lacking = {digest: file for digest, file in files.items() if digest not in model.fingerprints}
    return dataclasses.replace(model, fingerprints=model.fingerprints | fingerprints_of(lacking))


def _left_unscored(
    held_out: dict[str, Portion], unseen: dict[str, Portion]
) -> dict[str, list[str]]:
    """By split, the images that the model was trained on."""
    left_out = {}
    for split, (_, images, _) in held_out.items():
        scored = {record.name for record in unseen[split].images}
        if names := [record.name for record in images if record.name not in scored]:
            left_out[split] = names
    return left_out
