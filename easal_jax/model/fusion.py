"""The gate, and the three places where sentiment masks can enter the network."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from easal_jax.base.sentiments import SENTIMENTS
from easal_jax.model.config import ReadoutConfig
from easal_jax.model.kernels.projection import project
from easal_jax.model.method import in_full_float32


class Scene(NamedTuple):
    """What the sentiment branch knows of an image, with any leading batch axes.

    Attributes:
        masks: [rows, columns, 3]: how much of each cell the objects of each sentiment cover.
        counts: [2]: the number of objects, and the number of different sentiments among them.
    """

    masks: jax.typing.ArrayLike
    counts: jax.typing.ArrayLike


class Gate(nn.Module):
    """`relu(tanh(w1 * objects + w2 * sentiment_types))`. With no bias, no objects means shut."""

    start: tuple[float, float] = (1.0, 1.0)

    @nn.compact
    def __call__(self, counts: Array) -> Array:
        weights = self.param("weights", lambda _: jnp.array(self.start, jnp.float32))
        return nn.relu(jnp.tanh(counts @ weights))


class Fusion(nn.Module):
    """Lets the emphasis `E_c = gate * relu(a_c * M_c)` of each sentiment's mask `M_c` in.

    | Fusion | |
    | --- | --- |
    | early | The image becomes `image * (1 + sum_c E_c * w_c)`, with a weight for each colour |
    | intermediate | Features `F` become `W0.F + sum_c E_c * (W_c.F)` |
    | late | The one-channel output `y` becomes `y + sum_c E_c * (w_c * y + b_c)` |

    The second equals the paper's 1x1 convolution over `F` and three masked copies of it, without
    ever holding the copies. Every `w_c`, `W_c` and `b_c` starts at zero, which is no change.
    """

    config: ReadoutConfig

    def setup(self) -> None:
        config, classes = self.config, len(SENTIMENTS)
        if not config.sentiment:
            return
        self.mask_scales = self.param("mask_scales", nn.initializers.ones, (classes,))
        if config.gate:
            self.gate = Gate((config.gate_objects_start, config.gate_start))
        if config.fusion != "intermediate":
            shape = classes, 3 if config.fusion == "early" else 2
            self.modulation = self.param("modulation", nn.initializers.zeros, shape)

    @in_full_float32
    def opening(self, scene: Scene) -> Array:
        """The gate [batch], from 0 for shut to 1."""
        counts = jnp.asarray(scene.counts)
        return self.gate(counts) if self.config.gate else jnp.sign(counts[:, 0])

    @in_full_float32
    def early(self, images: Array, scene: Scene | None) -> Array:
        """Images [batch, height, width, 3], from 0 to 255, as the trunk is to see them."""
        if (emphasis := self._emphasis(scene, "early")) is None:
            return images
        gain = jax.image.resize(emphasis @ self.modulation, images.shape, "linear")
        return images.astype(jnp.float32) * (1 + gain)

    @nn.compact
    def __call__(self, features: Array, scene: Scene | None) -> Array:
        """Features to the fused maps [batch, rows, columns, members * fused_channels]."""
        channels, rank = (
            self.config.members * self.config.fused_channels,
            self.config.sentiment_rank,
        )
        fused = nn.Dense(
            channels, dot_general=lambda x, w, *_, **__: project(x, w), name="semantic"
        )(features)
        if (emphasis := self._emphasis(scene, "intermediate")) is None:
            return fused
        shape = (features.shape[-1], len(SENTIMENTS), rank or channels)
        start = nn.initializers.normal(shape[0] ** -0.5) if rank else nn.initializers.zeros
        kernels = self.param("sentiment_kernels", start, shape)
        by_sentiment = project(features, kernels.reshape(shape[0], -1))
        by_sentiment = emphasis[..., None] * by_sentiment.reshape(*emphasis.shape, -1)
        if not rank:
            return fused + by_sentiment.sum(axis=-2)
        factors = self.param("sentiment_factors", nn.initializers.zeros, (*shape[1:], channels))
        return fused + jnp.tensordot(by_sentiment, factors, axes=2)

    def late(self, logits: Array, scene: Scene | None) -> Array:
        """The one-channel output [batch, *output_grid], modulated."""
        if (emphasis := self._emphasis(scene, "late")) is None:
            return logits
        terms = jax.image.resize(emphasis @ self.modulation, (*logits.shape, 2), "linear")
        return logits * (1 + terms[..., 0]) + terms[..., 1]

    def _emphasis(self, scene: Scene | None, place: str) -> Array | None:
        if scene is None or not self.config.sentiment or self.config.fusion != place:
            return None
        scaled = nn.relu(self.mask_scales[None, None, None] * scene.masks)
        return self.opening(scene)[:, None, None, None] * scaled
