"""EASal's pair of VGG-16s at two scales, with weights in the layout of torchvision and timm."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from easal_jax.model.hub import HubFile
from easal_jax.model.kernels.conv import conv_block, prepare_kernel
from easal_jax.model.kernels.winograd_rows import Layer
from easal_jax.model.method import Method
from easal_jax.model.trunks.base import TrunkConfig
from easal_jax.model.trunks.pixels import normalise
from easal_jax.model.weights import Params, Shapes

BLOCK_DEPTHS = (2, 2, 3, 3, 3)


@dataclasses.dataclass(frozen=True)
class VGG16Config(TrunkConfig):
    """The shape of the paper's two VGG-16s.

    Attributes:
        widths: The channels in each of the five blocks.
        last_pool: Whether the fifth block pools. Without it the grid is twice as fine.
    """

    hub_file: ClassVar[HubFile] = HubFile(
        title="VGG-16",
        repository="timm/vgg16.tv_in1k",
        revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        megabytes=553,
        variable="EASAL_JAX_VGG16",
    )
    weights_prefix: ClassVar[str] = "features."

    name: str = dataclasses.field(default="vgg16", init=False)
    widths: tuple[int, ...] = (64, 128, 256, 512, 512)
    last_pool: bool = True

    @property
    def channels(self) -> int:
        return 2 * self.widths[-1]

    @property
    def stride(self) -> int:
        return 32 if self.last_pool else 16

    @property
    def side_unit(self) -> int:
        return 2  # The coarse scale is half the image. Pooling rounds up.

    def counts(self) -> tuple[int, ...]:
        return self.widths

    def rules(self) -> dict[str, bool]:
        return super().rules() | {"widths must be five numbers": len(self.widths) == 5}

    def module(self, method: Method, rematerialise: bool = False, **options: Any) -> nn.Module:
        return TwoScaleVGG(self, method, rematerialise, **options)

    def weight_shapes(self) -> Shapes:
        shapes: Shapes = {}
        channels = 3
        for _, source, width in self._layers():
            shapes |= {f"{source}.weight": (width, channels, 3, 3), f"{source}.bias": (width,)}
            channels = width
        return shapes

    def convert_weights(self, arrays: Mapping[str, np.ndarray]) -> Params:
        params = {
            layer: {
                "kernel": arrays[f"{source}.weight"].transpose(2, 3, 1, 0),
                "bias": arrays[f"{source}.bias"],
            }
            for layer, source, _ in self._layers()
        }
        return {"fine": params, "coarse": params}

    def frozen_variables(self, params: Params, method: Method) -> Params:
        """Scales that share their weights share them here too."""
        fine = _prepare(params["fine"], method)
        is_shared = params["coarse"] is params["fine"]
        coarse = fine if is_shared else _prepare(params["coarse"], method)
        return {kind: {"fine": fine[kind], "coarse": coarse[kind]} for kind in fine}

    def differentiable_method(self, method: Method) -> Method:
        return "direct" if method == "tiled" else method  # Winograd's has only a backward rule.

    def _layers(self) -> Iterator[tuple[str, str, int]]:
        """Each layer's name here and in the file, and its channels."""
        position = 0
        for block, (depth, width) in enumerate(zip(BLOCK_DEPTHS, self.widths, strict=True), 1):
            for layer in range(1, depth + 1):
                yield f"conv{block}_{layer}", f"{self.weights_prefix}{position}", width
                position += 2  # PyTorch numbers the ReLU too,
            position += 1  # and the pooling.


class ConvWeights(nn.Module):
    """One layer's kernel and bias. A kernel in the `prepared` collection takes precedence."""

    channels: int

    @nn.compact
    def __call__(self, input_channels: int) -> Layer:
        bias = self.param("bias", nn.initializers.zeros, (self.channels,))
        if self.has_variable("prepared", "kernel"):
            return self.get_variable("prepared", "kernel"), bias
        shape = (3, 3, input_channels, self.channels)
        return self.param("kernel", nn.initializers.he_normal(), shape), bias


class VGG16(nn.Module):
    """Normalised images [batch, height, width, 3] to the last block's maps, and every block's."""

    config: VGG16Config
    method: Method
    rematerialise: bool = False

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
            run = functools.partial(conv_block, pool=pool, method=self.method)
            maps = (jax.checkpoint(run) if self.rematerialise else run)(maps, layers)
            blocks[f"block{block}"] = maps
        return maps, blocks


class TwoScaleVGG(nn.Module):
    """The trunk: images [batch, *input_size, 3], from 0 to 255, to [batch, *grid, channels].

    One VGG-16 sees the image and another sees it at half size. The second's maps are resized to
    the first's, and follow them on the channel axis.
    """

    config: VGG16Config
    method: Method
    rematerialise: bool = False

    @nn.compact
    def __call__(self, images: Array) -> Array:
        fine = normalise(images)
        coarse = nn.pool(fine, 0.0, jax.lax.add, (2, 2), (2, 2), "VALID") / 4
        fine, _ = VGG16(self.config, self.method, self.rematerialise, name="fine")(fine)
        coarse, _ = VGG16(self.config, self.method, self.rematerialise, name="coarse")(coarse)
        coarse = jax.image.resize(coarse.astype(jnp.float32), fine.shape, "bilinear")
        return jnp.concatenate([fine.astype(jnp.float32), coarse], axis=-1)


def _prepare(scale: Params, method: Method) -> Params:
    """One VGG-16's variables for inference."""
    biases = {name: {"bias": jax.device_put(layer["bias"])} for name, layer in scale.items()}
    kernels = {name: {"kernel": layer["kernel"]} for name, layer in scale.items()}
    return {"params": biases, "prepared": _prepare_kernels(kernels, method)}


@jax.jit(static_argnames="method")
def _prepare_kernels(kernels: Any, method: Method) -> Any:
    return jax.tree.map(lambda kernel: prepare_kernel(kernel, method), kernels)
