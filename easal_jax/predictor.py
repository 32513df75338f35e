"""Loads a model, and predicts where people look in a photograph."""

import os
from collections.abc import Iterable, Iterator, Sequence

import jax
import numpy as np

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath
from easal_jax.density import read_out, resize_density
from easal_jax.images import as_pixels
from easal_jax.model.folder import StoredModel, find_model, read_model
from easal_jax.model.method import Method
from easal_jax.model.trunks import Params, load_pretrained, overlay
from easal_jax.parallel import default_workers, map_batches
from easal_jax.proposals import Proposal, make_scene
from easal_jax.trunk import FrozenTrunk

DEFAULT_MODEL = "easal"


class Predictor:
    """A model that is ready to predict; `load` makes one. Safe to call from many threads.

    Attributes:
        name: The shipped model's name, or the folder that it came from.
        model: Its config, weights and training images.
        trunk: Its trunk.
    """

    def __init__(
        self,
        name: str,
        model: StoredModel,
        weights: StrPath | None = None,
        method: Method | None = None,
    ) -> None:
        self.name, self.model = name, model
        params = overlay(pretrained_params(name, model, weights), model.trunk)
        self.trunk = FrozenTrunk(model.config.trunk, params, method)
        self._readout = jax.device_put(model.readout)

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
        shape = photograph.shape[:2]
        scene = make_scene(proposals, shape, self.trunk.config.grid(shape))
        padded = jax.tree.map(lambda part: np.stack([part] * self.trunk.batch_size), scene)
        ((_, images),) = self.trunk.batches([photograph])
        grids = read_out(self.model.config.readout, self._readout, self.trunk(images), padded)
        return resize_density(np.asarray(grids)[0], shape)

    def predict_many(self, images: Iterable[np.ndarray | StrPath]) -> Iterator[np.ndarray]:
        """Yields each image's density in order. Faster than a loop: it keeps every core busy."""
        return map_batches(
            self.predict_batch, images, batch_size=self.trunk.batch_size, workers=default_workers()
        )

    def predict_batch(self, images: Sequence[np.ndarray | StrPath]) -> list[np.ndarray]:
        """The densities of a few images."""
        photographs, densities = [as_pixels(image) for image in images], {}
        for positions, batch in self.trunk.batches(photographs):
            grids = read_out(self.model.config.readout, self._readout, self.trunk(batch))
            for position, grid in zip(positions, np.asarray(grids), strict=False):
                densities[position] = resize_density(grid, photographs[position].shape[:2])
        return [densities[position] for position in range(len(photographs))]


def pretrained_params(name: str, model: StoredModel, weights: StrPath | None) -> Params:
    """The pretrained trunk that the model builds on, if it builds on one."""
    if model.trunk_digest is None:
        return {}
    pretrained = load_pretrained(model.config.trunk, weights)
    if pretrained.digest != model.trunk_digest:
        raise InputError(f"{pretrained.path}: not the trunk weights that {name} was trained on")
    return pretrained.params


def load(
    name: StrPath = DEFAULT_MODEL, *, weights: StrPath | None = None, method: Method | None = None
) -> Predictor:
    """Loads a model.

    Args:
        name: A shipped model's name, or a model folder.
        weights: The trunk's safetensors file; by default the one in `$EASAL_JAX_DINOV2` or
            `$EASAL_JAX_VGG16`, or else the hub's.
        method: How the trunk computes; by default the fastest way for the device.
    """
    return Predictor(os.fspath(name), read_model(find_model(name)), weights, method)
