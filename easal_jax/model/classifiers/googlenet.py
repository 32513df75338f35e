"""GoogLeNet (Szegedy et al., 2015), in the form that torchvision's ImageNet weights fit.

That form has batch normalisation, and 3x3 kernels where the original has 5x5.
"""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from easal_jax.base.sentiments import SENTIMENTS
from easal_jax.model.method import in_full_float32

# Each block's channels: the 1x1 branch; two branches' reductions and outputs; the pooled branch.
BLOCKS = {
    "inception3a": (64, 96, 128, 16, 32, 32),
    "inception3b": (128, 128, 192, 32, 96, 64),
    "inception4a": (192, 96, 208, 16, 48, 64),
    "inception4b": (160, 112, 224, 24, 64, 64),
    "inception4c": (128, 128, 256, 24, 64, 64),
    "inception4d": (112, 144, 288, 32, 64, 64),
    "inception4e": (256, 160, 320, 32, 128, 128),
    "inception5a": (256, 160, 320, 32, 128, 128),
    "inception5b": (384, 192, 384, 48, 128, 128),
}
_POOL_BEFORE = {"inception3a": 3, "inception4a": 3, "inception5a": 2}
_DROPOUT = 0.2


class Layer(NamedTuple):
    """A convolution and its normalisation, under torchvision's name."""

    name: str
    size: int
    inputs: int
    outputs: int


@dataclasses.dataclass(frozen=True)
class GoogLeNetConfig:
    """The network's shape.

    Attributes:
        crop_size: The side of the square that an object is resized to.
        blocks: How many of the nine inception blocks are kept. Fewer are faster.
    """

    crop_size: int = 224
    blocks: int = len(BLOCKS)

    def __post_init__(self) -> None:
        if self.crop_size not in range(32, 1025) or self.blocks not in range(1, len(BLOCKS) + 1):
            raise ValueError("GoogLeNet's crop_size must be from 32 to 1024, and blocks 1 to 9")

    @property
    def channels(self) -> int:
        """The number of maps after the last block."""
        return _joined(list(BLOCKS)[self.blocks - 1])

    def layers(self) -> Iterator[Layer]:
        """Every convolution."""
        yield from (Layer("conv1", 7, 3, 64), Layer("conv2", 1, 64, 64), Layer("conv3", 3, 64, 192))
        inputs = 192
        for block in list(BLOCKS)[: self.blocks]:
            single, narrow, wide, second_narrow, second_wide, pooled = BLOCKS[block]
            yield Layer(f"{block}.branch1", 1, inputs, single)
            yield Layer(f"{block}.branch2.0", 1, inputs, narrow)
            yield Layer(f"{block}.branch2.1", 3, narrow, wide)
            yield Layer(f"{block}.branch3.0", 1, inputs, second_narrow)
            yield Layer(f"{block}.branch3.1", 3, second_narrow, second_wide)
            yield Layer(f"{block}.branch4.1", 1, inputs, pooled)
            inputs = _joined(block)


class GoogLeNet(nn.Module):
    """Crops [batch, side, side, 3], from 0 to 255, to logits [batch, 3] and named intermediates."""

    config: GoogLeNetConfig = GoogLeNetConfig()

    @nn.compact
    @in_full_float32
    def __call__(self, crops: Array, training: bool = False) -> tuple[Array, dict[str, Array]]:
        layers = {layer.name: layer for layer in self.config.layers()}

        def unit(name: str, maps: Array, stride: int = 1) -> Array:
            _, size, _, outputs = layers[name]
            conv = nn.Conv(
                outputs, (size, size), stride, size // 2, use_bias=False, name=f"{name}.conv"
            )
            norm = nn.BatchNorm(not training, momentum=0.9, epsilon=1e-3, name=f"{name}.bn")
            return nn.relu(norm(conv(maps)))

        # What ImageNet's normalisation and torchvision's `transform_input` come to together.
        maps = crops.astype(jnp.float32) / 127.5 - 1
        maps = unit("conv3", unit("conv2", _halve(unit("conv1", maps, stride=2), 3)))
        named = {"conv3": maps}
        for block in list(BLOCKS)[: self.config.blocks]:
            if block in _POOL_BEFORE:
                maps = _halve(maps, _POOL_BEFORE[block])
            branches = [
                unit(f"{block}.branch1", maps),
                unit(f"{block}.branch2.1", unit(f"{block}.branch2.0", maps)),
                unit(f"{block}.branch3.1", unit(f"{block}.branch3.0", maps)),
                unit(f"{block}.branch4.1", nn.max_pool(maps, (3, 3), padding="SAME")),
            ]
            maps = named[block] = jnp.concatenate(branches, axis=-1)
        pooled = nn.Dropout(_DROPOUT, deterministic=not training)(maps.mean(axis=(1, 2)))
        return nn.Dense(len(SENTIMENTS), name="fc")(pooled), named


def _joined(block: str) -> int:
    single, _, wide, _, second_wide, pooled = BLOCKS[block]
    return single + wide + second_wide + pooled


def _halve(maps: Array, window: int) -> Array:
    """Max pooling that rounds sizes up, as Caffe's does."""
    padding = [(0, (side - window) % 2) for side in maps.shape[1:3]]
    return nn.max_pool(maps, (window, window), (2, 2), padding)
