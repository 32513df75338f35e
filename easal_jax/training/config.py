"""The training defaults. Each file in configs/ states only how it differs from them."""

import dataclasses

from ml_collections import ConfigDict, config_dict

from _affect_jax.errors import InputError
from easal_jax.model.config import ModelConfig


def default_config() -> ConfigDict:
    """A fresh config, in which setting an unknown key is an error."""
    return ConfigDict(
        {
            "seed": 0,
            "model": dataclasses.asdict(ModelConfig()),
            "data": {
                "dataset": "osie",
                "source": "data/osie",
                # In pixels, for scoring. Only `folder` has none of its own.
                "sigma": config_dict.placeholder(float),
                "split_seed": 0,
                "train_splits": ("train",),
                "score_splits": ("validation",),
                # Also train on mirror images, whose features take as long again to compute.
                "mirror": False,
                # The blur of the fixations that the model learns, in cells of its output grid.
                "target_sigma": 0.6,
                # How often an image's objects are withheld, since most users have none.
                "object_dropout": 0.5,
            },
            "epochs": 24,
            "batch_size": 4,
            "learning_rate": 3e-3,
            "weight_decay": 0.1,
            "feature_dropout": 0.5,
        }
    ).lock()


def check_config(config: ConfigDict) -> None:
    """Refuses values that would fail late, or give a model or a score that means nothing."""
    if not isinstance(config, ConfigDict) or not set(default_config()) <= set(config):
        raise InputError("config: must be easal_jax.default_config(), with any changes")
    trunk, readout, data = config.model.trunk, config.model.readout, config.data
    sizes = (*trunk.image_size, *trunk.widths, *readout.dilations, *readout.centre_bias_grid)
    if not all(isinstance(size, int) for size in sizes):
        raise InputError("config: the sizes in model must be whole numbers")
    rules = {
        "epochs and batch_size must be at least 1": min(config.epochs, config.batch_size) >= 1,
        "seed and weight_decay must be at least 0": min(config.seed, config.weight_decay) >= 0,
        "learning_rate must be above 0": config.learning_rate > 0,
        "feature_dropout must be from 0 to below 1": 0 <= config.feature_dropout < 1,
        "data.object_dropout must be from 0 to 1": 0 <= data.object_dropout <= 1,
        "data.target_sigma must be above 0": data.target_sigma > 0,
        "data.train_splits must name a split": bool(data.train_splits),
        "data.score_splits must not be among data.train_splits": set(data.score_splits).isdisjoint(
            data.train_splits
        ),
        "model.trunk.image_size must be two even numbers of at least 32": len(trunk.image_size) == 2
        and all(side >= 32 and side % 2 == 0 for side in trunk.image_size),
        "model.trunk.widths must be five numbers": len(trunk.widths) == 5,
        "model.readout.centre_bias_grid must be two numbers": len(readout.centre_bias_grid) == 2,
        "the sizes in model.readout must be at least 1": min(
            readout.fused_channels,
            readout.hidden_channels,
            readout.upsampling,
            *readout.dilations,
            *readout.centre_bias_grid,
        )
        >= 1,
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise InputError(f"config: {'; '.join(broken)}")
