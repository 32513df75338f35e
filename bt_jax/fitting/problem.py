"""A log with everything that is held fixed while its images are solved."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import optax

from bt_jax.core.prior import Prior
from bt_jax.core.solver import MAX_STEPS, Solution
from bt_jax.fitting import programs
from bt_jax.fitting.chunks import Chunk, Layout
from bt_jax.fitting.estimators import Estimator, find_estimator

_Result = TypeVar("_Result")


class Guide(NamedTuple):
    """What features say of each image's prior. Every image has a cell for every word.

    Attributes:
        mean: [images, words] added to the prior's mean.
        strength: [images] a factor on the prior's precision.
        doubt: [images] how many times the prior's variance the true scores have around the mean.
            It is above 1 for estimators that count evidence several times, since the prior that
            predicts best makes up for that.
    """

    mean: np.ndarray
    strength: np.ndarray
    doubt: np.ndarray


@dataclasses.dataclass(frozen=True)
class Problem:
    """Given these, images are independent of each other.

    Attributes:
        layout: The log and its cells.
        model: The name of an estimator.
        prior_sd: The independent prior's standard deviation.
        learned: A prior over the whole vocabulary, to use instead.
        guide: How either prior differs from image to image.
        thresholds: [players] each player's score for "nothing else fits".
        place_effects: [places] what a word gains by where it is shown.
        optimizer, max_steps: As for `solve`.
    """

    layout: Layout
    model: str
    prior_sd: float
    learned: Prior | None = None
    guide: Guide | None = None
    thresholds: np.ndarray | None = None
    place_effects: np.ndarray | None = None
    optimizer: optax.GradientTransformation | None = None
    max_steps: int = MAX_STEPS

    @functools.cached_property
    def estimator(self) -> Estimator:
        """The model's estimator for this log."""
        return find_estimator(self.model).suited_to(self.layout.log)

    def map(self, work: Callable[[Chunk], _Result]) -> Iterator[_Result]:
        """Runs `work` on each chunk."""
        _ = self.estimator  # Once, before the threads need it.
        return self.layout.map(work, self.thresholds)

    def solve(self, chunk: Chunk, start: np.ndarray | None = None) -> Solution:
        """Fits a chunk, from a guess for each of the layout's cells if there is one."""
        scores = np.zeros(chunk.shape.scores) if start is None else chunk.spread(start)
        settings = {
            # The prior's curvature bounds the scores' error by the gradient times its variance.
            "tolerance": max(1e-6 * min(1, 4 / self.prior_sd**2), 1e-10),
            "optimizer": self.optimizer,
            "max_steps": self.max_steps,
        }
        if not chunk.shape.is_large:
            solution: Solution = self.run(programs.fit, chunk, scores, **settings)
            return solution
        progress, is_unfinished = self.run(programs.begin, chunk, scores, **settings), True
        while is_unfinished:
            progress, is_unfinished = self.run(programs.advance, chunk, progress, **settings)
        solution = progress.solution
        return solution

    def run(self, program: Callable[..., Any], chunk: Chunk, scores: Any, **settings: Any) -> Any:
        """Calls one of `programs` under this estimator and prior."""
        return self.run_on(program, self.tiles(chunk), scores, **settings)

    def run_on(
        self, program: Callable[..., Any], tiles: programs.Tile, scores: Any, **settings: Any
    ) -> Any:
        """`run`, for tiles that the caller has made."""
        prior = self.prior(tiles.present.shape[1])
        return program(tiles, scores, estimator=self.estimator, prior=prior, **settings)

    def tiles(self, chunk: Chunk) -> programs.Tile:
        """The chunk's arrays, as the programs take them."""
        trials = chunk.trials
        if self.place_effects is not None:
            trials = trials._replace(offset=self.place_effects[self.places(chunk)])
        if self.guide is None:
            return programs.Tile(trials, chunk.present)
        return programs.Tile(
            trials,
            chunk.present,
            mean=chunk.spread(self.guide.mean.ravel()),
            strength=chunk.spread_by_image(self.guide.strength),
            doubt=chunk.spread_by_image(self.guide.doubt),
        )

    def places(self, chunk: Chunk) -> np.ndarray:
        """[S, K, N] where each of the chunk's words was shown."""
        assert self.layout.log.position is not None
        return chunk.slots.by_word(self.layout.log.position)

    def prior(self, words: int) -> Prior:
        """The prior that all images share, padded to this many words."""
        if self.learned is None:
            return Prior(1 / float(self.prior_sd) ** 2)
        padding = (0, words - np.size(self.learned.mean))
        return Prior(np.pad(self.learned.precision, padding), np.pad(self.learned.mean, padding))

    def prior_variances(self, chunk: Chunk) -> np.ndarray:
        """[S, V, B] the variance that each score has before any trial."""
        is_centred = self.estimator.objective.centred
        if self.learned is None:
            words = np.maximum(chunk.present.sum(1, keepdims=True), 1)
            share = 1 - is_centred / words
            variances = np.where(share > 0, self.prior_sd**2, 0) * share
        else:
            covariance = np.linalg.inv(self.learned.precision)
            variances = np.diag(covariance)
            if is_centred:
                variances = variances - 2 * covariance.mean(0) + covariance.mean()
            variances = np.pad(variances, (0, chunk.shape.words - len(variances)))[:, None]
        if self.guide is not None:
            factor = chunk.spread_by_image(self.guide.doubt / self.guide.strength)
            variances = variances * factor[:, None]
        return np.broadcast_to(variances, chunk.shape.scores)
