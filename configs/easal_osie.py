"""The shipped `easal` model."""

from ml_collections import ConfigDict

from easal_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.model.trunk.last_pool = False
    config.data.mirror = True
    # The defaults were chosen with train_splits=("train",), score_splits=("validation",).
    config.data.train_splits = ("train", "validation")
    config.data.score_splits = ("test",)
    return config
