"""DINOv2 (Oquab et al. 2023), a vision transformer, with weights in the layout of transformers."""

import dataclasses
from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from easal_jax.model.hub import HubFile
from easal_jax.model.method import Method
from easal_jax.model.trunks import transformer
from easal_jax.model.trunks.base import TrunkConfig
from easal_jax.model.trunks.pixels import normalise
from easal_jax.model.weights import Params, Shapes

PATCH = 14
POSITIONS = 37
_MLP_RATIO = 4
_PATCHES = "embeddings.patch_embeddings.projection"
_LAYOUT = transformer.BlockLayout(
    query="attention.attention.query",
    key="attention.attention.key",
    value="attention.attention.value",
    projection="attention.output.dense",
    expand="mlp.fc1",
    contract="mlp.fc2",
    norm1="norm1",
    norm2="norm2",
    scale1="layer_scale1.lambda1",
    scale2="layer_scale2.lambda1",
)


@dataclasses.dataclass(frozen=True)
class DINOv2Config(TrunkConfig):
    """DINOv2's shape.

    Attributes:
        width: The channels of a token.
        heads: The attention heads.
        depth: The blocks in its weights file.
        layers: The blocks, from 1, whose outputs are the features.
    """

    hub_file: ClassVar[HubFile] = HubFile(
        title="DINOv2",
        repository="facebook/dinov2-small",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        megabytes=88,
        variable="EASAL_JAX_DINOV2",
    )

    name: str = dataclasses.field(default="dinov2", init=False)
    width: int = 384
    heads: int = 6
    depth: int = 12
    layers: tuple[int, ...] = (6, 9, 12)

    @property
    def channels(self) -> int:
        return self.width * len(self.layers)

    @property
    def stride(self) -> int:
        return PATCH

    @property
    def deepest_channels(self) -> slice:
        start = self.width * self.layers.index(max(self.layers))
        return slice(start, start + self.width)

    @property
    def block(self) -> transformer.BlockShape:
        hidden = _MLP_RATIO * self.width
        return transformer.BlockShape(self.width, self.heads, hidden, layer_scale=True)

    def counts(self) -> tuple[int, ...]:
        return self.width, self.heads, self.depth, *self.layers

    def rules(self) -> dict[str, bool]:
        layers_exist = bool(self.layers) and max(self.layers) <= self.depth
        return super().rules() | {
            "heads must divide width": self.heads > 0 and self.width % self.heads == 0,
            "layers must name blocks up to depth": layers_exist,
        }

    def module(self, method: Method, rematerialise: bool = False, **options: Any) -> nn.Module:
        return DINOv2(self, method, rematerialise, **options)

    def weight_shapes(self) -> Shapes:
        # Stored models know their weights by a digest of the arrays in this order.
        shapes: Shapes = {
            "embeddings.cls_token": (1, 1, self.width),
            "embeddings.mask_token": (1, self.width),
            "embeddings.position_embeddings": (1, 1 + POSITIONS**2, self.width),
            f"{_PATCHES}.weight": (self.width, 3, PATCH, PATCH),
        }
        names = [f"{_PATCHES}.bias", "layernorm.weight", "layernorm.bias"]
        vectors: Shapes = dict.fromkeys(names, (self.width,))
        for index in range(self.depth):
            shapes |= _LAYOUT.dense_shapes(f"encoder.layer.{index}", self.block)
            vectors |= _LAYOUT.vector_shapes(f"encoder.layer.{index}", self.block)
        return shapes | vectors

    def convert_weights(self, arrays: transformer.Arrays) -> Params:
        positions = arrays["embeddings.position_embeddings"][0]
        params: Params = {
            "patches": transformer.patch_params(arrays, _PATCHES),
            "class_token": arrays["embeddings.cls_token"][0, 0] + positions[0],
            "positions": positions[1:].reshape(POSITIONS, POSITIONS, -1),
            "norm": transformer.norm_params(arrays, "layernorm"),
        }
        for index in range(max(self.layers)):
            params[f"block{index + 1}"] = _LAYOUT.params(arrays, f"encoder.layer.{index}")
        return params


class DINOv2(nn.Module):
    """The trunk. Its features are the patches' normalised tokens after each of `config.layers`."""

    config: DINOv2Config
    method: Method
    rematerialise: bool = False

    @nn.compact
    def __call__(self, images: Array) -> Array:
        width, small = self.config.width, nn.initializers.normal(0.02)
        batch, rows, columns = len(images), images.shape[1] // PATCH, images.shape[2] // PATCH
        learned = self.param("positions", small, (POSITIONS, POSITIONS, width))
        by_row = jnp.tensordot(_bicubic(rows), learned, 1, precision="highest")
        positions = jnp.matmul(_bicubic(columns)[None], by_row, precision="highest")
        tokens = transformer.embed_patches(normalise(images), PATCH, width, self.method)
        tokens += positions.reshape(1, -1, width)
        class_token = self.param("class_token", small, (width,))
        tokens = jnp.concatenate([jnp.tile(class_token, (batch, 1, 1)), tokens], axis=1)

        block = nn.remat(transformer.Block) if self.rematerialise else transformer.Block
        outputs = {}
        for number in range(1, max(self.config.layers) + 1):
            tokens = block(self.config.block, self.method, name=f"block{number}")(tokens)
            outputs[number] = tokens[:, 1:]
        norm = transformer.layer_norm("norm")
        maps = jnp.concatenate([norm(outputs[number]) for number in self.config.layers], axis=-1)
        return maps.reshape(batch, rows, columns, -1)


def _bicubic(size: int) -> np.ndarray:
    """The [size, POSITIONS] matrix of PyTorch's bicubic resizing, whose kernel is not JAX's."""
    centres = (np.arange(size) + 0.5) * POSITIONS / size - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    x = abs(taps - centres[:, None])
    weights = np.where(x <= 1, (1.25 * x - 2.25) * x * x + 1, -0.75 * (x - 1) * (x - 2) ** 2)
    unit = np.eye(POSITIONS)[taps.astype(int).clip(0, POSITIONS - 1)]
    return np.einsum("st,stp->sp", weights, unit).astype(np.float32)
