"""Trains whichever kind of model a config describes."""

from typing import Any

from ml_collections import ConfigDict

from _affect_jax.storage.files import StrPath
from easal_jax.model.weights import Weights
from easal_jax.training.mesh import compiling_in_step


def is_scanpaths(config: ConfigDict) -> bool:
    """Whether it is a scanpath network's config."""
    return isinstance(config, ConfigDict) and config.get("task") == "scanpaths"


def is_sentiment(config: ConfigDict) -> bool:
    """Whether it is a sentiment classifier's config."""
    return isinstance(config, ConfigDict) and config.get("task") == "sentiment"


@compiling_in_step()
def train(
    config: ConfigDict, workdir: StrPath, *, weights: Weights = None, progress: bool = False
) -> Any:
    """Trains a model, or resumes doing so. A finished run is only read.

    Args:
        config: `default_config()` with any changes, or the config of a sentiment classifier or
            of a scanpath network.
        workdir: A new folder, or that of an earlier run of the same config.
        weights: As for `easal_jax.load`.
        progress: Whether to show progress bars.

    Returns:
        A `run.Trained`, whose `folder` holds the model; or what `train_sentiment` or
        `train_scanpaths` returns.
    """
    if is_sentiment(config):
        from easal_jax.training.classifiers.run import train_sentiment

        return train_sentiment(config, workdir, weights=weights, progress=progress)
    if is_scanpaths(config):
        from easal_jax.training.scanpaths.run import train_scanpaths

        return train_scanpaths(config, workdir, weights=weights, progress=progress)
    from easal_jax.training.gaze.run import train_saliency

    return train_saliency(config, workdir, weights=weights, progress=progress)
