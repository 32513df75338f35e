"""Converts DINOv2's weights from the layout of Hugging Face's transformers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from easal_jax.model.config import PATCH, TrunkConfig
from easal_jax.model.dinov2 import MLP_RATIO, POSITIONS
from easal_jax.model.hub import HubFile

HUB_FILE = HubFile(
    title="DINOv2",
    repository="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    megabytes=88,
    variable="EASAL_JAX_DINOV2",
)
PREFIX = ""
_PATCHES = "embeddings.patch_embeddings.projection"
# Each dense layer's name there, and its outputs and inputs in multiples of the width.
_DENSE = {
    **{name: (f"attention.attention.{name}", 1, 1) for name in ("query", "key", "value")},
    "projection": ("attention.output.dense", 1, 1),
    "expand": ("mlp.fc1", MLP_RATIO, 1),
    "contract": ("mlp.fc2", 1, MLP_RATIO),
}


def shapes(config: TrunkConfig) -> dict[str, tuple[int, ...]]:
    """The arrays in the file."""
    width = config.width
    found = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.mask_token": (1, width),
        "embeddings.position_embeddings": (1, 1 + POSITIONS**2, width),
        f"{_PATCHES}.weight": (width, 3, PATCH, PATCH),
    }
    vectors = [f"{_PATCHES}.bias", "layernorm.weight", "layernorm.bias"]
    for block in (f"encoder.layer.{index}" for index in range(config.depth)):
        for source, outputs, inputs in _DENSE.values():
            found[f"{block}.{source}.weight"] = outputs * width, inputs * width
            found[f"{block}.{source}.bias"] = (outputs * width,)
        for half in (1, 2):
            vectors += [f"{block}.norm{half}.weight", f"{block}.norm{half}.bias"]
            vectors.append(f"{block}.layer_scale{half}.lambda1")
    return found | dict.fromkeys(vectors, (width,))


def convert(config: TrunkConfig, arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """`DINOv2`'s parameters."""

    def norm(source: str) -> dict[str, np.ndarray]:
        return {"scale": arrays[f"{source}.weight"], "bias": arrays[f"{source}.bias"]}

    def block(source: str) -> dict[str, Any]:
        params: dict[str, Any] = {
            name: {
                "kernel": arrays[f"{source}.{layer}.weight"].T,
                "bias": arrays[f"{source}.{layer}.bias"],
            }
            for name, (layer, _, _) in _DENSE.items()
        }
        for half in (1, 2):
            params[f"norm{half}"] = norm(f"{source}.norm{half}")
            params[f"scale{half}"] = arrays[f"{source}.layer_scale{half}.lambda1"]
        return params

    positions = arrays["embeddings.position_embeddings"][0]
    kernel = arrays[f"{_PATCHES}.weight"].transpose(2, 3, 1, 0).reshape(-1, config.width)
    used = max(config.layers)
    return {
        "patches": {"kernel": kernel, "bias": arrays[f"{_PATCHES}.bias"]},
        "class_token": arrays["embeddings.cls_token"][0, 0] + positions[0],
        "positions": positions[1:].reshape(POSITIONS, POSITIONS, -1),
        "norm": norm("layernorm"),
        **{f"block{index + 1}": block(f"encoder.layer.{index}") for index in range(used)},
    }
