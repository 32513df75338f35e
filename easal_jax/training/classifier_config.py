"""The defaults for training a sentiment classifier."""

import dataclasses
import math

from ml_collections import ConfigDict

from _affect_jax.errors import InputError
from easal_jax.base.sentiments import SENTIMENTS
from easal_jax.model.checked import check_rules
from easal_jax.model.classifiers.affect.heads import RATINGS, SCALE
from easal_jax.model.classifiers.affect.siglip import SigLIPConfig
from easal_jax.model.classifiers.classifier import KINDS
from easal_jax.model.classifiers.googlenet import GoogLeNetConfig
from easal_jax.model.trunks import TrunkConfig, default_trunk_fields, trunk_from_dict


def default_config() -> ConfigDict:
    """A fresh config, in which setting an unknown key is an error. It names no source yet."""
    return ConfigDict(
        {
            "task": "sentiment",
            "seed": 0,
            "kind": "head",
            # The groups are cut into this many parts for scoring; 0 for no score. Heads are
            # scored on each in turn, then trained on all. GoogLeNet never trains on the first.
            "folds": 5,
            "data": {
                # The labelled objects of an eye-tracking dataset; of all of it, or of one split.
                "objects": {"dataset": "emod", "source": "", "split": "", "seed": 0, "fold": 0},
                "table": _table("table"),
                "second_table": _table("second_table"),
                # The pickle, the folder of COCO itself, and the most objects of one sentiment.
                "coco_attributes": {"file": "", "coco": "", "most": 10_000},
            },
            "affect": {
                "siglip": SigLIPConfig().fields(),
                # The lowest and highest rating, in the tables and in what the model gives.
                "scale": SCALE,
                # Small, partial copies of each picture, which the head for objects also learns.
                "fragments": 1,
                "ordinary_is_neutral": True,
                # The phrases' vectors for another tower; "" for those that fit the usual one.
                "phrases": "",
            },
            "head": {
                "trunk": default_trunk_fields(),
                # Random boxes that stand beside each photograph that is labelled as a whole.
                "parts": 8,
            },
            "googlenet": {
                **dataclasses.asdict(GoogLeNetConfig()),
                # torchvision's .pth or a safetensors file to start from; "" for random weights.
                "weights": "",
                "steps": 10_000,
                "batch_size": 32,
                "learning_rate": 1e-4,
                "weight_decay": 0.05,
                "checkpoint_every": 500,
            },
        }
    ).lock()


def _table(name: str) -> dict[str, object]:
    """`images` is by default the table's own folder, and `columns` gives the table's own names.

    `words` adds (word, sentiment, arousal) to the words that a result of `bt_jax fit` may have.
    """
    columns = {column: column for column in ("image", "sentiment", "group", *RATINGS)}
    return {"file": "", "images": "", "name": name, "columns": columns, "words": ()}


def trunk_config(config: ConfigDict) -> TrunkConfig:
    """The trunk whose features the head reads."""
    return trunk_from_dict(config.head.trunk.to_dict())


def siglip_config(config: ConfigDict) -> SigLIPConfig:
    """The affect model's tower."""
    return SigLIPConfig.from_dict(config.affect.siglip.to_dict())


def googlenet_config(config: ConfigDict) -> GoogLeNetConfig:
    """GoogLeNet's shape."""
    try:
        return GoogLeNetConfig(config.googlenet.crop_size, config.googlenet.blocks)
    except ValueError as error:
        raise InputError(f"config: {error}") from error


def check_config(config: ConfigDict) -> None:
    """Refuses values that would fail late."""
    if not isinstance(config, ConfigDict) or not set(default_config()) <= set(config):
        raise InputError("config: must be easal_jax.sentiment.default_config(), with any changes")
    trunk_config(config)
    googlenet_config(config)
    siglip_config(config)
    words = *config.data.table.words, *config.data.second_table.words
    network, attributes = config.googlenet, config.data.coco_attributes
    rules = {
        f"kind must be one of {tuple(KINDS)}": config.kind in KINDS,
        "folds must be 0, or at least 2": config.folds == 0 or config.folds >= 2,
        "seed, head.parts and googlenet.weight_decay must be at least 0": (
            min(config.seed, config.head.parts, network.weight_decay) >= 0
        ),
        "affect.fragments must be at least 0": config.affect.fragments >= 0,
        "affect.scale must be the lowest and the highest rating": _is_scale(config.affect.scale),
        "a table's words must list (word, sentiment, arousal from 1 to 7)": all(
            map(_is_meaning, words)
        ),
        "googlenet's steps, checkpoint_every and learning_rate must be above 0": (
            min(network.steps, network.checkpoint_every, network.learning_rate) > 0
        ),
        "googlenet.batch_size must be at least 2": network.batch_size >= 2,
        "data.coco_attributes needs both file and coco": (
            bool(attributes.file) == bool(attributes.coco)
        ),
        "data.coco_attributes.most must be at least 1": attributes.most >= 1,
    }
    check_rules(rules)


def _is_scale(scale: object) -> bool:
    match scale:
        case (int() | float() as low, int() | float() as high):
            return -math.inf < low < high < math.inf
    return False


def _is_meaning(entry: object) -> bool:
    match entry:
        case (str(), str() as sentiment, int() | float() as arousal):
            return sentiment in SENTIMENTS and SCALE[0] <= arousal <= SCALE[1]
    return False
