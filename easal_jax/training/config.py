"""The training defaults. Each file in configs/ states only how it differs from them."""

import dataclasses
import json
import math
import re
from typing import Any, get_args

from ml_collections import ConfigDict, config_dict

from _affect_jax.errors import InputError
from easal_jax.analysis.metrics.registry import METRICS
from easal_jax.base.defaults import DEFAULT_THRESHOLD
from easal_jax.datasets.cleaning import MAX_OUTSIDE
from easal_jax.datasets.study import Study
from easal_jax.model.checked import check_rules
from easal_jax.model.config import ModelConfig, default_model_fields
from easal_jax.model.method import Method
from easal_jax.training import classifier_config as sentiment

LOSSES = ("likelihood", "kl")
OPTIMIZERS = ("adamw", "sgd")
# These change where files lie, how the work is divided or what is reported, but not the weights.
# What the files hold is compared instead.
_INCIDENTAL = {
    *("init_from", "data.source", "data.proposals", "data.classifier"),
    *("data.data_dir", "data.workers", "accumulate", "rematerialise", "method"),
    *("log_every", "validate_every", "checkpoint_every", "keep_checkpoints"),
    *("data.max_without_proposals", "data.score_splits", "score", "test"),
    *("more_data.*.source", "more_data.*.proposals"),
}


def default_config() -> ConfigDict:
    """A fresh config, in which setting an unknown key is an error. See docs/train-config.md."""
    return ConfigDict(
        {
            "task": "saliency",
            "seed": 0,
            "model": default_model_fields(),
            "pretrained": True,
            "init_from": "",
            "afresh": (),
            "objects_change_map": True,
            "data": {
                **dataset_fields("osie", "data/osie"),
                "split_seed": 0,
                "fold": 0,
                "train_splits": ("train",),
                "max_train_images": 0,
                "score_splits": ("validation",),
                "mirror": False,
                "target_sigma": 0.6,
                "proposal_threshold": DEFAULT_THRESHOLD,
                "max_without_proposals": 0.1,
                "classifier": "",
                "train_classifier": False,
                "object_dropout": 0.5,
                "data_dir": "",
                "workers": 0,
            },
            "more_data": {},
            "classifier": _classifier(),
            "test": dataset_fields("", ""),
            "score": {"metrics": METRICS, "as_density": True},
            "loss": "likelihood",
            "epochs": 24,
            "batch_size": 4,
            "optimizer": "adamw",
            "learning_rate": 3e-3,
            "weight_decay": 0.1,
            "clip_norm": 0.0,
            "sgd": {"momentum": 0.9, "decay_every": 8000, "decay_factor": 0.1},
            "feature_dropout": 0.5,
            "frozen": ("trunk",),
            "unfrozen": (),
            "rate_multipliers": (),
            "gate_delay": 0.25,
            "accumulate": 0,
            "rematerialise": False,
            "method": "",
            "log_every": 20,
            "validate_every": 1000,
            "checkpoint_every": 1000,
            "keep_checkpoints": 2,
        }
    ).lock()


def add_dataset(config: ConfigDict, name: str, **options: Any) -> None:
    """Has a run also train on another dataset, which gets a centre bias and sharpness of its own.

    Args:
        config: From `default_config`. The dataset becomes `config.more_data.NAME`.
        name: What its scores are called, in small letters, digits and underscores.
        **options: Values for the keys that `config.test` has too. `dataset` is `folder` unless
            it is given.

    Example:
        >>> add_dataset(config, "crowds", source="data/crowd", sigma=26.0)
    """
    if not re.fullmatch("[a-z][a-z0-9_]*", name):
        raise InputError(f"config: the name {name!r} is not small letters, digits and underscores")
    if name in config.more_data:
        raise InputError(f"config: more_data already has {name!r}")
    section = ConfigDict(dataset_fields("folder", "")).lock()
    section.update(options)
    with config.more_data.unlocked():
        config.more_data[name] = section


def dataset_sections(config: ConfigDict) -> dict[str, ConfigDict]:
    """The datasets that a run trains on, by name: `data`, and then `more_data` alphabetically."""
    return {config.data.dataset: config.data, **dict(config.more_data.items())}


def scored_name(config: ConfigDict, dataset: str, split: str) -> str:
    """What the scores on a split of one of `dataset_sections` are called."""
    return f"{dataset}_{split}" if dataset in config.more_data else split


def dataset_fields(name: str, source: str) -> dict[str, Any]:
    """The arguments of `load_dataset`, in forms that a flag can give, and a proposals file."""
    unset = {"columns": (), "screen": (), "placement": "", "rectangle": ()}
    return {
        "dataset": name,
        "source": source,
        "sigma": config_dict.placeholder(float),
        "category": "",
        "drop_first": False,
        "window": (),
        "max_outside": MAX_OUTSIDE,
        "study": dataclasses.asdict(Study()) | unset,
        "proposals": "",
    }


def _classifier() -> dict[str, Any]:
    """A sentiment classifier's config, less what the run that trains it decides."""
    fields: dict[str, Any] = sentiment.default_config().to_dict()
    del fields["task"], fields["folds"], fields["data"]["objects"], fields["head"]["trunk"]
    return fields


def as_json(config: ConfigDict) -> dict[str, Any]:
    """The config as a workdir stores it."""
    return dict(json.loads(config.to_json()))


def incidental_keys(trains_classifier: bool) -> set[str]:
    """Patterns of the keys and sections that may change without making a run another run."""
    return _INCIDENTAL if trains_classifier else _INCIDENTAL | {"classifier"}


def classifier_config(config: ConfigDict) -> ConfigDict:
    """The whole config of the classifier that a run trains. A head reads the model's trunk."""
    whole = sentiment.default_config()
    whole.update(config.classifier)
    whole.head.trunk.update(config.model.trunk)
    sentiment.check_config(whole)
    return whole


def check_config(config: ConfigDict) -> ModelConfig:
    """Refuses values that would fail late, or give a model or a score that means nothing."""
    if not isinstance(config, ConfigDict) or not set(default_config()) <= set(config):
        raise InputError("config: must be easal_jax.default_config(), with any changes")
    rules = _rules_of_learning(config) | _rules_of_data(config) | _rules_of_more_data(config)
    check_rules(rules)
    return ModelConfig.from_dict(config.model.to_dict())


def _rules_of_learning(config: ConfigDict) -> dict[str, bool]:
    """Each rule, and whether it holds."""
    counts = ("epochs", "batch_size", "keep_checkpoints", "sgd.decay_every")
    intervals = ("log_every", "validate_every", "checkpoint_every")
    amounts = ("seed", "weight_decay", "clip_norm", "accumulate")
    shares = ("sgd.momentum", "feature_dropout", "gate_delay")
    methods = get_args(Method)
    patterns = (*config.frozen, *config.unfrozen, *config.afresh)
    are_patterns = all(isinstance(pattern, str) for pattern in patterns)
    are_multipliers = all(map(_is_multiplier, config.rate_multipliers))
    return {
        **{f"{key} must be at least 1": config[key] >= 1 for key in (*counts, *intervals)},
        **{f"{key} must be at least 0": config[key] >= 0 for key in amounts},
        **{f"{key} must be from 0 to below 1": 0 <= config[key] < 1 for key in shares},
        "task must be saliency, sentiment or scanpaths": config.task == "saliency",
        f"loss must be one of {LOSSES}": config.loss in LOSSES,
        f"optimizer must be one of {OPTIMIZERS}": config.optimizer in OPTIMIZERS,
        f"method must be empty or one of {methods}": config.method in ("", *methods),
        "learning_rate must be above 0": config.learning_rate > 0,
        "accumulate must be at most batch_size": config.accumulate <= max(config.batch_size, 1),
        "sgd.decay_factor must be above 0 and at most 1": 0 < config.sgd.decay_factor <= 1,
        "frozen, unfrozen and afresh must list patterns": are_patterns,
        "afresh needs init_from": bool(config.init_from or not config.afresh),
        "rate_multipliers must list (pattern, factor above 0) pairs": are_multipliers,
    }


def _rules_of_data(config: ConfigDict) -> dict[str, bool]:
    data = config.data
    amounts = ("data.fold", "data.workers", "data.max_train_images")
    shares = ("data.object_dropout", "data.max_without_proposals")
    splits_are_apart = set(data.score_splits).isdisjoint(data.train_splits)
    has_two_classifiers = data.classifier and data.train_classifier
    test_is_whole = bool(config.test.dataset) == bool(config.test.source)
    metrics = set(config.score.metrics)
    return {
        **{f"{key} must be at least 0": config[key] >= 0 for key in amounts},
        **{f"{key} must be from 0 to 1": 0 <= config[key] <= 1 for key in shares},
        "data.target_sigma must be above 0": data.target_sigma > 0,
        "data.train_splits must name a split": bool(data.train_splits),
        "data.score_splits must not be among data.train_splits": splits_are_apart,
        "data.classifier needs data.train_classifier=False": not has_two_classifiers,
        "test.dataset and test.source go together": test_is_whole,
        f"score.metrics must be some of {METRICS}": bool(metrics) and metrics <= set(METRICS),
    }


def _rules_of_more_data(config: ConfigDict) -> dict[str, bool]:
    trains_classifier = config.more_data and config.data.train_classifier
    rules = {"with more_data, train the classifier apart": not trains_classifier}
    for name, section in config.more_data.items():
        is_whole = isinstance(section, ConfigDict) and set(section) == set(config.test)
        rules |= {
            f"more_data.{name} must come from easal_jax.add_dataset": is_whole,
            f"more_data.{name} needs a source": not is_whole or bool(section.source),
            f"more_data.{name} needs another name than data.dataset": name != config.data.dataset,
        }
    return rules


def _is_multiplier(entry: object) -> bool:
    match entry:
        case (str(), int() | float() as factor):
            return 0 < factor < math.inf
    return False
