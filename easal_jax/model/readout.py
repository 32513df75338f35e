"""From the trunk's features and the sentiment masks to a density of fixations."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from easal_jax.base.sentiments import SENTIMENTS
from easal_jax.model.centre_bias import spread_bias
from easal_jax.model.config import ModelConfig, ReadoutConfig
from easal_jax.model.fusion import Fusion, Scene
from easal_jax.model.method import in_full_float32


class Readout(nn.Module):
    """Fusion, a few 3x3 layers, and a learned centre bias. It takes a grid of any size.

    Attributes:
        config: Its shape.
        dropout: The share of feature maps to drop; above zero only in training.
    """

    config: ReadoutConfig
    dropout: float = 0.0

    def setup(self) -> None:
        self.fusion = Fusion(self.config)

    @nn.compact
    @in_full_float32
    def __call__(
        self, features: Array, scene: Scene | None = None
    ) -> tuple[Array, dict[str, Array]]:
        """Returns the log-density [batch, *output_grid], and named intermediates."""
        config = self.config
        features = features.astype(jnp.float32)
        if config.square_root:
            features = jnp.copysign(jnp.sqrt(abs(features) + 1e-4), features)
        features = nn.Dropout(self.dropout, broadcast_dims=(1, 2), deterministic=False)(features)
        fused = self.fusion(features, scene)
        members = [
            self.fusion.late(maps[..., 0] if config.linear else self._decode(maps, member), scene)
            for member, maps in enumerate(jnp.split(fused, config.members, axis=-1))
        ]
        logits = jnp.stack(members)

        coarse_bias = self.param("centre_bias", nn.initializers.zeros, config.centre_bias_grid)
        centre_bias = spread_bias(coarse_bias, (logits.shape[2], logits.shape[3]))
        each_member = nn.log_softmax(logits + centre_bias[None, None], axis=(2, 3))
        mean = each_member.mean(axis=0)
        log_density = nn.log_softmax(mean, axis=(1, 2)) if config.members > 1 else mean
        used = scene if config.sentiment else None
        gate = jnp.zeros(len(features)) if used is None else self.fusion.opening(used)
        named = {"fused": fused, "gate": gate, "centre_bias": centre_bias, "members": each_member}
        # What the softmax divides away: how strongly the whole image draws gaze.
        named["log_pull"] = nn.logsumexp(logits.mean(axis=0) + centre_bias[None], axis=(1, 2))
        return log_density, named

    @nn.nowrap
    def _decode(self, fused: Array, member: int) -> Array:
        config, tag = self.config, f"_{member}" if member else ""
        maps = nn.gelu(nn.LayerNorm(name=f"norm{tag}")(fused))
        for layer, dilation in enumerate(config.dilations):
            conv = nn.Conv(
                config.hidden_channels, (3, 3), kernel_dilation=dilation, name=f"conv{layer}{tag}"
            )
            update = nn.gelu(conv(maps))
            maps = maps + update if layer else update

        batch, rows, columns, _ = maps.shape
        scale = config.upsampling
        cells = nn.Dense(scale**2, kernel_init=nn.initializers.zeros, name=f"output{tag}")(maps)
        cells = cells.reshape(batch, rows, columns, scale, scale).swapaxes(2, 3)
        return cells.reshape(batch, rows * scale, columns * scale)


def init_readout(config: ModelConfig, key: Array) -> dict[str, Any]:
    """Fresh parameters for `Readout`."""
    grid = config.trunk.grid()
    scene = Scene(jnp.zeros((1, *grid, len(SENTIMENTS))), jnp.zeros((1, 2)))
    features = jnp.zeros((1, *grid, config.trunk.channels))
    return dict(Readout(config.readout).init(key, features, scene)["params"])
