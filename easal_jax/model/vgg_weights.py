"""Finds VGG-16's ImageNet weights, and converts them from PyTorch's layout."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
import numpy as np

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath
from easal_jax.model.config import TrunkConfig
from easal_jax.model.vgg import BLOCK_DEPTHS
from easal_jax.model.weights import read_weights

WEIGHTS_VARIABLE = "EASAL_JAX_VGG16"
_REPOSITORY = "timm/vgg16.tv_in1k"
_FILE = "model.safetensors"
# Pinned: a readout only fits the weights that it was trained on, and no run needs to ask the hub.
_REVISION = "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"


class VGGWeights(NamedTuple):
    """`VGG16`'s parameters, a digest of their values, and the file they came from."""

    params: dict[str, dict[str, np.ndarray]]
    digest: str
    path: Path


def find_weights(path: StrPath | None = None) -> Path:
    """`path`, else the file in `$EASAL_JAX_VGG16`, else the hub's, downloaded on first use."""
    if given := path or os.environ.get(WEIGHTS_VARIABLE):
        if not Path(given).is_file():
            raise InputError(f"{given}: no such weights file")
        return Path(given)
    # The hub's download calls home even for a cached file, which a firewall can make slow.
    cached = huggingface_hub.try_to_load_from_cache(_REPOSITORY, _FILE, revision=_REVISION)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(_REPOSITORY, _FILE, revision=_REVISION))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise InputError(
            f"the VGG-16 weights are not cached, and could not be downloaded into $HF_HOME "
            f"({cause}). On a machine with a network, run `easal_jax download` or "
            f"fetch https://huggingface.co/{_REPOSITORY}/resolve/{_REVISION}/{_FILE} (553 MB). "
            f"Copy the file here, then pass --weights=FILE (in Python, weights=FILE) "
            f"or set {WEIGHTS_VARIABLE}=FILE."
        ) from error


def load_vgg_weights(config: TrunkConfig, path: StrPath | None = None) -> VGGWeights:
    """Reads the `features.*` arrays of a torchvision or timm VGG-16 in a safetensors file."""
    source_by_layer, shapes = {}, dict[str, tuple[int, ...]]()
    position, channels = 0, 3
    for block, (depth, width) in enumerate(zip(BLOCK_DEPTHS, config.widths, strict=True), start=1):
        for layer in range(1, depth + 1):
            source_by_layer[f"conv{block}_{layer}"] = source = f"features.{position}"
            shapes |= {f"{source}.weight": (width, channels, 3, 3), f"{source}.bias": (width,)}
            position, channels = position + 2, width  # PyTorch numbers the ReLU too,
        position += 1  # and the pooling.

    file = find_weights(path)
    arrays = read_weights(file, shapes, prefix="features.")
    digest = hashlib.sha256()
    for array in arrays.values():
        digest.update(array.data)
    params = {
        layer: {
            "kernel": arrays[f"{source}.weight"].transpose(2, 3, 1, 0),
            "bias": arrays[f"{source}.bias"],
        }
        for layer, source in source_by_layer.items()
    }
    return VGGWeights(params, digest.hexdigest(), file)
