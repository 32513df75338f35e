"""What fixes a network's shape."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

from _affect_jax.errors import InputError

Size = tuple[int, int]
TRUNKS = ("vgg16", "dinov2")
FUSIONS = ("early", "intermediate", "late")
PATCH = 14
# Each input shape is this much wider than the last, so 4:3, 16:9 and 21:9 are among them.
_SHAPE_STEP = 4 / 3
_WIDEST_STEP = 5


class _Checked:
    def rules(self) -> dict[str, bool]:
        """Whether each requirement holds."""
        raise NotImplementedError

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""
        config = cls(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})
        if broken := [rule for rule, holds in config.rules().items() if not holds]:
            part = cls.__name__.removesuffix("Config").lower()
            raise InputError(f"config: in model.{part}, {'; '.join(broken)}")
        return config


@dataclasses.dataclass(frozen=True)
class TrunkConfig(_Checked):
    """The pretrained network that turns an image into feature maps.

    Attributes:
        name: `vgg16`, the paper's two VGG-16s, or `dinov2`.
        image_size: The height and width that images are resized to.
        keep_proportions: Whether they go instead to the nearest of 11 shapes of that area.
        widths: VGG-16: the channels in each of the five blocks.
        last_pool: VGG-16: whether the fifth block pools. Without it the grid is twice as fine.
        width: DINOv2: the channels of a token.
        heads: DINOv2: the attention heads.
        depth: DINOv2: the blocks in its weights file.
        layers: DINOv2: the blocks, from 1, whose outputs are the features.
    """

    name: str = "vgg16"
    image_size: Size = (600, 800)
    keep_proportions: bool = False
    widths: tuple[int, ...] = (64, 128, 256, 512, 512)
    last_pool: bool = True
    width: int = 384
    heads: int = 6
    depth: int = 12
    layers: tuple[int, ...] = (6, 9, 12)

    @property
    def channels(self) -> int:
        """The number of feature maps."""
        if self.name == "dinov2":
            return self.width * len(self.layers)
        return 2 * self.widths[-1]

    def input_size(self, shape: Size | None = None) -> Size:
        """The size that the trunk sees an image of (height, width) at; by default, the usual."""
        height, width = map(float, self.image_size)
        if self.keep_proportions and shape:
            step = round(math.log(shape[1] / shape[0], _SHAPE_STEP))
            stretch = _SHAPE_STEP ** (max(-_WIDEST_STEP, min(step, _WIDEST_STEP)) / 2)
            side = math.sqrt(height * width)
            height, width = side / stretch, side * stretch
        unit = PATCH if self.name == "dinov2" else 2
        return unit * max(2, round(height / unit)), unit * max(2, round(width / unit))

    def grid(self, shape: Size | None = None) -> Size:
        """Rows and columns of the features of an image of (height, width)."""
        stride = PATCH if self.name == "dinov2" else 32 if self.last_pool else 16
        height, width = self.input_size(shape)
        return -(-height // stride), -(-width // stride)

    def rules(self) -> dict[str, bool]:
        sizes = (*self.image_size, *self.widths, self.width, self.heads, self.depth)
        return {
            f"name must be one of {TRUNKS}": self.name in TRUNKS,
            "sizes must be whole numbers of at least 1": _are_counts(sizes + self.layers),
            "image_size must be two numbers from 32 to 4096": len(self.image_size) == 2
            and all(32 <= side <= 4096 for side in self.image_size),
            "widths must be five numbers": len(self.widths) == 5,
            "heads must divide width": self.heads > 0 and self.width % self.heads == 0,
            "layers must name blocks up to depth": bool(self.layers)
            and max(self.layers) <= self.depth,
        }


@dataclasses.dataclass(frozen=True)
class ReadoutConfig(_Checked):
    """The layers from the trunk's features to a density.

    Attributes:
        sentiment: Whether there is a sentiment branch. Without it, this is the paper's N-EASal.
        fusion: Where the sentiment masks enter: `early`, `intermediate` or `late`.
        gate: Whether the gate is learned. Otherwise it is open whenever there are objects.
        gate_start: Its weight on the number of sentiments, before training. The paper's is 1.
        gate_objects_start: That on the number of objects. At the paper's 1, its tanh is saturated.
        sentiment_rank: The rank of each sentiment's kernel in intermediate fusion; 0 for full.
        square_root: Whether the features' signed square roots are taken, to tame large ones.
        fused_channels: The fusion layer's output channels. With 1, that is the map, as in the
            paper, and the next three do not apply.
        hidden_channels: The channels of each 3x3 layer after it.
        dilations: One for each of those layers.
        upsampling: How many times finer than the features' grid the output is.
        members: Readouts that learn side by side, each for itself, and are averaged.
        centre_bias_grid: Rows and columns of the learned centre bias; (1, 1) for none.
    """

    sentiment: bool = True
    fusion: str = "intermediate"
    gate: bool = True
    gate_start: float = 0.25
    gate_objects_start: float = 0.0
    sentiment_rank: int = 0
    square_root: bool = True
    fused_channels: int = 64
    hidden_channels: int = 24
    dilations: tuple[int, ...] = (1, 2, 4, 8)
    upsampling: int = 2
    members: int = 1
    centre_bias_grid: Size = (9, 11)

    @property
    def linear(self) -> bool:
        """Whether the fusion's output is the map."""
        return self.fused_channels == 1

    @property
    def fuses_early(self) -> bool:
        """Whether the masks change what the trunk sees, so that its features cannot be reused."""
        return self.sentiment and self.fusion == "early"

    def rules(self) -> dict[str, bool]:
        sizes = (self.fused_channels, self.hidden_channels, self.upsampling, *self.dilations)
        sizes += self.members, self.sentiment_rank + 1
        return {
            f"fusion must be one of {FUSIONS}": self.fusion in FUSIONS,
            "gate_start must be above 0": self.gate_start > 0,
            "sizes must be whole numbers of at least 1": _are_counts(sizes + self.centre_bias_grid),
            "centre_bias_grid must be two numbers": len(self.centre_bias_grid) == 2,
        }


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """A trunk and its readout."""

    trunk: TrunkConfig = TrunkConfig()
    readout: ReadoutConfig = ReadoutConfig()

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "ModelConfig":
        """The inverse of `dataclasses.asdict`, with the values checked."""
        return cls(
            TrunkConfig.from_dict(fields["trunk"]), ReadoutConfig.from_dict(fields["readout"])
        )

    def without_sentiment(self) -> "ModelConfig":
        """The same network without its sentiment branch: the paper's N-EASal."""
        return dataclasses.replace(self, readout=dataclasses.replace(self.readout, sentiment=False))

    def output_grid(self, shape: Size | None = None) -> Size:
        """Rows and columns of the readout's density, for an image of (height, width)."""
        rows, columns = self.trunk.grid(shape)
        scale = 1 if self.readout.linear else self.readout.upsampling
        return rows * scale, columns * scale


def _are_counts(sizes: tuple[int, ...]) -> bool:
    return all(isinstance(size, int) and size >= 1 for size in sizes)
