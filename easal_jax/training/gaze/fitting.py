"""Trains a gaze model on its examples, with checkpoints and curves in the workdir."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import jax
from ml_collections import ConfigDict

from easal_jax.model.folder import StoredModel
from easal_jax.model.method import fastest_method
from easal_jax.training.engine.checkpoints import Checkpoints
from easal_jax.training.engine.loop import run_course
from easal_jax.training.engine.workdir import Workdir
from easal_jax.training.gaze.course import gaze_course
from easal_jax.training.gaze.curves import Curves
from easal_jax.training.gaze.examples import Example
from easal_jax.training.gaze.habits import HABITS, describe_habits, fresh_habits
from easal_jax.training.gaze.monitor import GazeMonitor
from easal_jax.training.gaze.optimizer import partition
from easal_jax.training.gaze.pipeline import Batches
from easal_jax.training.gaze.start import Start, with_trained
from easal_jax.training.gaze.step import Trainer
from easal_jax.training.mesh import BatchLayout, is_first_process

FITTED = ("losses", "validation_losses", "habits")
_ADVICE = "try a lower learning_rate, or clip_norm, in a new workdir"


def fit_gaze(
    start: Start,
    training: Mapping[str, list[Example]],
    held_out: list[Example],
    config: ConfigDict,
    run: Workdir,
    progress: bool,
) -> tuple[StoredModel, dict[str, Any]]:
    """Goes on from the latest checkpoint, if there is one.

    Args:
        start: The model before training.
        training: The examples, by their dataset's name.
        held_out: Those for the validation curve, if any.
        config: The run's.
        run: Its workdir.
        progress: Whether to show a progress bar.

    Returns:
        The model, and the `FITTED` fields of the run's record.
    """
    shape = start.model.config
    trained, frozen = partition(start.params, config)
    if len(training) > 1:
        trained[HABITS] = fresh_habits(len(training), shape.readout)
    examples = [
        example._replace(dataset=place)
        for place, its_examples in enumerate(training.values())
        for example in its_examples
    ]
    cached = bool(examples[0].features)
    if cached:
        del frozen["trunk"]
    layout = BatchLayout(config.batch_size, micro_batches(config, cached))
    frozen = layout.replicate(frozen)
    batches = Batches(examples, shape.trunk, config, layout, training=True)
    validation = None
    if held_out:
        validation = Batches(held_out, shape.trunk, config, layout, training=False)
    trainer = Trainer(shape, config, config.epochs * batches.steps_per_epoch, layout)
    course = gaze_course(trainer, batches, trainer.first_state(trained), frozen, _ADVICE)

    with Checkpoints(run, config.keep_checkpoints, config.checkpoint_every) as checkpoints:
        resumed_at = max(checkpoints.steps, default=0)
        curves = Curves(run.curves if is_first_process() else None, resumed_at)
        monitor = GazeMonitor(
            config,
            batches.steps_per_epoch,
            curves,
            validation,
            measure=lambda params, batch: trainer.validate(params, frozen, batch),
        )
        with contextlib.closing(curves):
            trained = run_course(course, monitor, checkpoints, progress=progress)
    habits = describe_habits(trained[HABITS], list(training)) if HABITS in trained else {}
    fitted = monitor.so_far.losses, monitor.so_far.validation, habits
    return with_trained(start.model, trained), dict(zip(FITTED, fitted, strict=True))


def micro_batches(config: ConfigDict, cached: bool) -> int:
    """A tiled trunk is fastest with one image at a time, but a loop slows XLA's convolutions."""
    runs_tiled_trunk = not cached and (config.method or fastest_method()) == "tiled"
    if config.accumulate or not runs_tiled_trunk:
        return int(config.accumulate)
    return math.ceil(config.batch_size / jax.device_count())
