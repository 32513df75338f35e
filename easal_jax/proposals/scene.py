"""Reduces objects and their sentiments to what the sentiment branch takes."""

from collections.abc import Iterable

import numpy as np

from _affect_jax.errors import InputError
from easal_jax.base.images import resize
from easal_jax.base.sentiments import SENTIMENTS
from easal_jax.datasets.record import Patch, union
from easal_jax.model.fusion import Scene
from easal_jax.proposals.proposal import Proposal, check_proposals


def make_scene(
    proposals: Iterable[Proposal], image_size: tuple[int, int], grid: tuple[int, int]
) -> Scene:
    """Merges each sentiment's masks, and reduces them to the features' grid."""
    patches, counts = _by_sentiment(proposals, image_size)
    masks = np.zeros((*grid, len(SENTIMENTS)), np.float32)
    for channel, own in patches.items():
        masks[..., channel] = resize(union(own, image_size).astype(np.float32), grid)
    return Scene(masks, counts)


def draw_scene(proposals: Iterable[Proposal], image_size: tuple[int, int]) -> Scene:
    """The masks as a uint8 picture of the image's size, to be cut as the image is. 255 is full."""
    patches, counts = _by_sentiment(proposals, image_size)
    masks = np.zeros((*image_size, len(SENTIMENTS)), np.uint8)
    for channel, own in patches.items():
        masks[union(own, image_size), channel] = 255
    return Scene(masks, counts)


def reduce_scene(drawn: Scene, grid: tuple[int, int]) -> Scene:
    """A scene from `draw_scene`, or a piece of it, on the features' grid."""
    return Scene(resize(np.asarray(drawn.masks), grid) / np.float32(255), drawn.counts)


def _by_sentiment(
    proposals: Iterable[Proposal], image_size: tuple[int, int]
) -> tuple[dict[int, list[Patch]], np.ndarray]:
    """The objects of each sentiment that has any, by its channel; and the scene's `counts`."""
    proposals = list(proposals)
    check_proposals(proposals, image_size)
    patches: dict[int, list[Patch]] = {}
    for number, proposal in enumerate(proposals, start=1):
        if proposal.sentiment is None:
            raise InputError(f"proposal {number}: has no sentiment")
        patches.setdefault(SENTIMENTS.index(proposal.sentiment), []).append(proposal.patch)
    return patches, np.array([len(proposals), len(patches)], np.float32)
