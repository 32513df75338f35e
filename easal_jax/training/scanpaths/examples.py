"""Each fixation as an example, with its history and a sample of its image's nodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from easal_jax.datasets.record import Record
from easal_jax.datasets.scanpaths import scanpaths_of
from easal_jax.model.scanpaths.grid import NodeGrid
from easal_jax.model.scanpaths.inputs import GazeHistory, Nodes
from easal_jax.model.scanpaths.lots import pick

CORNERS = 4
_PROPOSAL_POWER = 0.6
_PROPOSAL_REACH = 4.0  # In degrees.
_TINY = 1e-30


class Steps(NamedTuple):
    """Some fixations, each with what came before it. Positions are in degrees from the centre.

    Attributes:
        history: Before it.
        target: [batch, 2]: where it fell.
        half_size: [batch, 2]: of its image.
        corners: [batch, CORNERS]: the nodes around it.
        log_shares: [batch, CORNERS]: each one's share of the static density there, a square degree.
        log_ms: [batch]: the duration of the fixation before it, or NaN.
    """

    history: GazeHistory
    target: Any
    half_size: Any
    corners: Any
    log_shares: Any
    log_ms: Any


class ImageSteps(NamedTuple):
    """All that training keeps of one image."""

    nodes: Nodes
    steps: Steps


def image_steps(record: Record, density: np.ndarray, power: float = 1) -> ImageSteps:
    """The record's fixations on its static density, raised to a power.

    A gaze model's density deserves more trust on its own training images than on others. A power
    above 1 makes it too sure by as much, so that the network learns the doubt that it will need.
    """
    density = density**power
    density /= density.sum(dtype=float).item()
    grid, parts = NodeGrid(density), []
    for scanpath in scanpaths_of(record):
        pixels, count = scanpath.pixels, len(scanpath.pixels)
        corners, shares = grid.corners(pixels)
        static = density[pixels[:, 1], pixels[:, 0]] * grid.pixels_per_degree**2
        durations = np.append(np.nan, scanpath.duration_ms[:-1])
        steps = Steps(
            history=grid.history(grid.recent_along(pixels)[:-1], np.arange(count)),
            target=grid.degrees(pixels),
            half_size=np.tile(grid.size / (2 * grid.pixels_per_degree), (count, 1)),
            corners=corners.astype(np.int32),
            log_shares=np.log(static[:, None] * shares + _TINY),
            log_ms=np.log(np.where(durations > 0, durations, np.nan)),
        )
        parts.append(steps)
    return ImageSteps(grid.nodes, _joined(parts))


class StepSupply:
    """Deals batches of all the images' steps.

    The network would spend its time on nodes where nobody looks. So a step gets the nodes around
    its fixation and a weighted sample of the others, whose masses add up to an unbiased estimate.
    """

    def __init__(self, images: Sequence[ImageSteps], sampled_nodes: int) -> None:
        self._steps = _joined([image.steps for image in images])
        counts = [len(image.steps.target) for image in images]
        self._image = np.repeat(np.arange(len(images)), counts)
        self._sampled_nodes = sampled_nodes
        most = max(image.nodes.log_mass.shape[-1] for image in images)
        self._nodes = Nodes(
            _side_by_side([image.nodes.position for image in images], most, 0),
            _side_by_side([image.nodes.surroundings for image in images], most, 0),
            _side_by_side([image.nodes.log_mass for image in images], most, -np.inf),
        )

    def __len__(self) -> int:
        return len(self._image)

    def batch(self, size: int, random: np.random.Generator) -> tuple[Nodes, Steps]:
        """Steps drawn by lot. The first `CORNERS` of each one's nodes are its corners."""
        rows = random.integers(len(self), size=size)
        steps: Steps = jax.tree.map(lambda values: values[rows], self._steps)
        images = self._image[rows]
        log_mass = self._nodes.log_mass[images]

        offsets = self._nodes.position[:, images] - steps.history.recent[:, 0].T[..., None]
        squared_distance = np.square(offsets).sum(axis=0)
        chances = np.exp(_PROPOSAL_POWER * log_mass) / (squared_distance + _PROPOSAL_REACH**2)
        np.put_along_axis(chances, steps.corners, _TINY, axis=1)
        count = self._sampled_nodes
        sampled = pick(chances, (np.arange(count) + random.random((size, 1))) / count)
        expected = count * np.take_along_axis(chances, sampled, 1) / chances.sum(1, keepdims=True)

        chosen = images[:, None], np.hstack([steps.corners, sampled])
        position, surroundings, log_mass = (values[..., *chosen] for values in self._nodes)
        log_mass[:, CORNERS:] -= np.log(expected)
        return Nodes(position, surroundings, log_mass), steps


def _joined(parts: Sequence[Steps]) -> Steps:
    def join(*arrays: np.ndarray) -> np.ndarray:
        return np.concatenate(arrays, dtype=np.float32 if arrays[0].dtype.kind == "f" else None)

    steps: Steps = jax.tree.map(join, *parts)
    return steps


def _side_by_side(arrays: Sequence[np.ndarray], nodes: int, fill: float) -> np.ndarray:
    """[..., images, nodes], from each image's [..., 1, its own nodes]."""
    joined = np.full((*arrays[0].shape[:-2], len(arrays), nodes), fill, np.float32)
    for image, values in enumerate(arrays):
        joined[..., image, : values.shape[-1]] = values[..., 0, :]
    return joined
