"""Converts VGG-16's ImageNet weights from the layout of torchvision and timm."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from easal_jax.model.config import TrunkConfig
from easal_jax.model.hub import HubFile
from easal_jax.model.vgg import BLOCK_DEPTHS

HUB_FILE = HubFile(
    title="VGG-16",
    repository="timm/vgg16.tv_in1k",
    revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    megabytes=553,
    variable="EASAL_JAX_VGG16",
)
PREFIX = "features."


def shapes(config: TrunkConfig) -> dict[str, tuple[int, ...]]:
    """The arrays in the file whose names start with `PREFIX`."""
    found, channels = dict[str, tuple[int, ...]](), 3
    for _, source, width in _layers(config):
        found |= {f"{source}.weight": (width, channels, 3, 3), f"{source}.bias": (width,)}
        channels = width
    return found


def convert(config: TrunkConfig, arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """`TwoScaleVGG`'s parameters: the same VGG-16's at both scales."""
    params = {
        layer: {
            "kernel": arrays[f"{source}.weight"].transpose(2, 3, 1, 0),
            "bias": arrays[f"{source}.bias"],
        }
        for layer, source, _ in _layers(config)
    }
    return {"fine": params, "coarse": params}


def _layers(config: TrunkConfig) -> Iterator[tuple[str, str, int]]:
    """Each layer's name here and in the file, and its channels."""
    position = 0
    for block, (depth, width) in enumerate(zip(BLOCK_DEPTHS, config.widths, strict=True), start=1):
        for layer in range(1, depth + 1):
            yield f"conv{block}_{layer}", f"{PREFIX}{position}", width
            position += 2  # PyTorch numbers the ReLU too,
        position += 1  # and the pooling.
