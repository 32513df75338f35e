"""Predicts where people look in a photograph."""

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast, overload

import jax
import numpy as np
from jax import Array

from _affect_jax.errors import InputError
from easal_jax.base.images import ImageLike, as_pixels, likely_size
from easal_jax.base.parallel import default_workers, map_batches
from easal_jax.model.classifiers.network import TowerOptions
from easal_jax.model.density import gate_opening, read_out, resize_density
from easal_jax.model.folder import StoredModel, find_model
from easal_jax.model.frozen_trunk import FrozenTrunk, Images
from easal_jax.model.fusion import Scene
from easal_jax.model.method import Method, precision_name
from easal_jax.model.parts import Parts
from easal_jax.model.pretrained import assign_weights, checked_params
from easal_jax.model.weights import Params, Weights
from easal_jax.prediction.pieces.display import Display
from easal_jax.prediction.pieces.running import PieceRunner, Pieces, features_given, stack_scenes
from easal_jax.prediction.prediction import Prediction
from easal_jax.proposals.labelling import Labeller
from easal_jax.proposals.proposal import Proposal, check_proposals, lacks_sentiment
from easal_jax.proposals.scene import draw_scene, make_scene

if TYPE_CHECKING:
    from _affect_jax.storage.files import StrPath
    from easal_jax.model.easal import EASal
    from easal_jax.model.scanpaths.folder import StoredScanpaths
    from easal_jax.prediction.scanpaths.viewer import Viewer
    from easal_jax.proposals.reading import ProposalFile


class Predictor:
    """A model that is ready to predict; `load` makes one. Safe to call from many threads.

    Attributes:
        name: The shipped model's name, or the folder that it came from.
        model: Its config, weights and training images.
        trunk: Its trunk.
        centre_bias: Whether it prefers some places. If not, a display's things are seen apart.
    """

    def __init__(
        self,
        name: str,
        model: StoredModel,
        weights: Weights = None,
        method: Method | None = None,
        centre_bias: bool = True,
    ) -> None:
        self.name, self.model, self.centre_bias = name, model, centre_bias
        config = model.config
        self._files = assign_weights(weights, [model])
        self.trunk = FrozenTrunk(config.trunk, self._trunk_params(), method)
        flat = {} if centre_bias else {"centre_bias": _neutral_bias(name, model)}
        self._readout = jax.device_put(model.readout | flat)
        self._pieces = PieceRunner(
            self.trunk, config.readout, self._readout, model.neutral_bias, centre_bias
        )

        classifier = model.classifier
        reads = (classifier.trunk, classifier.trunk_digest) if classifier else None
        self._shares_trunk = not model.trunk and reads == (config.trunk, model.trunk_digest)
        tower = TowerOptions(self._files, self.trunk.method)
        self._labeller = Labeller(classifier, self._classifier_trunk, tower) if classifier else None

    @property
    def precision(self) -> str:
        """Of the trunk's arithmetic: one of `PRECISIONS`."""
        return precision_name(self.trunk.method)

    @property
    def files(self) -> tuple[Path, ...]:
        """Those in the model's folder, or none for a model that is only in memory."""
        with contextlib.suppress(InputError):
            return tuple(sorted(filter(Path.is_file, find_model(self.name).iterdir())))
        return ()

    @functools.cached_property
    def module(self) -> "EASal":
        """The whole network as a Flax module, which takes `{"params": self.params}`."""
        from easal_jax.model.easal import EASal  # chex is slow to import.

        config = self.model.config
        return EASal(config, config.trunk.differentiable_method(self.trunk.method))

    @functools.cached_property
    def params(self) -> Params:
        """The parameters of `module`, under `trunk` and `readout`."""
        with jax.ensure_compile_time_eval():  # The first use may be under `jit`.
            return {"trunk": jax.device_put(self._trunk_params()), "readout": self._readout}

    def log_density(self, images: jax.typing.ArrayLike, params: Params | None = None) -> Array:
        """The logarithm of `predict`, as a pure function for `jit`, `vmap`, `grad` and `jvp`.

        A long image is predicted in parts here too. A display is never taken apart.

        Args:
            images: RGB of any one size, [batch, height, width, 3], from 0 to 255.
            params: In place of `self.params`, as when they are being trained.

        Returns:
            float32 [batch, height, width]. Each image's exponentials sum to 1.
        """
        from easal_jax.model.log_density import log_density

        params = self.params if params is None else params
        return log_density(self.module, params, images, self.model.neutral_bias)

    @overload
    def predict(
        self, image: ImageLike, proposals: Sequence[Proposal] | None = None
    ) -> np.ndarray: ...

    @overload
    def predict(self, image: Sequence[ImageLike]) -> np.ndarray | list[np.ndarray]: ...

    def predict(
        self, image: ImageLike | Sequence[ImageLike], proposals: Sequence[Proposal] | None = None
    ) -> np.ndarray | list[np.ndarray]:
        """The density of fixations: float32, of the upright image's size, summing to 1.

        Args:
            image: A path, a PIL image, or a uint8 array: HxW, or HxWxC with 1, 3 or 4 channels.
                A batch is a BxHxWxC array or a list of images. It gives a BxHxW array, or a list
                if the sizes differ.
            proposals: One image's objects. They change the map only if `model.uses_objects`.
        """
        proposals = list(proposals or ())
        if not isinstance(image, list | tuple) and getattr(image, "ndim", None) != 4:
            photograph = as_pixels(cast(ImageLike, image))
            check_proposals(proposals, photograph.shape[:2])
            # Objects that cannot change the map need no sentiments.
            return self.explain(photograph, proposals if self.model.uses_objects else None).density
        if proposals:
            raise InputError("proposals belong to one image; for several, use explain_many")
        densities = list(self.predict_many(cast(Iterable[ImageLike], image)))
        is_one_size = len({density.shape for density in densities}) == 1
        return np.stack(densities) if is_one_size else densities

    def explain(self, image: ImageLike, proposals: Sequence[Proposal] | None = None) -> Prediction:
        """Like `predict`, with the objects and the gate, which is 0 unless they change the map."""
        return self.explain_batch([(image, proposals or ())])[0]

    def scanpaths(
        self,
        image: ImageLike,
        *,
        pixels_per_degree: float | None = None,
        scanpath_model: "StoredScanpaths | StrPath | None" = None,
    ) -> "Viewer":
        """Runs the trunk once, for next fixations and simulated observers. See `Viewer`."""
        from easal_jax.prediction.scanpaths.viewer import Viewer, key_of  # It imports Polars.

        photograph = as_pixels(image)
        return Viewer(
            self.predict(photograph),
            pixels_per_degree=pixels_per_degree,
            scanpath_model=scanpath_model,
            image_key=key_of(photograph),
        )

    def with_branch(self) -> "Predictor":
        """The same model, but objects change its map if it has a sentiment branch at all."""
        switched = copy.copy(self)
        switched.model = dataclasses.replace(self.model, objects_change_map=True)
        return switched

    def predict_many(self, images: Iterable[ImageLike]) -> Iterator[np.ndarray]:
        """Yields each image's density in order. Faster than a loop: it keeps every core busy."""
        return (one.density for one in self.explain_many((image, ()) for image in images))

    def explain_many(
        self, scenes: Iterable[tuple[ImageLike, Sequence[Proposal]]]
    ) -> Iterator[Prediction]:
        """Like `predict_many`, for pairs of an image and its proposals."""
        return map_batches(
            self.explain_batch,
            scenes,
            batch_size=self.trunk.batch_size,
            workers=default_workers(),
            kind=lambda scene: self.trunk.config.input_size(likely_size(scene[0])),
        )

    def explain_batch(
        self, scenes: Sequence[tuple[ImageLike, Sequence[Proposal]]]
    ) -> list[Prediction]:
        """The predictions for a few pairs of an image and its proposals."""
        photographs, proposals = self._checked(scenes, self.model.uses_objects)
        found: dict[int, Prediction] = {}
        for position, photograph in enumerate(photographs):
            if pieces := self._pieces.plan(photograph):
                found[position] = self._run_in_pieces(photograph, proposals[position], pieces)
        whole = [position for position in range(len(photographs)) if position not in found]
        for rows, images in self.trunk.batches([photographs[at] for at in whole]):
            positions = [whole[row] for row in rows]
            batch = [photographs[at] for at in positions], [proposals[at] for at in positions]
            found.update(zip(positions, self._run(images, *batch), strict=True))
        return [found[position] for position in range(len(photographs))]

    def predict_with_features(self, photograph: np.ndarray) -> tuple[Prediction, np.ndarray]:
        """An HxWx3 uint8 array's plain map, and its deepest features [rows, columns, channels]."""
        deepest = self.trunk.config.deepest_channels
        pieces = self._pieces.plan(photograph)
        if isinstance(pieces, Parts):
            kept: list[np.ndarray] = []
            density = self._pieces.density(
                photograph, pieces, keep=lambda part: kept.append(part[..., deepest].copy())
            )
            return Prediction(photograph, density), pieces.join_features(kept)
        (features,) = self.trunk.features([photograph])
        if pieces:
            return self._run_in_pieces(photograph, [], pieces), features[..., deepest]
        (grid,) = np.asarray(read_out(self.model.config.readout, self._readout, features[None]))
        density = resize_density(grid, photograph.shape[:2])
        return Prediction(photograph, density), features[..., deepest]

    def label_batch(
        self, scenes: Sequence[tuple[ImageLike, Sequence[Proposal]]]
    ) -> list[list[Proposal]]:
        """The proposals of a few images, each with a sentiment. No density is computed."""
        photographs, proposals = self._checked(scenes, need_sentiments=True)
        return self._labeller.label(photographs, proposals) if self._labeller else proposals

    def check_can_use(self, proposals: "ProposalFile") -> None:
        """Fails, before any work, if the file lacks sentiments that this model needs."""
        if proposals.unlabelled and self.model.uses_objects and not self._labeller:
            raise self._no_classifier(f"{proposals.path}: has proposals with no sentiment")

    def _checked(
        self, scenes: Sequence[tuple[ImageLike, Sequence[Proposal]]], need_sentiments: bool
    ) -> tuple[list[np.ndarray], list[list[Proposal]]]:
        photographs = [as_pixels(image) for image, _ in scenes]
        proposals = [list(objects) for _, objects in scenes]
        for photograph, objects in zip(photographs, proposals, strict=True):
            check_proposals(objects, photograph.shape[:2])
            if need_sentiments and not self._labeller and lacks_sentiment(objects):
                raise self._no_classifier("a proposal has no sentiment")
        return photographs, proposals

    def _no_classifier(self, problem: str) -> InputError:
        return InputError(f"{problem}, and {self.name} has no sentiment classifier")

    def _run(
        self, images: Images, photographs: list[np.ndarray], proposals: list[list[Proposal]]
    ) -> list[Prediction]:
        """`images` is one of the trunk's batches, and may have more rows than the others."""
        config, scene, gates = self.model.config.readout, None, np.zeros(len(images))
        fuses = self.model.uses_objects and any(proposals)
        features = None if fuses and config.fuses_early else self.trunk(images)
        if self._labeller and any(map(lacks_sentiment, proposals)):
            shared = np.asarray(features) if self._shares_trunk and features is not None else None
            proposals = self._labeller.label(photographs, proposals, shared)
        shapes = [photograph.shape[:2] for photograph in photographs]
        if fuses:
            grid = self.trunk.config.grid(shapes[0])
            scenes = [make_scene(*pair, grid) for pair in zip(proposals, shapes, strict=True)]
            scene = stack_scenes(scenes, len(images))
            gates = np.asarray(gate_opening(config, self._readout, scene))
        if features is None:
            features = features_given(scene, images, self.trunk, config, self._readout)
        grids = np.asarray(read_out(config, self._readout, features, scene))
        return [
            Prediction(photograph, resize_density(grid, shape), tuple(objects), float(gate))
            for photograph, grid, shape, objects, gate in zip(
                photographs, grids, shapes, proposals, gates, strict=False
            )
        ]

    def _run_in_pieces(
        self, photograph: np.ndarray, objects: list[Proposal], pieces: Pieces
    ) -> Prediction:
        if self._labeller and lacks_sentiment(objects):
            (objects,) = self._labeller.label([photograph], [objects])
        scene, gate = None, 0.0
        if self.model.uses_objects and objects:
            scene = draw_scene(objects, photograph.shape[:2])
            config = self.model.config.readout
            counts_alone = Scene(np.zeros(()), np.asarray(scene.counts)[None])
            gate = float(gate_opening(config, self._readout, counts_alone)[0])
        density = self._pieces.density(photograph, pieces, scene)
        things = pieces.layout.things if isinstance(pieces, Display) else ()
        return Prediction(photograph, density, tuple(objects), gate, things)

    def _trunk_params(self) -> Params:
        model = self.model
        pretrained = checked_params(self.name, model.config.trunk, model.trunk_digest, self._files)
        return model.trunk_params(pretrained)

    def _classifier_trunk(self) -> FrozenTrunk:
        if self._shares_trunk:
            return self.trunk
        classifier = self.model.classifier
        assert classifier and classifier.trunk
        user = f"{self.name}'s classifier"
        params = checked_params(user, classifier.trunk, classifier.trunk_digest, self._files)
        return FrozenTrunk(classifier.trunk, params, self.trunk.method)


def _neutral_bias(name: str, model: StoredModel) -> np.ndarray:
    if model.neutral_bias is not None:
        return model.neutral_bias
    bias = model.readout["centre_bias"]
    if bias.size > 1 and not model.config.readout.linear:
        raise InputError(
            f"{name}: its centre bias cannot be switched off, since only a finished run measures it"
        )
    return np.zeros_like(bias)
