"""DINOv2 (Oquab et al. 2023), a vision transformer, as a trunk."""

import functools
from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from easal_jax.model.attention import attend
from easal_jax.model.config import PATCH, TrunkConfig
from easal_jax.model.method import Method, dtype_of, precision_of
from easal_jax.model.pixels import normalise

POSITIONS = 37
MLP_RATIO = 4


class Block(nn.Module):
    """Attention and a two-layer perceptron, each added to float32 tokens [batch, count, width]."""

    config: TrunkConfig
    method: Method

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        width, heads = self.config.width, self.config.heads
        dense = functools.partial(
            nn.Dense, dtype=dtype_of(self.method), precision=precision_of(self.method)
        )

        def scaled(name: str, update: Array) -> Array:
            scale = self.param(name, nn.initializers.ones, (width,))
            return scale[None, None] * update.astype(jnp.float32)

        normed = _layer_norm("norm1")(tokens)
        parts = (
            dense(width, name=name)(normed).reshape(*tokens.shape[:2], heads, -1)
            for name in ("query", "key", "value")
        )
        attended = attend(*parts, method=self.method).reshape(tokens.shape)
        tokens += scaled("scale1", dense(width, name="projection")(attended))
        hidden = dense(MLP_RATIO * width, name="expand")(_layer_norm("norm2")(tokens))
        # `nn.gelu` goes through erfc, which a CPU computes much more slowly.
        hidden = hidden * (0.5 + 0.5 * jax.lax.erf(hidden * 0.5**0.5))
        return tokens + scaled("scale2", dense(width, name="contract")(hidden))


class DINOv2(nn.Module):
    """The trunk: images [batch, *input_size, 3], from 0 to 255, to [batch, *grid, channels].

    The features are the patches' normalised tokens after each of `config.layers`. Those of a pass
    at half size, if any, are resized to them and follow them on the channel axis.
    """

    config: TrunkConfig
    method: Method
    rematerialise: bool = False

    def setup(self) -> None:
        config, small = self.config, nn.initializers.normal(0.02)
        self.patches = nn.Dense(config.width, precision=precision_of(self.method))
        self.class_token = self.param("class_token", small, (config.width,))
        self.positions = self.param("positions", small, (POSITIONS, POSITIONS, config.width))
        block = nn.remat(Block) if self.rematerialise else Block
        self.blocks = [
            block(config, self.method, name=f"block{number}")
            for number in range(1, max(config.layers + config.coarse_layers) + 1)
        ]
        self.norm = _layer_norm("norm")

    def __call__(self, images: Array) -> Array:
        images = normalise(images)
        features = self._features(images, self.config.layers)
        if not self.config.coarse_layers:
            return features
        batch, rows, columns, _ = features.shape
        half = batch, rows // 2 * PATCH, columns // 2 * PATCH, 3
        coarse = self._features(jax.image.resize(images, half, "linear"), self.config.coarse_layers)
        coarse = jax.image.resize(coarse, (batch, rows, columns, coarse.shape[-1]), "linear")
        return jnp.concatenate([features, coarse], axis=-1)

    def _features(self, images: Array, layers: Sequence[int]) -> Array:
        batch, rows, columns = len(images), images.shape[1] // PATCH, images.shape[2] // PATCH
        patches = images.reshape(batch, rows, PATCH, columns, PATCH * 3).swapaxes(2, 3)
        positions = jnp.einsum(
            "ri,ijw,cj->rcw", _bicubic(rows), self.positions, _bicubic(columns), precision="highest"
        )
        tokens = self.patches(patches.reshape(batch, rows * columns, -1))
        tokens += positions.reshape(1, rows * columns, -1)
        tokens = jnp.concatenate([jnp.tile(self.class_token, (batch, 1, 1)), tokens], axis=1)
        outputs = {}
        for number, block in enumerate(self.blocks[: max(layers)], start=1):
            outputs[number] = tokens = block(tokens)
        maps = [self.norm(outputs[number][:, 1:]) for number in layers]
        return jnp.concatenate(maps, axis=-1).reshape(batch, rows, columns, -1)


def _layer_norm(name: str) -> nn.LayerNorm:
    return nn.LayerNorm(epsilon=1e-6, name=name)


def _bicubic(size: int) -> np.ndarray:
    """The [size, POSITIONS] matrix of PyTorch's bicubic resizing, whose kernel is not JAX's."""
    centres = (np.arange(size) + 0.5) * POSITIONS / size - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    x = abs(taps - centres[:, None])
    weights = np.where(x <= 1, (1.25 * x - 2.25) * x * x + 1, -0.75 * (x - 1) * (x - 2) ** 2)
    unit = np.eye(POSITIONS)[taps.astype(int).clip(0, POSITIONS - 1)]
    return np.einsum("st,stp->sp", weights, unit).astype(np.float32)
