"""Trains a model's readout a little further, on any part of one study."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from easal_jax.datasets import Dataset
from easal_jax.model.folder import StoredModel
from easal_jax.model.weights import Params, flatten, merge_params, unflatten
from easal_jax.training.config import default_config
from easal_jax.training.engine.loop import run_course
from easal_jax.training.gaze.course import gaze_course
from easal_jax.training.gaze.data import Data
from easal_jax.training.gaze.examples import Example
from easal_jax.training.gaze.objects import Objects
from easal_jax.training.gaze.optimizer import partition
from easal_jax.training.gaze.pipeline import Batches
from easal_jax.training.gaze.scoring import Maps
from easal_jax.training.gaze.start import Start
from easal_jax.training.gaze.step import Totals, Trainer
from easal_jax.training.gaze.supply import Supply
from easal_jax.training.mesh import BatchLayout

_CENTRE_BIAS = "centre_bias"
_FEWEST_STEPS = 100
BATCH_SIZE = 4


class Shares(NamedTuple):
    """How much of training's change is kept, in the centre bias and in the other layers."""

    centre_bias: float
    layers: float


def recipe(only_centre_bias: bool, seed: int) -> ConfigDict:
    """No decay, which would pull away from the model; no mirroring, since gaze may lean one way."""
    config = default_config()
    config.update(seed=seed, epochs=8, learning_rate=3e-4, weight_decay=0.0, clip_norm=1.0)
    config.batch_size = BATCH_SIZE
    config.update(feature_dropout=0.0 if only_centre_bias else 0.2, frozen=())
    config.rate_multipliers = ((f"*/{_CENTRE_BIAS}", 40.0),)
    if only_centre_bias:
        config.update(frozen=("readout",), unfrozen=(f"*/{_CENTRE_BIAS}",))
    return config


class Refitter:
    """Every fit has the same number of steps, so all share one compiled step an input shape.

    Attributes:
        shape: The network without its sentiment branch, which gets no gradient and so stays.
        examples: The study's.
        choices: The `Shares` that are worth trying.
    """

    def __init__(
        self,
        model: StoredModel,
        pretrained: Params,
        dataset: Dataset,
        hashes: dict[str, str],
        config: ConfigDict,
        progress: bool,
    ) -> None:
        self.shape = model.config.without_sentiment()
        self._config = config
        self._progress = progress
        start = Start(dataclasses.replace(model, config=self.shape), pretrained, [])
        data = Data(dataset, hashes, "", Objects(dataset, config.data, 0))
        supply = Supply(start, config, weights=None, cached=True, progress=progress)
        self.examples = supply.examples(data, dataset)

        self._readout = model.readout
        self._neutral_bias = model.neutral_bias
        self._first, frozen = partition({"readout": model.readout}, config)
        self._layout = BatchLayout(config.batch_size, config.accumulate)
        self._frozen = self._layout.replicate(frozen)
        steps_per_epoch = self._batches(self.examples, training=True).steps_per_epoch
        steps = max(_FEWEST_STEPS, config.epochs * steps_per_epoch)
        self._trainer = Trainer(self.shape, config, steps, self._layout)
        self._state = self._trainer.first_state(self._first)
        layer_shares = (0.0,) if config.frozen else (0.0, 0.25, 0.5, 1.0)
        self.choices = [
            Shares(bias, layers) for bias in (0.25, 0.5, 1.0) for layers in layer_shares
        ]

    def fit(self, examples: Sequence[Example], title: str) -> Params:
        """The trained parameters, from the model's own. `title` is for the progress bar."""
        batches = self._batches(examples, training=True)
        advice = "this model cannot be adapted"
        course = gaze_course(self._trainer, batches, self._state, self._frozen, advice)
        return run_course(course, title=title, progress=self._progress)

    def maps(self, readout: Params) -> Maps:
        """The examples' densities under a whole readout."""
        return Maps(self.shape, {"readout": readout}, self._config, self._neutral_bias)

    def losses(self, trained: Params, examples: Sequence[Example]) -> np.ndarray:
        """The examples' summed loss under each of `choices`."""
        blends = [self._layout.replicate(self._blend(trained, one)) for one in self.choices]
        sums = np.zeros(len(blends))
        with self._batches(examples, training=False).one_epoch() as batches:
            for batch in batches:
                for index, params in enumerate(blends):
                    totals, _ = self._trainer.validate(params, self._frozen, batch)
                    sums[index] += Totals(*np.asarray(totals)).loss
        return sums

    def readout(self, trained: Params, shares: Shares) -> Params:
        """The whole readout, with these shares of the change."""
        return merge_params(self._readout, self._blend(trained, shares)["readout"])

    def _blend(self, trained: Params, shares: Shares) -> Params:
        first = flatten(self._first)
        blended = {}
        for path, leaf in flatten(trained).items():
            share = shares.centre_bias if _CENTRE_BIAS in path.split("/") else shares.layers
            blended[path] = first[path] + share * (leaf - first[path])
        return unflatten(blended)

    def _batches(self, examples: Sequence[Example], training: bool) -> Batches:
        return Batches(examples, self.shape.trunk, self._config, self._layout, training=training)
