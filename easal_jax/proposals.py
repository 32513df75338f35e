"""Objects and their sentiments, reduced to what the sentiment branch takes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from _affect_jax.errors import InputError
from easal_jax.images import resize
from easal_jax.model.fusion import Scene
from easal_jax.sentiments import SENTIMENTS


class Proposal(NamedTuple):
    """One object: its boolean mask on the upright image, and one of `SENTIMENTS`."""

    mask: np.ndarray
    sentiment: str


def make_scene(
    proposals: Iterable[Proposal], image_size: tuple[int, int], grid: tuple[int, int]
) -> Scene:
    """Merges each sentiment's masks, and reduces them to the features' grid."""
    merged = np.zeros((len(SENTIMENTS), *image_size), bool)
    sentiments = []
    for number, (mask, sentiment) in enumerate(proposals, start=1):
        if sentiment not in SENTIMENTS:
            raise InputError(f"proposal {number}: {sentiment!r} is not one of {SENTIMENTS}")
        if np.shape(mask) != image_size:
            raise InputError(
                f"proposal {number}: its mask is {np.shape(mask)}, but the image is {image_size}"
            )
        merged[SENTIMENTS.index(sentiment)] |= np.asarray(mask, bool)
        sentiments.append(sentiment)
    masks = np.stack([resize(mask.astype(np.float32), grid) for mask in merged], axis=-1)
    return Scene(masks, np.array([len(sentiments), len(set(sentiments))], np.float32))
