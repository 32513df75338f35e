"""The gate, and the intermediate fusion of sentiment masks with the trunk's features."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from easal_jax.sentiments import SENTIMENTS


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

    @nn.compact
    def __call__(self, counts: Array) -> Array:
        return nn.relu(jnp.tanh(counts @ self.param("weights", nn.initializers.ones, (2,))))


class IntermediateFusion(nn.Module):
    """`W0.F + gate * sum_c relu(a_c * M_c) * (W_c.F)`, for features `F` and masks `M_c`.

    This equals the paper's 1x1 convolution over `F` and three masked copies of it, without ever
    holding the copies. Each `W_c` starts at zero, so the branch starts as no change.
    """

    channels: int

    @nn.compact
    def __call__(self, features: Array, scene: Scene | None) -> tuple[Array, Array]:
        """Returns the fused maps [batch, rows, columns, channels] and the gate [batch]."""
        fused = nn.Dense(self.channels, name="semantic")(features)
        if scene is None:
            return fused, jnp.zeros(len(features))
        gate = Gate(name="gate")(jnp.asarray(scene.counts))
        scales = self.param("mask_scales", nn.initializers.ones, (len(SENTIMENTS),))
        emphasis = gate[:, None, None, None] * nn.relu(scales[None, None, None] * scene.masks)
        shape = (features.shape[-1], len(SENTIMENTS), self.channels)
        kernels = self.param("sentiment_kernels", nn.initializers.zeros, shape)
        by_sentiment = jnp.tensordot(features, kernels, axes=1)
        return fused + (emphasis[..., None] * by_sentiment).sum(axis=-2), gate
