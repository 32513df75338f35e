"""The interface of an estimator."""

import abc
import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from bt_jax.core.objectives import Derivatives, Objective
from bt_jax.core.prior import Prior
from bt_jax.core.trials import Array, Shape, Trials
from bt_jax.logs.record import Log


@dataclasses.dataclass(frozen=True)
class Estimator(abc.ABC):
    """A way to turn trials into scores. It must give `objective` and `by_trial`.

    Attributes:
        note: A sentence for the summary, if `suited_to` made a change that users should know of.
    """

    note: str = dataclasses.field(default="", compare=False, kw_only=True)
    max_words: ClassVar[int] = 12_000
    """The most different words that one image may have."""
    takes_offsets: ClassVar[bool] = True
    """Whether the objective heeds `Trials.offset`, which carries the position effect."""
    unsettled_share: ClassVar[float] = 0.0
    """How much of the prior's variance a word that never won keeps, as simulation shows."""

    @property
    @abc.abstractmethod
    def objective(self) -> Objective:
        """What is minimized. If it is not centred, scores are relative to players' thresholds."""

    @abc.abstractmethod
    def by_trial(self, scores: jax.Array, trials: Trials, evidence: Any) -> Derivatives:
        """What one copy of each trial adds to the derivatives: [K, N] and [K, K, N]."""

    def suited_to(self, log: Log) -> "Estimator":
        """The estimator for what this log's players were offered."""
        return self

    def evidence(self, trials: Trials, shape: Shape) -> Any:
        """The data that the objective takes, given the scores' shape."""
        return trials

    def first_guess(self, evidence: Any, shape: Shape, prior: Prior) -> jax.Array:
        """[V, B] the scores to start from."""
        return jnp.zeros(shape)

    def gradient_variance(self, by_trial: Derivatives, trials: Trials) -> Derivatives:
        """The variance to expect of each trial's gradient. For a likelihood it is the curvature."""
        return by_trial

    def is_exact(self, trials: Trials) -> Array:
        """[N] the trials for which that variance needs no check against the residuals."""
        return jnp.zeros(len(trials.shown), bool)

    def is_always_exact(self, log: Log) -> bool:
        """Whether Wald's errors hold for the whole log, if its trials are independent."""
        return False

    def held_out_loss(self, scores: jax.Array, trials: Trials) -> jax.Array:
        """[B] how badly scores predict other trials."""
        return self.objective.loss(scores, self.evidence(trials, scores.shape))
