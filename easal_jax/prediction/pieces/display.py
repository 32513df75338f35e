"""Shows the model each thing of a display alone, so that its place can make no difference.

The trunk and the readout both know where a cell lies, and how that acts depends on what the cell
shows. So no correction of the whole map can give two copies of every picture the same share.
"""

import math

import numpy as np
from PIL import Image

from easal_jax.base.images import Size, resize
from easal_jax.model.fusion import Scene
from easal_jax.model.parts import Seen
from easal_jax.prediction.pieces.boxes import Box
from easal_jax.prediction.pieces.finding import Layout

# Gaze spills this far over a thing's edge, as a share of the stage's short side.
_SPILL = 0.07
# The stage's short side is at least this share of the display's, so that small things stay small.
_SMALLEST_STAGE = 1 / 3
# The model sees no detail in a thing that spans less than this share of the stage's short side.
_SMALL = 0.25
# The share of the gaze that is spread evenly over the screen, so that no place is impossible.
_STRAY = 0.02


class Display:
    """Every thing stands in turn in the middle of one plain stage, which just holds the largest.

    Attributes:
        layout: The things and their background.
    """

    def __init__(self, layout: Layout, shape: Size, stage: Size) -> None:
        """`shape` is the display's height and width, and `stage` the trunk's usual input."""
        self.layout, self._shape, self._stage = layout, shape, stage
        spill = _SPILL * min(stage)
        room = np.subtract(stage, 2 * spill)
        largest = np.max([box.shape for box in layout.things], axis=0)
        self._scale = min(*(room / largest), min(stage) / (_SMALLEST_STAGE * min(shape)))
        self._spill = math.ceil(spill / self._scale)

    def cut(self, image: np.ndarray) -> list[np.ndarray]:
        """A uint8 HxWx3 stage for each thing of the display."""
        return [self._staged(image, box, self.layout.background) for box in self.layout.things]

    def cut_scene(self, drawn: Scene) -> list[Scene]:
        """The objects on each stage. All keep the whole display's counts, and so its gate."""
        masks = np.asarray(drawn.masks)
        return [Scene(self._staged(masks, box, 0), drawn.counts) for box in self.layout.things]

    def join(self, seen: Seen) -> np.ndarray:
        """The display's float32 density. Things share the gaze in proportion to their pulls."""
        pulls = np.exp(seen.log_pulls - np.max(seen.log_pulls))
        joined = np.zeros(self._shape, np.float32)
        for box, grid, pull in zip(self.layout.things, seen.densities, pulls, strict=True):
            on_stage = resize(np.asarray(grid), self._stage)
            on_stage = on_stage * (pull / on_stage.sum())
            place = self._on_stage(box)
            if max(place.shape) < _SMALL * min(self._stage):
                on_stage = _balanced(on_stage)
            self._paste(on_stage * self._nearness(place), box, joined)
        joined *= np.float32((1 - _STRAY) / joined.sum(dtype=np.float64))
        joined += np.float32(_STRAY / joined.size)
        return joined

    def _staged(self, image: np.ndarray, box: Box, fill: int | tuple[int, ...]) -> np.ndarray:
        place = self._on_stage(box)
        stage = np.full((*self._stage, 3), fill, np.uint8)
        stage[place.window] = resize(image[box.window], place.shape)
        return stage

    def _on_stage(self, box: Box) -> Box:
        height, width = (max(1, round(side * self._scale)) for side in box.shape)
        top, left = (self._stage[0] - height) // 2, (self._stage[1] - width) // 2
        return Box(top, left, top + height, left + width)

    def _nearness(self, place: Box) -> np.ndarray:
        """Over the stage: 1 on the thing, falling smoothly to 0 where its spill ends."""
        along_axes = []
        for axis, side in enumerate(self._stage):
            centres = np.arange(side, dtype=np.float32) + 0.5
            outside = np.maximum(place[axis] - centres, centres - place[axis + 2])
            spilled = np.clip(outside / (_SPILL * min(self._stage)), 0, 1)
            along_axes.append(np.cos(np.pi / 2 * spilled) ** 2)
        return np.outer(*along_axes)

    def _paste(self, on_stage: np.ndarray, box: Box, joined: np.ndarray) -> None:
        """Adds all of `on_stage` to the thing's place, even if the screen's edge cuts its spill."""
        target = box.grown(self._spill).within(self._shape)
        place = self._on_stage(box)
        scales = np.divide(place.shape, box.shape)
        corners = (np.reshape(target, (2, 2)) - box[:2]) * scales + place[:2]
        top, left, bottom, right = corners.clip(0, self._stage).ravel()
        patch = Image.fromarray(on_stage).resize(
            target.shape[::-1], Image.Resampling.BILINEAR, box=(left, top, right, bottom)
        )
        values = np.asarray(patch)
        joined[target.window] += values * (on_stage.sum() / values.sum())


def _balanced(on_stage: np.ndarray) -> np.ndarray:
    """The mean of its mirror images, so that a fixation cross favours neither side."""
    mirrored = on_stage + on_stage[::-1]
    balanced: np.ndarray = (mirrored + mirrored[:, ::-1]) / 4
    return balanced
