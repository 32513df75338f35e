"""Runs a frozen trunk: photographs in, feature maps out. Prediction and training share it."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import flax
import jax
import numpy as np

from _affect_jax.compilation import compile_without_retracing, enable_compilation_cache
from _affect_jax.errors import InputError
from _affect_jax.files import StrPath
from easal_jax.images import resize
from easal_jax.model.config import TrunkConfig
from easal_jax.model.conv import ConvMethod, fastest_method
from easal_jax.model.vgg import TwoScaleVGG, frozen_variables
from easal_jax.model.vgg_weights import load_vgg_weights

_ACCELERATOR_BATCH = 8


class FrozenTrunk:
    """The pretrained trunks, with their weights prepared once. Safe to call from many threads.

    Attributes:
        config: The trunk's shape.
        method: The convolution in use.
        weights_path: The file that the weights came from.
        weights_digest: Identifies their values.
        batch_size: The most images that one call takes.
    """

    def __init__(
        self, config: TrunkConfig, weights: StrPath | None = None, method: ConvMethod | None = None
    ) -> None:
        if method and method not in get_args(ConvMethod):
            raise InputError(f"the method must be one of {get_args(ConvMethod)}, not {method!r}")
        enable_compilation_cache()
        params, self.weights_digest, self.weights_path = load_vgg_weights(config, weights)
        self.config = config
        self.method = method or fastest_method()
        # A CPU does best with one image a core: bands stay in its cache, and no thread waits.
        self.batch_size = 1 if jax.default_backend() == "cpu" else _ACCELERATOR_BATCH
        self._variables = frozen_variables(params, self.method)
        self._compiled: jax.stages.Compiled | None = None
        self._compiling = threading.Lock()

    def __call__(self, photographs: Sequence[np.ndarray]) -> jax.Array:
        """HxWx3 uint8 arrays of any sizes, to [batch_size, *feature_shape]; spare rows pad it."""
        images = np.zeros((self.batch_size, *self.config.image_size, 3), np.uint8)
        for row, photograph in enumerate(photographs):
            images[row] = resize(photograph, self.config.image_size)
        with self._compiling:  # Otherwise every thread would compile it.
            if self._compiled is None:
                self._compiled = compile_without_retracing(
                    TwoScaleVGG(self.config, self.method).apply,
                    self._variables,
                    images,
                    identity=repr((self.config, self.method, flax.__version__)),
                    source=Path(__file__).parent / "model",
                )
        features: jax.Array = self._compiled(self._variables, images)
        return features
