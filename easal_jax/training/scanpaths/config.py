"""The config that trains a scanpath network."""

import dataclasses
import math

from ml_collections import ConfigDict

from _affect_jax.errors import InputError
from easal_jax.base.defaults import DEFAULT_MODEL
from easal_jax.model.checked import check_rules
from easal_jax.model.scanpaths.network import ScanpathConfig
from easal_jax.training.config import dataset_fields


def default_scanpath_config() -> ConfigDict:
    """docs/scanpaths.md explains each key."""
    dataset = dataset_fields("osie", "data/osie")
    del dataset["proposals"]
    dataset["sigma"] = 24.0  # It matters only where fixations are detected in samples.
    return ConfigDict(
        {
            "task": "scanpaths",
            "gaze_model": DEFAULT_MODEL,
            "network": dataclasses.asdict(ScanpathConfig()),
            "data": {
                **dataset,
                "split_seed": 0,
                "fold": 0,
                "train_splits": ("train",),
                "score_splits": ("validation",),
                "density_power": 1.0,
            },
            "seed": 0,
            "epochs": 10,
            "batch_size": 128,
            "sampled_nodes": 44,
            "learning_rate": 0.01,
            "weight_decay": 0.15,
        }
    ).lock()


def check_scanpath_config(config: ConfigDict) -> ScanpathConfig:
    """Refuses values that would fail late, or give a score that means nothing."""
    if not set(default_scanpath_config()) <= set(config):
        raise InputError("config: must be default_scanpath_config(), with any changes")
    counts = ("epochs", "batch_size", "sampled_nodes")
    amounts = ("seed", "weight_decay", "data.fold")
    widths = config.network.node_widths, config.network.history_widths
    are_widths = all(type(width) is int and width > 0 for layers in widths for width in layers)
    splits_are_apart = set(config.data.score_splits).isdisjoint(config.data.train_splits)
    rules = {
        **{f"{key} must be at least 1": config[key] >= 1 for key in counts},
        **{f"{key} must be at least 0": 0 <= config[key] < math.inf for key in amounts},
        "learning_rate must be above 0": config.learning_rate > 0,
        "data.density_power must be from 0.5 to 2": 0.5 <= config.data.density_power <= 2,
        "network must list widths above 0": are_widths and all(widths),
        "data.train_splits must name a split": bool(config.data.train_splits),
        "data.score_splits must not be among data.train_splits": splits_are_apart,
    }
    check_rules(rules)
    return ScanpathConfig(*map(tuple, widths))
