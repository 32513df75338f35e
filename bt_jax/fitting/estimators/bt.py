"""Bradley-Terry, on the pairs that are cut from each trial."""

from typing import Any

import jax
import jax.numpy as jnp

from bt_jax.core import bradley_terry
from bt_jax.core.linalg import SMALL
from bt_jax.core.objectives import Derivatives, Objective
from bt_jax.core.prior import Prior
from bt_jax.core.trials import Array, Shape, Trials, pair_counts
from bt_jax.fitting.estimators.base import Estimator
from bt_jax.fitting.estimators.luce import Luce
from bt_jax.logs.record import BEST_WORST, TIE, Log

_LEAST_EVEN_GAMES = 0.5


class BradleyTerry(Estimator):
    """A chosen word beats every word after it. A tie is half a win for each."""

    unsettled_share = 1 / 3

    @property
    def objective(self) -> Objective:
        return bradley_terry.BRADLEY_TERRY

    def by_trial(self, scores: jax.Array, trials: Trials, evidence: Any) -> Derivatives:
        return bradley_terry.by_trial(scores, trials)

    def suited_to(self, log: Log) -> Estimator:
        if (log.form != BEST_WORST).any():
            return self
        note = "The best item is fitted as one choice, and the worst as another among the rest."
        return Luce(offers_none=False, note=note)

    def evidence(self, trials: Trials, shape: Shape) -> Any:
        # Counts of wins are quickest while they fit in the cache; past that, the trials are.
        if shape[0] > SMALL or trials.offset is not None:
            return trials
        return pair_counts(trials, shape)

    def first_guess(self, evidence: Any, shape: Shape, prior: Prior) -> jax.Array:
        # Near zero, the prior bends the loss as twice its precision in wins and in losses would.
        even_games = jnp.maximum(2 * prior.diagonal(), _LEAST_EVEN_GAMES)
        return bradley_terry.log_odds(evidence, shape, even_games)

    def gradient_variance(self, by_trial: Derivatives, trials: Trials) -> Derivatives:
        return bradley_terry.gradient_variance(by_trial, trials)

    def is_exact(self, trials: Trials) -> Array:
        return trials.shown <= 2

    def is_always_exact(self, log: Log) -> bool:
        return bool(log.shown.max() <= 2 and log.tied is None and (log.form != TIE).all())


ESTIMATOR = BradleyTerry()
