"""The training configs of features.py, for the generated study in the working directory."""

from ml_collections import ConfigDict

import easal_jax
from easal_jax.base.defaults import DEFAULT_MODEL
from easal_jax.model.folder import find_model, read_model
from easal_jax.sentiment.config import default_config


def get_config(name: str) -> ConfigDict:
    """`gaze` trains a readout on the default model's trunk, and `affect` a head on SigLIP."""
    if name == "affect":
        config = default_config()
        config.kind = "affect"
        config.data.table.update(file="labels.csv", images="images")
        return config
    trunk = read_model(find_model(DEFAULT_MODEL)).config.trunk
    config = easal_jax.default_config()
    config.model.trunk.update(name=trunk.name, image_size=trunk.image_size, layers=trunk.layers)
    config.model.readout.update(sentiment=False, square_root=False)
    config.data.update(dataset="folder", source=".", sigma=24.0)
    config.score.metrics = ("nss", "ig", "cc")
    config.update(epochs=5, batch_size=4)
    return config
