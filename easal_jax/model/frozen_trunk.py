"""Runs a frozen trunk: photographs in, feature maps out. Prediction and training share it."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import flax
import jax
import numpy as np

from _affect_jax.running.compilation import compile_without_retracing
from easal_jax.base.images import Size
from easal_jax.model.method import Method, check_method, compiler_options, fastest_method
from easal_jax.model.resizing import resize_on_device, resize_on_host
from easal_jax.model.trunks import TrunkConfig
from easal_jax.model.weights import Params

_ACCELERATOR_BATCH = 8

Images = np.ndarray | jax.Array


def batch_size_for_device() -> int:
    """A CPU does best with one image a core: bands stay in its cache, and no thread waits."""
    return 1 if jax.default_backend() == "cpu" else _ACCELERATOR_BATCH


class FrozenTrunk:
    """A trunk with its weights prepared once. Safe to call from many threads.

    Attributes:
        config: The trunk's shape.
        method: How it computes.
        batch_size: The images that one call takes.
    """

    def __init__(self, config: TrunkConfig, params: Params, method: Method | None = None) -> None:
        self.config = config
        self.method = method or fastest_method()
        check_method(self.method)
        self.batch_size = batch_size_for_device()
        self._variables = config.frozen_variables(params, self.method)
        self._compiled: dict[object, jax.stages.Compiled] = {}
        self._compiling = threading.Lock()

    def batches(self, photographs: Sequence[np.ndarray]) -> Iterator[tuple[list[int], Images]]:
        """Resizes HxWx3 uint8 arrays into batches of one shape each, which spare rows pad.

        Yields:
            The photographs' positions, and their [batch_size, *input_size, 3] images.
        """
        resize = resize_on_host if jax.default_backend() == "cpu" else resize_on_device
        by_size: dict[Size, list[int]] = {}
        for position, photograph in enumerate(photographs):
            by_size.setdefault(self.config.input_size(photograph.shape[:2]), []).append(position)
        for size, positions in by_size.items():
            for start in range(0, len(positions), self.batch_size):
                batch = positions[start : start + self.batch_size]
                yield batch, resize([photographs[at] for at in batch], size, self.batch_size)

    def __call__(self, images: Images) -> jax.Array:
        """One of `batches`, to [batch_size, *grid, channels] on the device."""
        signature = images.shape, images.dtype
        with self._compiling:  # Otherwise every thread would compile it.
            if signature not in self._compiled:
                self._compiled[signature] = self._compile(images)
        features: jax.Array = self._compiled[signature](self._variables, images)
        return features

    def features(self, photographs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each photograph's [*grid, channels]."""
        found: dict[int, np.ndarray] = {}
        for positions, images in self.batches(photographs):
            found.update(zip(positions, np.asarray(self(images)), strict=False))
        return [found[position] for position in range(len(photographs))]

    def _compile(self, images: Images) -> jax.stages.Compiled:
        apply = self.config.module(self.method).apply
        if self.method == "fused_bfloat16":  # `jax.export` cannot store cuDNN's attention.
            jitted = jax.jit(apply, compiler_options=compiler_options(self.method))
            return jitted.lower(self._variables, images).compile()
        identity = repr((self.config, self.method, flax.__version__))
        return compile_without_retracing(
            apply, self._variables, images, identity=identity, source=Path(__file__).parent
        )
