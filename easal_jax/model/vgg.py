"""VGG-16's convolutional layers, and EASal's pair of them at two scales."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from easal_jax.model.config import TrunkConfig
from easal_jax.model.conv import ConvMethod, conv_block, prepare_kernel

BLOCK_DEPTHS = (2, 2, 3, 3, 3)
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32, ndmin=4)
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32, ndmin=4)


class ConvWeights(nn.Module):
    """One layer's kernel and bias. A kernel in the `prepared` collection takes precedence."""

    channels: int

    @nn.compact
    def __call__(self, input_channels: int) -> tuple[Array, Array]:
        bias = self.param("bias", nn.initializers.zeros, (self.channels,))
        if self.has_variable("prepared", "kernel"):
            return self.get_variable("prepared", "kernel"), bias
        shape = (3, 3, input_channels, self.channels)
        return self.param("kernel", nn.initializers.he_normal(), shape), bias


class VGG16(nn.Module):
    """Normalised images [batch, height, width, 3] to the last block's maps, and every block's."""

    config: TrunkConfig
    method: ConvMethod

    @nn.compact
    def __call__(self, maps: Array) -> tuple[Array, dict[str, Array]]:
        blocks = {}
        channels = maps.shape[-1]
        for block, (depth, width) in enumerate(
            zip(BLOCK_DEPTHS, self.config.widths, strict=True), start=1
        ):
            layers = []
            for layer in range(1, depth + 1):
                layers.append(ConvWeights(width, name=f"conv{block}_{layer}")(channels))
                channels = width
            pool = block < len(BLOCK_DEPTHS) or self.config.last_pool
            blocks[f"block{block}"] = maps = conv_block(maps, layers, pool=pool, method=self.method)
        return maps, blocks


class TwoScaleVGG(nn.Module):
    """The trunk: uint8 images [batch, *image_size, 3] to float32 [batch, *grid, channels].

    One VGG-16 sees the image and another sees it at half size. The second's maps are resized to
    the first's, and follow them on the channel axis.
    """

    config: TrunkConfig
    method: ConvMethod

    @nn.compact
    def __call__(self, images: Array) -> Array:
        fine = (images.astype(jnp.float32) / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
        coarse = nn.pool(fine, 0.0, jax.lax.add, (2, 2), (2, 2), "VALID") / 4
        fine, _ = VGG16(self.config, self.method, name="fine")(fine)
        coarse, _ = VGG16(self.config, self.method, name="coarse")(coarse)
        coarse = jax.image.resize(coarse.astype(jnp.float32), fine.shape, "bilinear")
        return jnp.concatenate([fine.astype(jnp.float32), coarse], axis=-1)


def frozen_variables(vgg_params: dict[str, Any], method: ConvMethod) -> dict[str, Any]:
    """`TwoScaleVGG`'s variables for inference, with one VGG-16's weights at both scales."""
    biases = {name: {"bias": jax.device_put(layer["bias"])} for name, layer in vgg_params.items()}
    kernels = {name: {"kernel": layer["kernel"]} for name, layer in vgg_params.items()}
    prepared = _prepare_kernels(kernels, method)
    return {
        "params": {"fine": biases, "coarse": biases},
        "prepared": {"fine": prepared, "coarse": prepared},
    }


@jax.jit(static_argnames="method")
def _prepare_kernels(kernels: Any, method: ConvMethod) -> Any:
    return jax.tree.map(lambda kernel: prepare_kernel(kernel, method), kernels)
