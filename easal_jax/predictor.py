"""Loads a model, and predicts where people look in a photograph."""

import os
from collections.abc import Iterable, Iterator, Sequence

import jax
import numpy as np

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath
from _affect_jax.provenance import sha256
from easal_jax.density import read_out, resize_density
from easal_jax.images import as_pixels
from easal_jax.model.conv import ConvMethod
from easal_jax.model.folder import StoredModel, find_model, read_model
from easal_jax.model.fusion import Scene
from easal_jax.parallel import default_workers, map_batches
from easal_jax.proposals import Proposal, make_scene
from easal_jax.trunk import FrozenTrunk

DEFAULT_MODEL = "easal"


class Predictor:
    """A model that is ready to predict; `load` makes one. Safe to call from many threads.

    Attributes:
        name: The shipped model's name, or the folder that it came from.
        model: Its config, readout and training images.
        trunk: Its frozen trunk.
    """

    def __init__(self, name: str, model: StoredModel, trunk: FrozenTrunk) -> None:
        if trunk.weights_digest != model.trunk_digest:
            raise InputError(
                f"{trunk.weights_path}: not the VGG-16 weights that {name} was trained on"
            )
        self.name, self.model, self.trunk = name, model, trunk
        self._readout = jax.device_put(model.readout)
        self._training_hashes = {
            digest for images in model.trained_on.values() for digest in images.values()
        }

    @property
    def training_images(self) -> dict[str, set[str]]:
        """The names of the images that the model was trained on, by dataset."""
        return {dataset: set(images) for dataset, images in self.model.trained_on.items()}

    def has_trained_on(self, image: StrPath) -> bool:
        """Whether this very file, under any name, was among the training images."""
        return sha256(image) in self._training_hashes

    def predict(
        self, image: np.ndarray | StrPath, proposals: Sequence[Proposal] | None = None
    ) -> np.ndarray:
        """The density of fixations: float32, of the upright image's size, summing to 1.

        Args:
            image: An HxWx3 uint8 RGB array, or a path.
            proposals: The image's objects. Without them the gate is shut.
        """
        photograph = as_pixels(image)
        if not proposals:
            return self.predict_batch([photograph])[0]
        if not self.model.config.readout.sentiment:
            raise InputError(f"{self.name} was trained without objects, so it takes no proposals")
        grid = self.trunk.config.feature_shape[:2]
        scene = make_scene(proposals, photograph.shape[:2], grid)
        padded = jax.tree.map(lambda part: np.stack([part] * self.trunk.batch_size), scene)
        return self._densities([photograph], padded)[0]

    def predict_many(self, images: Iterable[np.ndarray | StrPath]) -> Iterator[np.ndarray]:
        """Yields each image's density in order. Faster than a loop: it keeps every core busy."""
        return map_batches(
            self.predict_batch, images, batch_size=self.trunk.batch_size, workers=default_workers()
        )

    def predict_batch(self, images: Sequence[np.ndarray | StrPath]) -> list[np.ndarray]:
        """The densities of at most `trunk.batch_size` images, from one call to the device."""
        return self._densities([as_pixels(image) for image in images], None)

    def _densities(self, photographs: list[np.ndarray], scene: Scene | None) -> list[np.ndarray]:
        grids = read_out(self.model.config.readout, self._readout, self.trunk(photographs), scene)
        return [
            resize_density(grid, photograph.shape[:2])
            for grid, photograph in zip(np.asarray(grids), photographs, strict=False)
        ]


def load(
    name: StrPath = DEFAULT_MODEL,
    *,
    weights: StrPath | None = None,
    method: ConvMethod | None = None,
) -> Predictor:
    """Loads a model.

    Args:
        name: A shipped model's name, or a model folder.
        weights: The trunk's safetensors file; by default `$EASAL_JAX_VGG16`, or else the hub's.
        method: The trunk's convolution; by default the fastest for the device.
    """
    model = read_model(find_model(name))
    return Predictor(os.fspath(name), model, FrozenTrunk(model.config.trunk, weights, method))
