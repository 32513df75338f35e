"""The position effect: what a word gains by its place, such as the left side or the home field."""

import dataclasses
from typing import NamedTuple

import numpy as np
import polars as pl

from _affect_jax.errors import InputError
from bt_jax.fitting import programs
from bt_jax.fitting.chunks import Chunk
from bt_jax.fitting.coupling import fixed_point
from bt_jax.fitting.problem import Problem

MAX_PLACES = 24
_NUDGE = 3e-3
# The least curvature at which an effect can be told from the words' own scores.
_LEAST_CURVATURE = 1e-3


class PositionEffect(NamedTuple):
    """What is added to a word's score at each place. All images share it.

    Attributes:
        effect: [places], which sum to zero.
        covariance: [places, places].
        p: The p-value of the test that no place is preferred.
        sensitivity: [cells, places] how each score would change with each effect.
    """

    effect: np.ndarray
    covariance: np.ndarray
    p: float
    sensitivity: np.ndarray

    def table(self) -> pl.DataFrame:
        """The columns `position`, counted from 1, `effect` and `stderr`."""
        position = np.arange(len(self.effect)) + 1
        stderr = np.sqrt(np.diag(self.covariance))
        return pl.DataFrame({"position": position, "effect": self.effect, "stderr": stderr})

    def describe(self) -> str:
        """A sentence for the summary."""
        _, effect, stderr = self.table().to_numpy().T
        if len(effect) == 2:
            gains = f"the first place gains {2 * effect[0]:.3f} (stderr {2 * stderr[0]:.3f})"
            return f"Position effect: {gains} over the second; p = {self.p:.2g}."
        places = ", ".join(f"{value:+.3f}" for value in effect)
        return (
            f"Position effect, from the first place to the last: {places} "
            f"(stderr up to {stderr.max():.3f}); p = {self.p:.2g}."
        )


def fit_positions(problem: Problem, scores: np.ndarray) -> PositionEffect:
    """Fits the effects jointly with the scores. `scores` [cells] is a guess, and is updated."""
    from scipy import linalg, special  # Slow to import.

    basis = linalg.null_space(np.ones((1, _count_places(problem))))
    profile = _Profile(problem, basis, scores)
    start = np.zeros(basis.shape[1])
    first_curvature, _ = profile.linearized(start)

    def improved(effects: np.ndarray) -> np.ndarray:
        step = np.linalg.solve(first_curvature, profile.slope(effects))
        return effects - step / max(1, np.abs(step).max())

    effects = fixed_point(improved, start, 1e-6, "the position effect")
    curvature, sensitivity = profile.linearized(effects)
    covariance, freedom = np.linalg.inv(curvature), 1e9
    log = problem.layout.log
    may_depend = log.has_players or problem.layout.has_repeats
    if may_depend or not problem.estimator.is_always_exact(log):
        filling, freedom = profile.slope_variance(effects, sensitivity)
        covariance = covariance @ filling @ covariance
    statistic = effects @ np.linalg.solve(covariance, effects) / len(effects)
    p = float(special.fdtrc(len(effects), freedom, statistic))
    return PositionEffect(basis @ effects, basis @ covariance @ basis.T, p, sensitivity @ basis.T)


def _count_places(problem: Problem) -> int:
    position = problem.layout.log.position
    if not problem.estimator.takes_offsets:
        raise InputError(f"the model {problem.model} cannot fit a position effect")
    if position is None:
        raise InputError(
            "a position effect needs the order in which words were shown: "
            "read the log with positions=True"
        )
    places = int(position.max()) + 1
    if not 2 <= places <= MAX_PLACES:
        raise InputError(
            f"a position effect needs 2 to {MAX_PLACES} places; the log has {places:,}"
        )
    return places


@dataclasses.dataclass(frozen=True)
class _Profile:
    """The objective as a function of the effects alone, in a `basis` of those that sum to zero."""

    problem: Problem
    basis: np.ndarray
    scores: np.ndarray

    def slope(self, effects: np.ndarray) -> np.ndarray:
        """The gradient, once `scores` are fitted to these effects."""
        current = dataclasses.replace(self.problem, place_effects=self.basis @ effects)

        def work(chunk: Chunk) -> np.ndarray:
            solved = current.solve(chunk, self.scores).scores
            self.scores[chunk.cells] = chunk.by_cell(solved)
            gradients = np.asarray(current.run(programs.trial_gradients, chunk, solved))
            weighted = gradients * np.asarray(chunk.trials.weight)[:, None]
            return np.bincount(current.places(chunk).ravel(), weighted.ravel(), len(self.basis))

        return sum(current.map(work)) @ self.basis + effects / self.problem.prior_sd**2

    def linearized(self, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curvature, and [cells, effects] the derivatives of the scores."""
        nudged = [
            (self.slope(effects + nudge), self.scores.copy())
            for nudge in _NUDGE * np.eye(len(effects))
        ]
        here = self.slope(effects)
        curvature = np.stack([slope - here for slope, _ in nudged]) / _NUDGE
        curvature = (curvature + curvature.T) / 2
        if np.linalg.eigvalsh(curvature)[0] < _LEAST_CURVATURE:
            raise InputError(
                "the position effect has no finite estimate: words keep their places, or one "
                "place always wins. Use a smaller --prior_sd, or fit without --position"
            )
        return curvature, np.stack([moved - self.scores for _, moved in nudged], 1) / _NUDGE

    def slope_variance(
        self, effects: np.ndarray, sensitivity: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The variance of the slope and its degrees of freedom, with each player as one draw.

        A player's liking for a place is the same with every image.
        """
        current = dataclasses.replace(self.problem, place_effects=self.basis @ effects)
        log = current.layout.log

        def work(chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
            solved = chunk.spread(self.scores)
            gradients = np.asarray(current.run(programs.trial_gradients, chunk, solved))
            moves = np.stack([chunk.spread(each).ravel() for each in sensitivity.T], -1)
            reach = self.basis[current.places(chunk)]
            reach += moves[chunk.word_slots]
            pulls = np.einsum("skn,skne->sne", gradients, reach)
            return chunk.rows, pulls.reshape(-1, len(effects))[chunk.row_slots]

        pulls = np.empty((len(log), len(effects)))
        for rows, values in current.map(work):
            pulls[rows] = values
        weighted = pulls * log.count[:, None]
        is_named = (log.players != "").to_numpy()[log.player]
        named_players = len(np.unique(log.player[is_named]))
        # Too few players cannot show how several effects vary together.
        if named_players <= 2 * len(effects):
            is_named, named_players = np.zeros(len(log), bool), 0
        by_player = np.zeros((len(log.players), len(effects)))
        np.add.at(by_player, log.player[is_named], weighted[is_named])
        draws = named_players + log.count[~is_named].sum(dtype=float)
        freedom = max(draws - len(effects), 1)
        variance = by_player.T @ by_player + weighted[~is_named].T @ pulls[~is_named]
        from_prior = np.eye(len(effects)) / self.problem.prior_sd**2
        return variance * draws / freedom + from_prior, freedom
