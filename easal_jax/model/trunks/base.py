"""What every trunk states about itself: its shape, its module, and how its weights are read."""

import abc
import dataclasses
import math
from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import numpy as np

from easal_jax.base.images import Size
from easal_jax.model.checked import CheckedConfig, counts_rule
from easal_jax.model.hub import HubFile
from easal_jax.model.method import Method, portable_method
from easal_jax.model.weights import Params, Shapes

# Each input shape is this much wider than the last, so 4:3, 16:9 and 21:9 are among them.
_SHAPE_STEP = 4 / 3
_WIDEST_STEP = 5


@dataclasses.dataclass(frozen=True)
class TrunkConfig(CheckedConfig, abc.ABC):
    """A pretrained network that turns an image into feature maps. Each kind adds its own fields.

    Attributes:
        name: The kind, as `config.model.trunk.name` gives it.
        image_size: The height and width that images are resized to.
        keep_proportions: Whether they go instead to the nearest of 11 shapes of that area.
        hub_file: Where its pretrained weights are.
        weights_prefix: How the names of its arrays in that file begin. The others are not read.
    """

    place: ClassVar[str] = "model.trunk"
    hub_file: ClassVar[HubFile]
    weights_prefix: ClassVar[str] = ""

    name: str = dataclasses.field(init=False)
    image_size: Size = (600, 800)
    keep_proportions: bool = False

    @property
    @abc.abstractmethod
    def channels(self) -> int:
        """The number of feature maps."""

    @property
    @abc.abstractmethod
    def stride(self) -> int:
        """The side, in input pixels, of one cell of the features."""

    @property
    def side_unit(self) -> int:
        """What the sides of its input must be multiples of."""
        return self.stride

    @property
    def deepest_channels(self) -> slice:
        """The feature maps that say most about what each cell shows."""
        return slice(None)

    @abc.abstractmethod
    def module(self, method: Method, rematerialise: bool = False, **options: Any) -> nn.Module:
        """Images [batch, *input_size, 3], from 0 to 255, to float32 [batch, *grid, channels]."""

    @abc.abstractmethod
    def weight_shapes(self) -> Shapes:
        """The arrays in the weights file whose names start with `weights_prefix`."""

    @abc.abstractmethod
    def convert_weights(self, arrays: Mapping[str, np.ndarray]) -> Params:
        """The module's parameters, from those arrays."""

    def frozen_variables(self, params: Params, method: Method) -> Params:
        """The module's variables on the device, in the form that is fastest for inference."""
        return {"params": jax.device_put(params)}

    def differentiable_method(self, method: Method) -> Method:
        """`method`, or the nearest one under which the module has both `jvp` and `grad`."""
        return portable_method(method)

    def input_size(self, shape: Size | None = None) -> Size:
        """The size that the trunk sees an image of (height, width) at; by default, the usual."""
        height, width = map(float, self.image_size)
        if self.keep_proportions and shape:
            step = round(math.log(shape[1] / shape[0], _SHAPE_STEP))
            step = max(-_WIDEST_STEP, min(step, _WIDEST_STEP))
            stretch = _SHAPE_STEP ** (step / 2)
            side = math.sqrt(height * width)
            height, width = side / stretch, side * stretch
        unit = self.side_unit
        return unit * max(2, round(height / unit)), unit * max(2, round(width / unit))

    def grid(self, shape: Size | None = None) -> Size:
        """Rows and columns of the features of an image of (height, width)."""
        height, width = self.input_size(shape)
        return math.ceil(height / self.stride), math.ceil(width / self.stride)

    def counts(self) -> tuple[int, ...]:
        """The kind's own fields that must be whole numbers of at least 1."""
        return ()

    def rules(self) -> dict[str, bool]:
        sides_fit = [32 <= side <= 4096 for side in self.image_size]
        return counts_rule((*self.image_size, *self.counts())) | {
            "image_size must be two numbers from 32 to 4096": sides_fit == [True, True]
        }
