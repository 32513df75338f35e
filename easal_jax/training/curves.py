"""TensorBoard's curves and sample maps."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from tensorboardX import SummaryWriter

from easal_jax.images import resize
from easal_jax.training.examples import Example

_SAMPLES = 4
_SAMPLE_HEIGHT = 120
_SUFFIX = ".after_step_"


class Curves:
    """Writes a file for each stretch between checkpoints, so that a resumed run repeats no step."""

    def __init__(self, folder: Path | None, step: int) -> None:
        """Deletes what was written after the checkpoint at `step`. No folder, no writing."""
        self._folder, self._step = folder, step
        self._writer: SummaryWriter | None = None
        for file in folder.glob(f"events.*{_SUFFIX}*") if folder else ():
            if int(file.name.rpartition(_SUFFIX)[2]) >= step:
                file.unlink()

    def add_scalars(self, step: int, values: Mapping[str, float]) -> None:
        if self._folder:
            for tag, value in values.items():
                self._open().add_scalar(tag, value, step)

    def add_maps(self, step: int, examples: Sequence[Example], log_densities: np.ndarray) -> None:
        """Draws a few images, lit by the model's density above and by its target below."""
        if self._folder:
            pairs = zip(examples[:_SAMPLES], np.exp(log_densities), strict=False)
            picture = np.hstack([_lit(example, density) for example, density in pairs])
            self._open().add_image("model_above_target", picture, step, dataformats="HWC")

    def cut(self, step: int) -> None:
        """Ends the file, before the checkpoint at `step` is written."""
        self.close()
        self._step = step

    def close(self) -> None:
        if self._writer:
            self._writer.close()
            self._writer = None

    def _open(self) -> SummaryWriter:
        self._writer = self._writer or SummaryWriter(
            str(Path(str(self._folder)).absolute()),
            flush_secs=10,
            filename_suffix=f"{_SUFFIX}{self._step:09}",
        )
        return self._writer


def _lit(example: Example, density: np.ndarray) -> np.ndarray:
    height, width = example.record.shape
    size = _SAMPLE_HEIGHT, max(1, _SAMPLE_HEIGHT * width // height)
    photograph = resize(example.record.pixels(), size)
    lights = (
        np.sqrt(resize(one / one.max(), size))[..., None] for one in (density, example.target)
    )
    pictures = [photograph * 0.45 + light * np.array([140, 140, 0]) for light in lights]
    return np.pad(np.vstack(pictures).astype(np.uint8), ((0, 0), (0, 2), (0, 0)))
