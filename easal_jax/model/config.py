"""What fixes a network's shape."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class TrunkConfig:
    """Two VGG-16s.

    Attributes:
        image_size: The height and width that every image is resized to.
        widths: Channels in each of the five blocks.
        last_pool: Whether the fifth block pools. Without it the grid is twice as fine.
    """

    image_size: tuple[int, int] = (600, 800)
    widths: tuple[int, ...] = (64, 128, 256, 512, 512)
    last_pool: bool = True

    @property
    def feature_shape(self) -> tuple[int, int, int]:
        """Rows, columns and channels of one image's features."""
        stride = 32 if self.last_pool else 16
        height, width = self.image_size
        return -(-height // stride), -(-width // stride), 2 * self.widths[-1]


@dataclasses.dataclass(frozen=True)
class ReadoutConfig:
    """The layers from the trunk's features to a density.

    Attributes:
        sentiment: Whether there is a sentiment branch. Without it, this is the paper's N-EASal.
        fused_channels: The fusion layer's output channels.
        hidden_channels: The channels of each 3x3 layer after it.
        dilations: One for each of those layers.
        upsampling: How many times finer than the features' grid the output is.
        centre_bias_grid: Rows and columns of the learned centre bias.
    """

    sentiment: bool = True
    fused_channels: int = 64
    hidden_channels: int = 24
    dilations: tuple[int, ...] = (1, 2, 4, 8)
    upsampling: int = 2
    centre_bias_grid: tuple[int, int] = (9, 11)


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """A trunk and its readout."""

    trunk: TrunkConfig = TrunkConfig()
    readout: ReadoutConfig = ReadoutConfig()

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "ModelConfig":
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""

        def part(name: str) -> dict[str, Any]:
            return {k: tuple(v) if isinstance(v, list) else v for k, v in fields[name].items()}

        return cls(TrunkConfig(**part("trunk")), ReadoutConfig(**part("readout")))

    @property
    def output_grid(self) -> tuple[int, int]:
        """Rows and columns of the readout's density."""
        rows, columns, _ = self.trunk.feature_shape
        return rows * self.readout.upsampling, columns * self.readout.upsampling
