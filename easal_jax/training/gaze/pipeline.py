"""Feeds the devices. A batch depends only on the seed and the step, so any run can resume."""

import collections
import functools
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from _affect_jax.errors import InputError
from easal_jax.base.images import Size, resize
from easal_jax.model.trunks import TrunkConfig
from easal_jax.training.engine.loop import prefetched
from easal_jax.training.gaze.examples import Example, learned_from
from easal_jax.training.gaze.step import Batch
from easal_jax.training.mesh import BatchLayout

# JAX on a CPU uses an array where it lies, without a copy, if it starts at a multiple of this.
_ALIGNMENT = 64


class Draw(NamedTuple):
    """An example, as one epoch shows it."""

    example: Example
    mirrored: bool
    with_objects: bool


class Batches:
    """Each step's batch. An epoch has every example once, in batches of one input shape.

    Attributes:
        steps_per_epoch: The last batch of each shape is padded, not dropped.
        workers: The threads that are to load them; 0 for one a core.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        trunk: TrunkConfig,
        config: ConfigDict,
        layout: BatchLayout,
        *,
        training: bool,
    ) -> None:
        """Only in `training` are examples shuffled, mirrored and stripped of their objects."""
        self._examples = learned_from(examples, trunk)
        self._trunk = trunk
        self._config = config
        self._layout = layout
        self._training = training
        self.workers = config.data.workers
        self._epoch = functools.lru_cache(maxsize=2)(self._plan)
        self.steps_per_epoch = len(self._epoch(0))

    def draws(self, step: int) -> list[Draw]:
        """What the batch holds, on all processes together. Steps count from 0."""
        epoch, position = divmod(step, self.steps_per_epoch)
        return self._epoch(epoch)[position]

    def load(self, step: int) -> Batch:
        """This process's rows, on the host."""
        draws = self.draws(step)
        own_draws = [draws[row] for row in self._layout.local_rows if row < len(draws)]
        batch = self._blank(draws[0].example)
        batch.inputs[len(own_draws) :] = 0
        for row, draw in enumerate(own_draws):
            _fill_row(batch, row, draw)
        return batch

    def on_devices(self, step: int) -> Batch:
        """The batch as the step takes it."""
        batch: Batch = self._layout.shard(self.load(step))
        return batch

    def one_epoch(self) -> AbstractContextManager[Iterator[Batch]]:
        """The first epoch's batches, on the devices."""
        return prefetched(self.on_devices, range(self.steps_per_epoch), self.workers)

    def _blank(self, like: Example) -> Batch:
        """Rows for examples of this one's shape. All but the inputs are zero."""
        rows, shape = len(self._layout.local_rows), like.record.shape
        if like.features:
            inputs = _aligned((rows, *self._trunk.grid(shape), self._trunk.channels), np.float16)
        else:
            inputs = _aligned((rows, *self._trunk.input_size(shape), 3), np.uint8)

        def zeros(part: np.ndarray) -> np.ndarray:
            return np.zeros((rows, *part.shape), np.float32)

        scene = jax.tree.map(zeros, like.scene)
        weights, datasets = np.zeros(rows, np.float32), np.zeros(rows, np.int32)
        return Batch(inputs, scene, zeros(like.target), weights, datasets)

    def _plan(self, epoch: int) -> list[list[Draw]]:
        if not self._training:
            return self._batched([Draw(example, False, True) for example in self._examples])
        data, count = self._config.data, len(self._examples)
        random = np.random.default_rng([self._config.seed, epoch])
        order = random.permutation(count)
        mirrored = random.random(count) < (0.5 if data.mirror else 0)
        with_objects = random.random(count) >= data.object_dropout
        draws = list(map(Draw, self._examples, mirrored.tolist(), with_objects.tolist()))
        batches = self._batched([draws[index] for index in order])
        return [batches[index] for index in random.permutation(len(batches))]

    def _batched(self, draws: list[Draw]) -> list[list[Draw]]:
        by_size: dict[Size, list[Draw]] = collections.defaultdict(list)
        for draw in draws:
            by_size[self._trunk.input_size(draw.example.record.shape)].append(draw)
        batch_size = self._config.batch_size
        return [
            alike[start : start + batch_size]
            for alike in by_size.values()
            for start in range(0, len(alike), batch_size)
        ]


def _fill_row(batch: Any, row: int, draw: Draw) -> None:
    example = draw.example
    columns = slice(None, None, -1 if draw.mirrored else 1)
    if example.features:
        _read_features(example.features[draw.mirrored], batch.inputs[row])
    else:
        batch.inputs[row] = resize(example.record.pixels(), batch.inputs.shape[1:3])[:, columns]
    batch.targets[row] = example.target[:, columns]
    batch.weights[row] = 1
    batch.datasets[row] = example.dataset
    if example.scene is not None and draw.with_objects:
        batch.scene.masks[row] = np.asarray(example.scene.masks)[:, columns]
        batch.scene.counts[row] = example.scene.counts


def _aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.empty(size + _ALIGNMENT, np.uint8)
    start = -spare.ctypes.data % _ALIGNMENT
    return spare[start : start + size].view(dtype).reshape(shape)


def _read_features(path: Path, into: np.ndarray) -> None:
    """An npy file ends with its values, which go straight to their place in the batch."""
    with path.open("rb") as file:
        header = file.seek(0, os.SEEK_END) - into.nbytes
        if header <= 0 or header % np.lib.format.ARRAY_ALIGN:
            raise InputError(f"{path}: these cached features are damaged; delete the file")
        file.seek(header)
        file.readinto(into.data)
