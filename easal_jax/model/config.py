"""What fixes a network's shape."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from easal_jax.base.images import Size
from easal_jax.model.checked import CheckedConfig, counts_rule
from easal_jax.model.trunks import TrunkConfig, default_trunk_fields, trunk_from_dict

FUSIONS = ("early", "intermediate", "late")
_HIGHEST_RANK = 256


@dataclasses.dataclass(frozen=True)
class ReadoutConfig(CheckedConfig):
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

    place: ClassVar[str] = "model.readout"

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
            **counts_rule(sizes + self.centre_bias_grid),
            "centre_bias_grid must be two numbers": len(self.centre_bias_grid) == 2,
        }


@dataclasses.dataclass(frozen=True)
class ModelConfig(CheckedConfig):
    """A trunk and its readout.

    Attributes:
        trunk_rank: That of the low-rank update of each of the trunk's kernels; 0 for none.
    """

    place: ClassVar[str] = "model"

    trunk: TrunkConfig = dataclasses.field(default_factory=lambda: trunk_from_dict({}))
    readout: ReadoutConfig = ReadoutConfig()
    trunk_rank: int = 0

    def rules(self) -> dict[str, bool]:
        is_rank = isinstance(self.trunk_rank, int) and 0 <= self.trunk_rank <= _HIGHEST_RANK
        return {f"trunk_rank must be a whole number from 0 to {_HIGHEST_RANK}": is_rank}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, with the values checked."""
        trunk = trunk_from_dict(fields["trunk"])
        readout = ReadoutConfig.from_dict(fields["readout"])
        return super().from_dict({**fields, "trunk": trunk, "readout": readout})

    def without_sentiment(self) -> "ModelConfig":
        """The same network without its sentiment branch: the paper's N-EASal."""
        return dataclasses.replace(self, readout=dataclasses.replace(self.readout, sentiment=False))

    def output_grid(self, shape: Size | None = None) -> Size:
        """Rows and columns of the readout's density, for an image of (height, width)."""
        rows, columns = self.trunk.grid(shape)
        scale = 1 if self.readout.linear else self.readout.upsampling
        return rows * scale, columns * scale


def default_model_fields() -> dict[str, Any]:
    """The defaults of `config.model`, in which `trunk` holds the fields of every kind of trunk."""
    return dataclasses.asdict(ModelConfig()) | {"trunk": default_trunk_fields()}
