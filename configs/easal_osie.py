"""The shipped `easal` model."""

from ml_collections import ConfigDict

from easal_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.model.trunk.last_pool = False
    return config
