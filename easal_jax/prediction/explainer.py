"""Explains a photograph: what draws gaze in it, and how viewers would feel about it."""

import dataclasses
import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from _affect_jax.storage.files import StrPath
from easal_jax.base.defaults import DEFAULT_MODEL
from easal_jax.base.images import ImageLike, as_pixels
from easal_jax.model.classifiers.network import TowerOptions
from easal_jax.model.find_classifier import read_classifier
from easal_jax.model.folder import find_model, read_model
from easal_jax.model.method import method_for
from easal_jax.model.parts import plan_parts
from easal_jax.model.pretrained import assign_weights
from easal_jax.model.weights import Weights
from easal_jax.prediction.drawing.legend import Gauge
from easal_jax.prediction.prediction import Prediction
from easal_jax.prediction.predictor import Predictor
from easal_jax.prediction.rater import Rater, Rating
from easal_jax.proposals.gaze_regions import find_gaze_regions
from easal_jax.proposals.proposal import Proposal


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explanation(Prediction):
    """A `Prediction`, with how viewers would rate the whole photograph.

    Attributes:
        rating: As from `Rater.rate`.
        scale: The lowest and the highest rating.
    """

    rating: Rating
    scale: tuple[float, float]

    def _gauges(self) -> list[Gauge]:
        rating = self.rating
        valence = rating.valence, (rating.valence_low, rating.valence_high)
        arousal = rating.arousal, (rating.arousal_low, rating.arousal_high)
        gauges = [
            Gauge("Valence", *valence, self.scale, ("unpleasant", "pleasant")),
            Gauge("Arousal", *arousal, self.scale, ("calm", "exciting")),
        ]
        return [gauge for gauge in gauges if not math.isnan(gauge.value)]


class Explainer:
    """A gaze model with an affect model; `load_explainer` makes one. Safe in many threads."""

    def __init__(self, predictor: Predictor, rater: Rater) -> None:
        self.predictor, self.rater = predictor, rater

    def explain(self, image: ImageLike, proposals: Sequence[Proposal] | None = None) -> Explanation:
        """Explains an image by these objects, or else by the few regions that draw most gaze."""
        return self.explain_batch([(as_pixels(image), proposals or ())], proposals is None)[0]

    def explain_batch(
        self, scenes: Sequence[tuple[np.ndarray, Sequence[Proposal]]], find_regions: bool
    ) -> list[Explanation]:
        """For a few pairs of a photograph and its proposals, which found regions may replace."""
        photographs = [photograph for photograph, _ in scenes]
        # In its own thread, so that SigLIP's weights are read while the gaze model runs.
        with ThreadPoolExecutor(1) as pool:
            features = pool.submit(self.rater.features, photographs)
            if find_regions:
                predictions = self._with_regions(photographs)
            else:
                predictions = self.predictor.explain_batch(scenes)
        ratings = self.rater.rate_features(features.result())
        return [
            Explanation(
                one.photograph,
                one.density,
                one.objects,
                one.gate,
                one.things,
                rating=rating,
                scale=self.rater.scale,
            )
            for one, rating in zip(predictions, ratings, strict=True)
        ]

    def _with_regions(self, photographs: Sequence[np.ndarray]) -> list[Prediction]:
        """The regions come from the plain map, so they never change it."""
        predictor, predictions = self.predictor, []
        for photograph in photographs:
            plain, features = predictor.predict_with_features(photograph)
            parts = plan_parts(predictor.trunk.config, photograph.shape[:2])
            regions = find_gaze_regions(plain.density, features, parts.length if parts else 1)
            (labelled,) = predictor.label_batch([(photograph, regions)])
            predictions.append(dataclasses.replace(plain, objects=tuple(labelled)))
        return predictions


def load_explainer(
    name: StrPath = DEFAULT_MODEL,
    *,
    affect: StrPath | None = None,
    weights: Weights = None,
    precision: str | None = None,
    centre_bias: bool = True,
) -> Explainer:
    """Loads a gaze model, and the affect model that rates its photographs and objects.

    Args:
        name: A shipped model's name, or a model folder.
        affect: As `name` for `load_affect`. By default the gaze model's own, or else the shipped.
        weights: As for `load`. SigLIP's file may be among them.
        precision: As for `load`.
        centre_bias: Likewise.
    """
    model = read_model(find_model(name))
    classifier = model.classifier
    if affect or not classifier or classifier.kind != "affect":
        affect = affect or DEFAULT_MODEL
        classifier = read_classifier(affect)
    model = dataclasses.replace(model, classifier=classifier)
    files, method = assign_weights(weights, [model]), method_for(precision)
    rater = Rater(os.fspath(affect or name), classifier, TowerOptions(files, method))
    return Explainer(Predictor(os.fspath(name), model, files, method, centre_bias), rater)
