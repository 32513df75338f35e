"""Decides whether an image is predicted in pieces, and takes its pieces through a model."""

import dataclasses
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jax import Array

from easal_jax.model.config import ReadoutConfig
from easal_jax.model.density import resize_density
from easal_jax.model.frozen_trunk import FrozenTrunk, Images
from easal_jax.model.fusion import Scene
from easal_jax.model.parts import Parts, Seen, part_size, place_preference, plan_parts, see
from easal_jax.model.readout import Readout
from easal_jax.model.weights import Params
from easal_jax.prediction.pieces.display import Display
from easal_jax.prediction.pieces.finding import find_layout
from easal_jax.proposals.scene import reduce_scene

Pieces = Parts | Display


@dataclasses.dataclass(frozen=True)
class PieceRunner:
    """A model, as far as pieces need it.

    Attributes:
        trunk: Its trunk.
        config: Its readout's shape.
        readout: Its readout's parameters, as predictions use them.
        neutral_bias: As in `StoredModel`.
        centre_bias: Whether places may be preferred. If not, displays are taken apart.
    """

    trunk: FrozenTrunk
    config: ReadoutConfig
    readout: Params
    neutral_bias: np.ndarray | None
    centre_bias: bool

    def plan(self, photograph: np.ndarray) -> Pieces | None:
        """None for an image that is seen whole."""
        trunk, shape = self.trunk.config, photograph.shape[:2]
        parts = plan_parts(trunk, shape)
        layout = None if self.centre_bias else find_layout(photograph)
        return Display(layout, shape, part_size(trunk)) if layout else parts

    def density(
        self,
        photograph: np.ndarray,
        pieces: Pieces,
        scene: Scene | None = None,
        keep: Callable[[np.ndarray], None] | None = None,
    ) -> np.ndarray:
        """The density at the photograph's size.

        Args:
            photograph: As uint8 HxWx3.
            pieces: Its `plan`.
            scene: Its objects, from `draw_scene`.
            keep: Is given the features of each of a long image's parts, in order.
        """
        seen = self._see(pieces.cut(photograph), pieces.cut_scene(scene) if scene else [], keep)
        if isinstance(pieces, Display):
            return pieces.join(seen)
        whole = None
        if pieces.share < 1:
            (whole,) = self._see([photograph], [scene] if scene else []).densities
        joined = pieces.join(seen, place_preference(self.readout, self.neutral_bias), whole)
        return resize_density(np.asarray(joined), photograph.shape[:2])

    def _see(
        self,
        pictures: Sequence[np.ndarray],
        drawn_scenes: Sequence[Scene],
        keep: Callable[[np.ndarray], None] | None = None,
    ) -> Seen:
        """The pictures have one size, and either all of them have a scene, or none."""
        grid = self.trunk.config.grid(pictures[0].shape[:2])
        scenes = [reduce_scene(drawn, grid) for drawn in drawn_scenes]
        densities, log_pulls = [], []
        for positions, images in self.trunk.batches(pictures):
            used = slice(len(positions))
            scene = stack_scenes([scenes[at] for at in positions], len(images)) if scenes else None
            features = features_given(scene, images, self.trunk, self.config, self.readout)
            seen = see(self.config, self.readout, features, scene)
            densities.append(np.asarray(seen.densities)[used])
            log_pulls.append(np.asarray(seen.log_pulls)[used])
            if keep:
                for one in np.asarray(features)[used]:
                    keep(one)
        return Seen(np.concatenate(densities), np.concatenate(log_pulls))


def stack_scenes(scenes: Sequence[Scene], rows: int) -> Scene:
    """As one of the trunk's batches, whose spare rows repeat the first scene."""
    padded = [*scenes, *[scenes[0]] * (rows - len(scenes))]
    return Scene(*map(np.stack, zip(*padded, strict=True)))


def features_given(
    scene: Scene | None,
    images: Images,
    trunk: FrozenTrunk,
    config: ReadoutConfig,
    readout: Params,
) -> Array:
    """The features of one of the trunk's batches, which its objects change under early fusion."""
    if scene is not None and config.fuses_early:
        images = _fuse_early(config, readout, images, scene)
    return trunk(images)


@jax.jit(static_argnames="config")
def _fuse_early(config: ReadoutConfig, params: Params, images: Array, scene: Scene) -> Array:
    return Readout(config).bind({"params": params}).fusion.early(images, scene)
