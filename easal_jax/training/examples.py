"""Turns records into training batches: cached features, sentiment masks and targets."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from easal_jax.analysis.blur import fixation_map
from easal_jax.datasets import Record
from easal_jax.model.config import ModelConfig
from easal_jax.model.fusion import Scene
from easal_jax.proposals import Proposal, make_scene


class Example(NamedTuple):
    """A record, and the files of its features: as it is, then mirrored if that is wanted."""

    record: Record
    features: tuple[Path, ...]


class Batch(NamedTuple):
    """`weights` is 1 for each image and 0 for the rows that pad an epoch's last batch."""

    features: np.ndarray
    scene: Scene | None
    targets: np.ndarray
    weights: np.ndarray


def steps_per_epoch(examples: Sequence[Example], batch_size: int) -> int:
    return -(-len(examples) // batch_size)


def training_batches(
    examples: Sequence[Example], model: ModelConfig, config: ConfigDict
) -> Iterator[Batch]:
    """Every epoch's batches. Their order and augmentation depend only on the seed and epoch."""
    size = config.batch_size
    scenes = [_scene(e.record, model) if model.readout.sentiment else None for e in examples]
    for epoch in range(config.epochs):
        random = np.random.default_rng([config.seed, epoch])
        order = np.resize(random.permutation(len(examples)), steps_per_epoch(examples, size) * size)
        for start in range(0, len(order), size):
            rows = [
                _augmented(examples[index], scenes[index], model, config.data, random)
                for index in order[start : start + size]
            ]
            features, scene, targets = jax.tree.map(lambda *parts: np.stack(parts), *rows)
            weights = start + np.arange(size) < len(examples)
            yield Batch(features, scene, targets, weights.astype(np.float32))


def _scene(record: Record, model: ModelConfig) -> Scene:
    proposals = (Proposal(labelled.mask(), labelled.sentiment) for labelled in record.objects)
    return make_scene(proposals, record.shape, model.trunk.grid(record.shape))


def _augmented(
    example: Example,
    scene: Scene | None,
    model: ModelConfig,
    data: ConfigDict,
    random: np.random.Generator,
) -> tuple[np.ndarray, Scene | None, np.ndarray]:
    mirrored = random.integers(len(example.features))
    columns = slice(None, None, -1 if mirrored else 1)
    if scene is not None:
        keep = np.float32(random.random() >= data.object_dropout)
        scene = Scene(np.asarray(scene.masks)[:, columns], np.asarray(scene.counts) * keep)
    record, grid = example.record, model.output_grid(example.record.shape)
    cells = ((record.fixations.points + 0.5) * grid / record.shape).astype(np.int32)
    target = fixation_map(cells, grid, data.target_sigma)[:, columns]
    return np.load(example.features[mirrored], mmap_mode="r"), scene, target
