"""Finds the model that a training run holds at some step."""

from pathlib import Path
from typing import NamedTuple

from _affect_jax.errors import InputError, name_some
from _affect_jax.storage.files import StrPath
from easal_jax.model.classifiers.folder import FOLDER_IN_WORKDIR
from easal_jax.model.folder import DESCRIPTION_FILE, StoredModel, read_model
from easal_jax.training.engine.checkpoints import Checkpoints
from easal_jax.training.engine.workdir import Workdir
from easal_jax.training.gaze.start import with_trained


class ModelAtStep(NamedTuple):
    """`folder` describes the model. `step` is None where the checkpoints were deleted."""

    model: StoredModel
    folder: Path
    step: int | None


def model_in_workdir(workdir: StrPath, step: int | None = None) -> ModelAtStep:
    """The model at a checkpoint, by default the latest. The run may still be going.

    At a finished run's last step it is the finished model, which alone has a neutral bias.
    """
    run = Workdir(workdir)
    run.refuse_scanpaths()
    if run.task != "saliency":
        raise InputError(
            f"{run.path}: trains a sentiment classifier, which predicts no gaze and needs no "
            f"export: once finished it is in {run.path / FOLDER_IN_WORKDIR}. To put it in a "
            f"model, train with --config.data.classifier={run.path}"
        )
    has_finished = (run.model / DESCRIPTION_FILE).is_file()
    steps = []
    if run.checkpoints.is_dir():
        with Checkpoints(run) as checkpoints:
            steps = checkpoints.steps
    latest = max(steps, default=None)
    if has_finished and step in (None, latest):
        return ModelAtStep(read_model(run.model), run.model, latest)
    if latest is None:
        raise InputError(f"{workdir}: has no checkpoint{'' if has_finished else ' yet'}")
    if step is None:
        step = latest
    if step not in steps:
        raise InputError(f"{workdir}: has no checkpoint at step {step}, only {name_some(steps)}")
    with Checkpoints(run) as checkpoints:
        state, _ = checkpoints.restore(step)
    return ModelAtStep(with_trained(read_model(run.start), state.params), run.start, step)
