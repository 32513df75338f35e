"""Scores a trained model on unseen images, with and without their objects."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import polars as pl
from ml_collections import ConfigDict

from easal_jax.analysis.evaluation.run import evaluate
from easal_jax.base.images import resize
from easal_jax.datasets import Dataset, Record
from easal_jax.model.centre_bias import neutral_bias
from easal_jax.model.config import ModelConfig
from easal_jax.model.density import gate_opening, resize_density
from easal_jax.model.easal import EASal
from easal_jax.model.fusion import Scene
from easal_jax.model.parts import Seen, place_preference, plan_parts, see
from easal_jax.model.weights import Params
from easal_jax.training.gaze.examples import Example, learned_from
from easal_jax.training.gaze.record import WITH_OBJECTS, WITHOUT_OBJECTS
from easal_jax.training.gaze.step import apply_network

_NEUTRAL_BIAS_IMAGES = 128


class SplitScores(NamedTuple):
    """Means over a split's images, by metric.

    Attributes:
        images: How many were scored.
        without_objects: Those of the maps that `predict` writes without proposals.
        with_objects: Those with the images' objects, where they have any and the model takes them.
        gate_opened: Then, the share of the images in which the gate was above zero.
        left_out: Counts of what was not scored, by reason.
    """

    images: int
    without_objects: dict[str, float]
    with_objects: dict[str, float] | None
    gate_opened: float | None
    left_out: dict[str, int]


class Maps:
    """A model's densities of examples, at their images' sizes, from cached features if any.

    Attributes:
        neutral: The model's `neutral_bias` once it is known, which joining parts needs.
    """

    def __init__(
        self,
        model: ModelConfig,
        params: Params,
        config: ConfigDict,
        neutral: np.ndarray | None = None,
    ) -> None:
        self.neutral = neutral
        self._model = model
        self._params = jax.device_put(params)
        network = EASal(model, config.method or None)

        def features_of(params: Params, images: jax.Array, scene: Scene | None) -> Any:
            _, intermediates = apply_network(network, params, images, scene)
            return intermediates["features"]

        self._features_of = jax.jit(features_of)
        self._latest: tuple[Example, Any] | None = None

    def density(self, example: Example, with_objects: bool) -> np.ndarray:
        (grid,) = self._see([example], with_objects).densities
        if example.parts and (plan := plan_parts(self._model.trunk, example.record.shape)):
            preference = place_preference(self._params["readout"], self.neutral)
            grid = plan.join(self._see(example.parts, with_objects), preference, grid)
        return resize_density(np.asarray(grid), example.record.shape)

    def neutral_bias(self, examples: Sequence[Example]) -> np.ndarray:
        """The centre bias under which these examples' mean map is flat."""
        examples = learned_from(examples, self._model.trunk)
        stride = math.ceil(len(examples) / _NEUTRAL_BIAS_IMAGES)
        densities = (self.density(example, with_objects=False) for example in examples[::stride])
        return neutral_bias(np.asarray(self._params["readout"]["centre_bias"]), densities)

    def gate(self, example: Example) -> float:
        scene = _batch_of_one(example.scene)
        return float(gate_opening(self._model.readout, self._params["readout"], scene)[0])

    def _see(self, examples: Sequence[Example], with_objects: bool) -> Seen:
        each = []
        for example in examples:
            scene = _batch_of_one(example.scene) if with_objects else None
            features = self._features(example, scene)
            each.append(see(self._model.readout, self._params["readout"], features, scene))
        return Seen(*map(np.concatenate, zip(*each, strict=True)))

    def _features(self, example: Example, scene: Scene | None) -> Any:
        if example.features:
            return np.load(example.features[0])[None]
        early = self._model.readout.fuses_early
        if early or self._latest is None or self._latest[0] is not example:
            size = self._model.trunk.input_size(example.record.shape)
            images = resize(example.record.pixels(), size)[None]
            features = self._features_of(self._params, images, scene if early else None)
            self._latest = example, features
        return self._latest[1]


def score(
    maps: Maps,
    dataset: Dataset,
    examples: Sequence[Example],
    options: ConfigDict,
    progress: bool,
) -> tuple[SplitScores, pl.DataFrame]:
    """Scores the examples of `dataset` by a config's `score`, in the mean and each alone."""
    by_name = {example.record.name: example for example in examples}
    has_objects = any(one.scene and np.asarray(one.scene.counts).any() for one in examples)

    def density(with_objects: bool, record: Record) -> np.ndarray:
        return maps.density(by_name[record.name], with_objects)

    models = {WITHOUT_OBJECTS: functools.partial(density, False)}
    if has_objects:
        models[WITH_OBJECTS] = functools.partial(density, True)
    evaluation = evaluate(
        dataset,
        models,
        metrics=options.metrics,
        as_density=options.as_density,
        baselines=False,
        progress=progress,
    )
    gates = {name: maps.gate(one) if has_objects else 0.0 for name, one in by_name.items()}
    counts = {record.name: len(record.fixations) for record in dataset}
    image, given = pl.col("image"), pl.col("model") == WITH_OBJECTS
    rows = evaluation.scores.select("image", *evaluation.metrics, "model").with_columns(
        gate=pl.when(given).then(image.replace_strict(gates)),
        fixations=image.replace_strict(counts),
    )
    means = {
        name: rows.filter(model=name).select(evaluation.metrics).mean().row(0, named=True)
        for name in models
    }
    opened = float(np.mean([gate > 0 for gate in gates.values()])) if has_objects else None
    scores = SplitScores(
        len(dataset), means[WITHOUT_OBJECTS], means.get(WITH_OBJECTS), opened, dict(dataset.counts)
    )
    return scores, rows


def _batch_of_one(scene: Scene | None) -> Any:
    return jax.tree.map(lambda part: part[None], scene)
