"""Makes a run's examples, passing each image through every frozen trunk only once."""

import functools
import hashlib
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from easal_jax.datasets import Dataset, Record
from easal_jax.model.classifiers.network import TowerOptions
from easal_jax.model.frozen_trunk import FrozenTrunk
from easal_jax.model.fusion import Scene
from easal_jax.model.pretrained import assign_weights, checked_params
from easal_jax.model.weights import Weights, serialise_tree
from easal_jax.proposals import Proposal
from easal_jax.proposals.labelling import Labeller
from easal_jax.training.engine.features import cache_features
from easal_jax.training.gaze.data import Data
from easal_jax.training.gaze.examples import Example, make_examples
from easal_jax.training.gaze.long_images import part_hashes, with_parts
from easal_jax.training.gaze.start import Start
from easal_jax.training.mesh import together


class Supply:
    """The examples for one model."""

    def __init__(
        self,
        start: Start,
        config: ConfigDict,
        weights: Weights,
        cached: bool,
        progress: bool,
    ) -> None:
        """If `cached`, the examples have the trunk's features, and it need not run again."""
        self._start = start
        self._config = config
        self._weights = weights
        self._cached = cached
        self._progress = progress

    def examples(self, data: Data, portion: Dataset, mirror: bool = False) -> list[Example]:
        """Those of a portion of the data. All processes must call it, since they share the work."""
        model = self._start.model.config
        cut = with_parts(portion, model.trunk)
        data = data._replace(hashes=part_hashes(cut, data.hashes))
        views = []
        if self._cached:
            views.append(self._features(self._own_trunk, data, cut, mirrored=False))
        if self._cached and mirror:
            views.append(self._features(self._own_trunk, data, cut, mirrored=True))
        scenes = self._scenes(data, portion) if model.readout.sentiment else {}
        return make_examples(cut, model, self._config, scenes, views)

    def _scenes(self, data: Data, portion: Dataset) -> dict[str, Scene]:
        model = self._start.model
        files = {}
        if data.objects.need_classifier and model.classifier and model.classifier.trunk:
            found = self._features(self._classifiers_trunk, data, portion, mirrored=False)
            files = dict(zip(portion, found, strict=True))

        def label(record: Record, proposals: list[Proposal]) -> list[Proposal]:
            features = [np.load(files[record]).astype(np.float32)] if files else None
            return self._labeller.label([record.pixels()], [proposals], features)[0]

        return data.objects.scenes(portion, model.config.trunk, label, self._progress)

    @functools.cached_property
    def _labeller(self) -> Labeller:
        model = self._start.model
        assert model.classifier  # `make_plan` saw to that.
        files = assign_weights(self._weights, [model])
        options = TowerOptions(files, self._config.method or None, cached=True)
        return Labeller(model.classifier, lambda: self._classifiers_trunk[0], options)

    @functools.cached_property
    def _own_trunk(self) -> tuple[FrozenTrunk, str]:
        model = self._start.model
        digest = model.trunk_digest or ""
        if model.trunk:
            digest += hashlib.sha256(serialise_tree(model.trunk)).hexdigest()
        method = self._config.method or None
        params = model.trunk_params(self._start.pretrained)
        return FrozenTrunk(model.config.trunk, params, method), digest

    @functools.cached_property
    def _classifiers_trunk(self) -> tuple[FrozenTrunk, str]:
        model = self._start.model
        classifier = model.classifier
        assert classifier and classifier.trunk
        trunk, digest = classifier.trunk, str(classifier.trunk_digest)
        if not model.trunk and (trunk, digest) == (model.config.trunk, model.trunk_digest):
            return self._own_trunk
        files = assign_weights(self._weights, [model])
        params = checked_params("the classifier", trunk, digest, files)
        return FrozenTrunk(trunk, params, self._config.method or None), digest

    def _features(
        self, trunk: tuple[FrozenTrunk, str], data: Data, portion: Dataset, mirrored: bool
    ) -> list[Path]:
        cache = functools.partial(
            cache_features, *trunk, hashes=data.hashes, mirrored=mirrored, progress=self._progress
        )
        with together():
            cache(portion.records[jax.process_index() :: jax.process_count()])
        return cache(portion.records)  # Where hosts do not share a cache, this computes the rest.
