"""`contrast`: from logs to a table of tests."""

import dataclasses
from collections.abc import Sequence
from typing import Unpack

import numpy as np
import polars as pl

from _affect_jax.errors import InputError, name_some, warn_of_data
from _affect_jax.text import counted
from bt_jax.fitting.contrasts.conditions import compare_conditions
from bt_jax.fitting.contrasts.inference import TEST_COLUMNS, presence_tests, tested, with_holm
from bt_jax.fitting.contrasts.lookup import find_name
from bt_jax.fitting.features import FeatureSource
from bt_jax.fitting.results import Estimate, check_wide_words
from bt_jax.fitting.standard_errors import unsettled_variances
from bt_jax.fitting.study import fit_study
from bt_jax.logs.names import name_key, name_keys, word_key
from bt_jax.logs.notices import warn_if_pooled
from bt_jax.logs.reading import LogSource, read_log
from bt_jax.logs.record import Log
from bt_jax.logs.settings import ReadingOptions
from bt_jax.rules.options import Options

_RESERVED = ("a", "b", "measure", "difference", "low", "high", "p", "p_adjusted")


def contrast(
    source: LogSource,
    *,
    words: Sequence[str] | None = None,
    images: Sequence[str] | None = None,
    conditions: Sequence[str] | None = None,
    model: str = Options.model,
    prior: str = Options.prior,
    prior_sd: float = Options.prior_sd,
    position: bool = False,
    features: FeatureSource = None,
    wide: bool = False,
    **reading: Unpack[ReadingOptions],
) -> pl.DataFrame:
    """Tests A less B, and returns what `bt_jax contrast` writes.

    Args:
        source, **reading: As for `read_log`. With `conditions`, `by` names their column.
        words: Two words, to compare by score within each image.
        images: Two images, to compare by the presence of each word.
        conditions: Two conditions, to compare overall, word by word and image by image.
        model, prior, prior_sd, position: As for `Options`.
        features: As for `fit`.
        wide: Whether the tests of different words share a row, as `difference_WORD` and so on.

    Raises:
        InputError: Unless just one pair is given, and the log has both its members.

    Warns:
        DataWarning: Naming whatever could not be compared.
    """
    pairs = {"words": words, "images": images, "conditions": conditions}
    given = {kind: pair for kind, pair in pairs.items() if pair is not None}
    if len(given) != 1:
        raise InputError("give one of words, images and conditions")
    [(kind, pair)] = given.items()
    options = Options(model, prior, prior_sd, position=position)
    if position and not isinstance(source, Log):
        reading["positions"] = True
    table = compare(read_log(source, **reading), kind, pair, options, reading.get("by"), features)
    return widened(table) if wide else table


def compare(
    log: Log,
    kind: str,
    pair: Sequence[str],
    options: Options,
    by: str | None,
    features: FeatureSource = None,
) -> pl.DataFrame:
    """`contrast`, for a log that is read. `kind` is `words`, `images` or `conditions`."""
    key = word_key if kind == "words" else name_key
    if isinstance(pair, str) or len(pair) != 2 or key(str(pair[0])) == key(str(pair[1])):
        raise InputError(f"give two different {kind} to compare")
    a, b = map(str, pair)
    if kind == "conditions":
        _warn_of_other_conditions(log, a, b, by)
        return compare_conditions(log, a, b, options, features=features)
    if by and by.lower() in _RESERVED:
        raise InputError(f"cannot split by {by}: the result has a column of that name")
    if kind == "words":
        a, b = (log.vocabulary[find_name(log.vocabulary, name, "word", key)] for name in (a, b))
    elif not log.is_free.any():
        raise InputError(
            "images are compared by presence, which needs trials where players could choose "
            "nothing. Compare --words within each image; or, if they could, say --offered=free"
        )
    study = fit_study(log, dataclasses.replace(options, stderr=True), by, features)
    if kind == "images":
        known = pl.concat(each.log.images for each in study.estimates.values()).unique().sort()
        a, b = (known[find_name(known, name, "image")] for name in (a, b))
    tests = two_words if kind == "words" else two_images
    table = pl.concat(
        tests(each, a, b).select(*([pl.lit(group).alias(by)] if by else []), pl.all())
        for group, each in study.estimates.items()
    )
    return with_holm(_without_gaps(table, "image" if kind == "words" else "word", a, b))


def widened(table: pl.DataFrame) -> pl.DataFrame:
    """A table of tests, with a set of columns for each word in place of a row."""
    if "word" not in table:
        return table
    check_wide_words(table["word"].drop_nulls().n_unique())
    of_words = table.drop_nulls("word")
    of_all_words = table.filter(pl.col("word").is_null()).drop("word")
    wide = of_words.pivot("word", values=[*TEST_COLUMNS, "p_adjusted"], sort_columns=True)
    return pl.concat([of_all_words, wide], how="diagonal") if len(of_all_words) else wide


def two_words(fitted: Estimate, a: str, b: str) -> pl.DataFrame:
    """The images' tests of one word's score less another's."""
    cells = fitted.cells([a, b])
    scores = np.where(cells >= 0, fitted.score[cells], np.nan)
    covariance = fitted.covariance([a, b])
    variance = covariance[:, 0, 0] + covariance[:, 1, 1] - 2 * covariance[:, 0, 1]
    own = np.diagonal(covariance, axis1=1, axis2=2)
    # More than `stderr` keeps, since a correction for many comparisons looks far into the tail.
    least = unsettled_variances(fitted.problem, fitted.shown[cells], fitted.chosen[cells]) / 2
    variance += np.maximum(least - own, 0).sum(1)
    tests = tested((scores[:, 0] - scores[:, 1]).round(7), np.sqrt(variance.astype(float)))
    return tests.select(fitted.log.images.alias("image"), *_labels(a, b, "score"), pl.all())


def two_images(fitted: Estimate, a: str, b: str) -> pl.DataFrame:
    """The words' tests of their presence in one image less that in another."""
    vocabulary = fitted.log.vocabulary
    value, stderr, picked, offered = np.full((4, 2, len(vocabulary)), np.nan)
    first_cell, keys = fitted.problem.layout.first_cell, name_keys(fitted.log.images)
    for side, name in enumerate((a, b)):
        image = keys.index_of(name_key(name))
        if image is not None and fitted.presence is not None:
            cells = np.arange(first_cell[image], first_cell[image + 1])
            words = fitted.problem.layout.word[cells]
            value[side, words] = fitted.presence.value[cells]
            stderr[side, words] = fitted.presence.stderr[cells]
            picked[side, words] = fitted.presence.picked[cells]
            offered[side, words] = fitted.presence.offered[cells]
    tests = presence_tests(value[0] - value[1], np.hypot(*stderr), picked, offered)
    table = tests.select(vocabulary.alias("word"), *_labels(a, b, "presence"), pl.all())
    return table.filter(~np.isnan(value).all(0))


def _labels(a: str, b: str, measure: str) -> list[pl.Expr]:
    return [pl.lit(a).alias("a"), pl.lit(b).alias("b"), pl.lit(measure).alias("measure")]


def _without_gaps(table: pl.DataFrame, noun: str, a: str, b: str) -> pl.DataFrame:
    lacking = table.filter(pl.col("difference").is_null())[noun]
    if len(lacking) == len(table):
        raise InputError(f"no {noun} has an estimate for both {a} and {b}")
    if len(lacking):
        warn_of_data(
            f"Not compared, for want of an estimate for both {a} and {b}: "
            f"{counted(len(lacking), noun)} ({name_some(lacking.to_list())})."
        )
    return table.drop_nulls("difference")


def _warn_of_other_conditions(log: Log, a: str, b: str, by: str | None) -> None:
    if by:
        warn_if_pooled(log)
    others = [
        name or "(none)" for name in log.conditions if name_key(name) not in map(name_key, (a, b))
    ]
    if others and len(others) + 2 == len(log.conditions):
        warn_of_data(f"Left out: the trials where {log.condition_column} is {name_some(others)}.")
