"""Either trunk behind one interface: images in, feature maps out."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
from flax import traverse_util

from _affect_jax.files import StrPath
from easal_jax.model import dinov2_weights, vgg, vgg_weights
from easal_jax.model.config import TrunkConfig
from easal_jax.model.dinov2 import DINOv2
from easal_jax.model.hub import find_weights
from easal_jax.model.method import Method
from easal_jax.model.weights import read_weights

Params = dict[str, Any]
WEIGHTS = {"vgg16": vgg_weights, "dinov2": dinov2_weights}


class Pretrained(NamedTuple):
    """A trunk's parameters, a digest of their values, and the file they came from."""

    params: Params
    digest: str
    path: Path


def make_trunk(
    config: TrunkConfig, method: Method, rematerialise: bool = False, **module: Any
) -> nn.Module:
    """Images [batch, *input_size, 3], from 0 to 255, to float32 [batch, *grid, channels]."""
    trunk = DINOv2 if config.name == "dinov2" else vgg.TwoScaleVGG
    return trunk(config, method, rematerialise, **module)


def load_pretrained(config: TrunkConfig, path: StrPath | None = None) -> Pretrained:
    """Reads the safetensors file at `path`, or else the trunk's usual one."""
    layout = WEIGHTS[config.name]
    file = find_weights(layout.HUB_FILE, path)
    arrays = read_weights(file, layout.shapes(config), prefix=layout.PREFIX)
    digest = hashlib.sha256()
    for array in arrays.values():
        digest.update(array.data)
    return Pretrained(layout.convert(config, arrays), digest.hexdigest(), file)


def overlay(params: Params, changed: Params) -> Params:
    """`params`, with the leaves of `changed` in place of its own."""
    if not changed:  # Keeps subtrees shared.
        return params
    flat = traverse_util.flatten_dict(params) | traverse_util.flatten_dict(changed)
    return dict(traverse_util.unflatten_dict(flat))


def frozen_variables(config: TrunkConfig, params: Params, method: Method) -> Params:
    """The trunk's variables on the device, in the form that is fastest for inference."""
    if config.name == "vgg16":
        return vgg.frozen_variables(params, method)
    return {"params": jax.device_put(params)}
