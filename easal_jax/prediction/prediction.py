"""What a model made of one photograph."""

import dataclasses
import functools
import io

import numpy as np
from PIL import Image

from _affect_jax.text import counted
from easal_jax.prediction.drawing.legend import Gauge
from easal_jax.prediction.drawing.picture import draw_picture
from easal_jax.prediction.pieces.boxes import Box
from easal_jax.prediction.shares import shares_of
from easal_jax.proposals.proposal import Proposal


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """A density, and what the model made of the image's objects. A notebook shows its picture.

    Attributes:
        photograph: The upright image, as HxWx3 uint8.
        density: As from `Predictor.predict`.
        objects: The proposals, in their order, each with its `sentiment` and `probabilities`.
        gate: From 0, which is shut, to 1.
        things: Where the things of a display stand, if they were found and predicted apart.
    """

    photograph: np.ndarray
    density: np.ndarray
    objects: tuple[Proposal, ...] = ()
    gate: float = 0.0
    things: tuple[Box, ...] = ()

    def __repr__(self) -> str:
        height, width = self.density.shape
        return (
            f"<Prediction for {width}x{height} pixels, with {counted(len(self.objects), 'object')}>"
        )

    @functools.cached_property
    def attention(self) -> np.ndarray:
        """The share of the density on each object. Objects that overlap each count it."""
        return shares_of(self.density, (one.patch for one in self.objects))

    def picture(self) -> Image.Image:
        """The heat map over the photograph, with each object's outline, share and sentiment."""
        return draw_picture(
            self.photograph, self.density, self.objects, self.attention, self._gauges()
        )

    def _gauges(self) -> list[Gauge]:
        return []

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.picture().save(file, "PNG")
        return file.getvalue()
