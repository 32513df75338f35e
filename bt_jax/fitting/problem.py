"""A log with everything that is held fixed while its images are solved."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import optax

from bt_jax.core.prior import Prior
from bt_jax.core.solver import MAX_STEPS, Solution
from bt_jax.fitting import programs
from bt_jax.fitting.chunks import Chunk, Layout

_Result = TypeVar("_Result")


@dataclasses.dataclass(frozen=True)
class Problem:
    """Given these, images are independent of each other.

    Attributes:
        layout: The log and its cells.
        model: `bt`, `paper` or `luce`.
        prior_sd: The independent prior's standard deviation.
        learned: A prior over the whole vocabulary, to use instead.
        thresholds: [players] each player's score for "nothing else fits".
        optimizer, max_steps: As for `solve`.
    """

    layout: Layout
    model: str
    prior_sd: float
    learned: Prior | None = None
    thresholds: np.ndarray | None = None
    optimizer: optax.GradientTransformation | None = None
    max_steps: int = MAX_STEPS

    def map(self, work: Callable[[Chunk], _Result]) -> Iterator[_Result]:
        """Runs `work` on each chunk."""
        return self.layout.map(work, self.thresholds)

    def solve(self, chunk: Chunk, start: np.ndarray | None = None) -> Solution:
        """Fits a chunk, from a guess for each of the layout's cells if there is one."""
        # The prior's curvature bounds the scores' error by the gradient times its variance.
        tolerance = max(1e-6 * min(1, 4 / self.prior_sd**2), 1e-10)
        solution: Solution = self.run(
            programs.fit,
            chunk,
            np.zeros(chunk.shown.shape) if start is None else chunk.spread(start),
            tolerance=tolerance,
            optimizer=self.optimizer,
            max_steps=self.max_steps,
        )
        return solution

    def run(self, program: Callable[..., Any], chunk: Chunk, scores: Any, **settings: Any) -> Any:
        """Calls one of `programs` under this model and prior."""
        prior = self._prior(chunk.shown.shape[1])
        return program(
            chunk.trials, chunk.present, scores, model=self.model, prior=prior, **settings
        )

    def _prior(self, words: int) -> Prior:
        if self.learned is None:
            return Prior(1 / self.prior_sd**2)
        padding = (0, words - len(self.learned.mean))
        return Prior(np.pad(self.learned.precision, padding), np.pad(self.learned.mean, padding))
