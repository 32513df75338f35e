"""Emotion degrees from game logs, by a vectorized Bradley-Terry fit.

table = bt_jax.fit("log.csv")
"""

from typing import TYPE_CHECKING

from _affect_jax import __version__ as __version__
from _affect_jax.errors import InputError as InputError
from _affect_jax.lazy import lazy_exports

if TYPE_CHECKING:
    from bt_jax.logs.reading import read_log as read_log
    from bt_jax.study import fit as fit

_NAMES_BY_MODULE = {
    "study": ["fit", "ConvergenceWarning"],
    "options": ["Options"],
    "logs.reading": ["read_log"],
    "logs.record": ["Log"],
    "fitting.estimation": ["estimate"],
    "fitting.results": ["Estimate"],
    "players": ["player_agreement"],
    "planning": ["next_words"],
    "reporting.analysis": ["report", "Report"],
    "simulation": ["simulate", "Crowd"],
    "selection": ["select_paper", "select_adaptive"],
    "scoring": ["points", "word_points", "rho", "round_rho", "phi", "alpha"],
    "core.trials": ["Trials", "pair_counts"],
    "core.prior": ["Prior"],
    "core.solver": ["solve", "newton", "Solution"],
    "core.objectives": [
        *["BRADLEY_TERRY", "PAPER", "LUCE", "Objective"],
        *["bradley_terry_loss", "paper_loss", "luce_loss"],
    ],
}
_MODULE_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = ["InputError"]
__all__ += _MODULE_BY_NAME
__getattr__ = lazy_exports(__name__, _MODULE_BY_NAME)


def __dir__() -> list[str]:
    return __all__
