"""Intervals and p values for differences, and their correction for the number of comparisons."""

import numpy as np
import polars as pl
from scipy import special

from _affect_jax.corrections import holm

CONFIDENCE = 0.95
TEST_COLUMNS = ("difference", "stderr", "low", "high", "p")
_FAR_TAIL = 0.01
_MANY_SHOWINGS = 10_000


def tested(
    difference: np.ndarray, stderr: np.ndarray, df: np.ndarray | None = None
) -> pl.DataFrame:
    """The `TEST_COLUMNS` of two-sided tests: normal ones, or Student's with `df`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = np.where(difference == 0, 0 * stderr, np.abs(difference) / stderr)
    upper = (1 + CONFIDENCE) / 2
    if df is None:
        tail, reach = special.ndtr(-distance), special.ndtri(upper)
    else:
        tail, reach = special.stdtr(df, -distance), special.stdtrit(df, upper)
    margin = reach * stderr
    columns = difference, stderr, difference - margin, difference + margin, 2 * tail
    return pl.DataFrame(dict(zip(TEST_COLUMNS, columns, strict=True)), nan_to_null=True)


def presence_tests(
    difference: np.ndarray, stderr: np.ndarray, picked: np.ndarray, offered: np.ndarray
) -> pl.DataFrame:
    """`tested`, for differences of two presences that rest on the counts [2, rows].

    With few showings the normal tail is too thin, and a correction for many comparisons looks
    far into it. So a p below 0.01 goes only as low as Fisher's exact test of the counts allows.
    """
    tests = tested(difference, stderr).with_columns(pl.col("low", "high").clip(-1, 1))
    p = tests["p"].to_numpy().copy()
    in_doubt = (p < _FAR_TAIL) & (offered.min(0) >= 1) & (offered.sum(0) < _MANY_SHOWINGS)
    if in_doubt.any():
        exact = _fishers_mid_p(picked[:, in_doubt].round(), offered[:, in_doubt].round())
        p[in_doubt] = np.maximum(p[in_doubt], np.minimum(exact, _FAR_TAIL))
    return tests.with_columns(p=pl.Series(p, nan_to_null=True))


def _fishers_mid_p(picked: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """From counts [2, tables]."""
    from scipy import stats  # It is slow to import, and only small counts need it.

    tables, table = np.unique(np.vstack([picked, offered]), axis=1, return_inverse=True)
    first, second, first_offered, second_offered = tables
    null = stats.hypergeom(first_offered + second_offered, first + second, first_offered)
    beyond = np.minimum(null.cdf(first - 1), null.sf(first))
    return (2 * beyond + null.pmf(first))[table.ravel()]


def with_holm(table: pl.DataFrame, families: int = 1) -> pl.DataFrame:
    """Adds `p_adjusted`, by Holm's method, for a table that is one of so many equal families."""
    adjusted = holm(table["p"].to_numpy())
    return table.with_columns(
        p_adjusted=pl.Series(np.minimum(families * adjusted, 1), nan_to_null=True)
    )
