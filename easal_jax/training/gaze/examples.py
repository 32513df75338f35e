"""What training needs of each image, worked out once: its target, and where its features are."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from easal_jax.analysis.blur import blur_matrix, fixation_map, spread_points
from easal_jax.base.images import Size, resize
from easal_jax.datasets import Dataset, Record
from easal_jax.model.config import ModelConfig
from easal_jax.model.fusion import Scene
from easal_jax.model.parts import plan_parts
from easal_jax.model.trunks import TrunkConfig
from easal_jax.training.gaze.long_images import PartRecord


class Example(NamedTuple):
    """One image.

    Attributes:
        record: Its pixels and fixations.
        scene: Its objects, for a network with a sentiment branch.
        target: The density to learn, on the output grid.
        features: Files of its features, as it is and then perhaps mirrored; none if the trunk runs.
        dataset: Its dataset's place among those of the run.
        parts: If the image is long, an example of each of its parts.
    """

    record: Record
    scene: Scene | None
    target: np.ndarray
    features: tuple[Path, ...]
    dataset: int = 0
    parts: tuple[Any, ...] = ()


def make_examples(
    dataset: Dataset,
    model: ModelConfig,
    config: ConfigDict,
    scenes: Mapping[str, Scene],
    views: Sequence[Sequence[Path]] = (),
) -> list[Example]:
    """`scenes` is by name. Each of `views` has a file of features for every record.

    The dataset is one `with_parts`. Their examples go into those of their images.
    """
    examples: list[Example] = []
    for index, record in enumerate(dataset):
        grid = model.output_grid(record.shape)
        if not len(record.fixations):
            target = np.zeros(grid, np.float32)
        elif config.loss == "kl":
            target = blurred_target(record, grid, dataset.sigma)
        else:
            target = fixation_target(record, grid, config.data.target_sigma)
        features = tuple(files[index] for files in views)
        example = Example(record, scenes.get(record.name), target, features)
        if isinstance(record, PartRecord):
            examples[-1] = examples[-1]._replace(parts=(*examples[-1].parts, example))
        else:
            examples.append(example)
    return examples


def learned_from(examples: Sequence[Example], trunk: TrunkConfig) -> list[Example]:
    """An image that is predicted mostly in parts gives those that anyone looked at."""
    learned = []
    for example in examples:
        plan = plan_parts(trunk, example.record.shape)
        if plan and plan.share >= 0.5:
            looked_at = (part for part in example.parts if len(part.record.fixations))
            learned += [part._replace(dataset=example.dataset) for part in looked_at]
        else:
            learned.append(example._replace(parts=()))
    return learned


def fixation_target(record: Record, grid: Size, sigma: float) -> np.ndarray:
    """The share of the fixations in each cell, blurred by `sigma` cells."""
    cells = ((record.fixations.points + 0.5) * grid / record.shape).astype(np.int32)
    target: np.ndarray = fixation_map(cells, grid, sigma)
    return target


def blurred_target(record: Record, grid: Size, sigma: float) -> np.ndarray:
    """The dataset's fixation map, reduced to the grid without being drawn at full size."""
    down, across = map(_blur_and_reduce, record.shape, grid, (sigma, sigma))
    target: np.ndarray = spread_points(record.fixations.points, down, across)
    return target / target.sum()


@functools.lru_cache(maxsize=16)
def _blur_and_reduce(pixels: int, cells: int, sigma: float) -> np.ndarray:
    return resize(blur_matrix(pixels, sigma), (pixels, cells))
