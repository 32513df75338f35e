"""A model as it is stored: `model.json` and `readout.safetensors` in one folder."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from flax import traverse_util

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath, atomic_output, write_json
from _affect_jax.provenance import sha256
from easal_jax.model.config import ModelConfig
from easal_jax.model.readout import init_readout
from easal_jax.model.weights import read_weights

FORMAT_VERSION = 1
DESCRIPTION_FILE = "model.json"
READOUT_FILE = "readout.safetensors"
_SHIPPED = Path(__file__).parent.parent / "shipped"


@dataclasses.dataclass(frozen=True)
class StoredModel:
    """Everything about a model but its pretrained trunk's weights.

    Attributes:
        config: The network's shape.
        readout: `Readout`'s parameters.
        trunk_digest: Identifies the trunk weights that the readout fits.
        trained_on: For each dataset, the SHA-256 of each training image, by name.
    """

    config: ModelConfig
    readout: dict[str, Any]
    trunk_digest: str
    trained_on: dict[str, dict[str, str]]


def find_model(name_or_folder: StrPath) -> Path:
    """The folder of a shipped model, by its name, or the given folder."""
    shipped = sorted(path.parent.name for path in _SHIPPED.glob(f"*/{DESCRIPTION_FILE}"))
    if name_or_folder in shipped:
        return _SHIPPED / name_or_folder
    if not Path(name_or_folder, DESCRIPTION_FILE).is_file():
        raise InputError(
            f"{name_or_folder}: neither a shipped model ({', '.join(shipped)}) "
            f"nor a folder that holds a {DESCRIPTION_FILE}"
        )
    return Path(name_or_folder)


def write_model(folder: StrPath, model: StoredModel) -> None:
    """Writes the folder's two files, replacing any there."""
    flat = traverse_util.flatten_dict(model.readout, sep="/")
    # safetensors writes an array's memory as it lies, whatever its strides.
    arrays = {name: np.ascontiguousarray(array) for name, array in flat.items()}
    with atomic_output(Path(folder, READOUT_FILE)) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays))
        description = {
            "format_version": FORMAT_VERSION,
            "config": dataclasses.asdict(model.config),
            "readout_sha256": sha256(temporary),
            "trunk_digest": model.trunk_digest,
            "trained_on": model.trained_on,
        }
        write_json(Path(folder, DESCRIPTION_FILE), description)


def read_model(folder: StrPath) -> StoredModel:
    """Reads a folder, and checks that its two files belong together."""
    path, weights = Path(folder, DESCRIPTION_FILE), Path(folder, READOUT_FILE)
    try:
        description = json.loads(path.read_bytes())
        if (version := description["format_version"]) != FORMAT_VERSION:
            raise ValueError(f"its format is {version}, and this release reads {FORMAT_VERSION}")
        config = ModelConfig.from_dict(description["config"])
        expected = jax.eval_shape(lambda: init_readout(config, jax.random.key(0)))
        digests = description["readout_sha256"], description["trunk_digest"]
        trained_on = {name: dict(images) for name, images in description["trained_on"].items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: cannot be read as a model's description: {cause}") from error

    if not weights.is_file() or sha256(weights) != digests[0]:
        raise InputError(f"{weights}: missing, damaged, or not the file that {path.name} describes")
    flat = traverse_util.flatten_dict(expected, sep="/")
    arrays = read_weights(weights, {name: leaf.shape for name, leaf in flat.items()})
    return StoredModel(
        config, traverse_util.unflatten_dict(arrays, sep="/"), digests[1], trained_on
    )
