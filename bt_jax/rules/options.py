"""The choices that shape a fit. Nothing heavy is imported, so commands check them at once."""

import dataclasses
import math
from collections.abc import Collection
from typing import NamedTuple

from _affect_jax.errors import InputError


class Model(NamedTuple):
    """What is known of an estimator without importing it.

    Attributes:
        summary: For `--help`.
        needs_prior: Whether its objective has no finite minimum.
    """

    summary: str
    needs_prior: bool = False


# Each name is that of a module in fitting/estimators.
MODELS = {
    "bt": Model("Bradley-Terry"),
    "paper": Model("the AffectI paper's objective", needs_prior=True),
    "luce": Model('Plackett-Luce, for which "nothing else fits" is evidence too'),
}
PRIORS = ("independent", "learned")
SELECTIONS = ("paper", "random", "adaptive")
OFFERS = ("free", "at_least_one", "fixed")
SIDES = ("left", "right")
UNRANKED = ("unseen", "last")
BETWEEN = ("images", "words")
POWER = 0.8
# An environment variable. If it is 1, as in the commands, traced programs are kept on disk.
KEEP_TRACES = "BT_JAX_KEEP_TRACES"
WORDS_A_TRIAL = 6
WITHIN_PETAL = 0.7
PRIOR_SD_RANGE = (1e-3, 1e6)


@dataclasses.dataclass(frozen=True)
class Options:
    """The estimator.

    Attributes:
        model: `bt` (Bradley-Terry), `paper` (AffectI's Eq. 2) or `luce` (Plackett-Luce with a
            "nothing else fits" option).
        prior: `independent`, or `learned` from all images.
        prior_sd: The independent prior's standard deviation; infinity is maximum likelihood.
        stderr: Whether to compute standard errors.
        position: Whether to fit an effect of the place where a word was shown.
    """

    model: str = "bt"
    prior: str = "independent"
    prior_sd: float = 2.0
    stderr: bool = True
    position: bool = False

    def __post_init__(self) -> None:
        check_choice("model", self.model, MODELS)
        check_choice("prior", self.prior, PRIORS)
        low, high = PRIOR_SD_RANGE
        if not (low <= self.prior_sd <= high or self.prior_sd == math.inf):
            raise InputError(
                f"prior_sd is {self.prior_sd}: it must be {low} to {high:,.0f}, or inf"
            )
        if self.prior_sd == math.inf and MODELS[self.model].needs_prior:
            raise InputError(
                f"{MODELS[self.model].summary} has no finite minimum: it needs a finite prior_sd"
            )
        if self.prior_sd == math.inf and self.prior == "learned":
            raise InputError(
                "the learned prior starts from the independent one: it needs a finite prior_sd"
            )


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    """Fails unless `value` is one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} is {value!r}: it must be one of {', '.join(choices)}")
