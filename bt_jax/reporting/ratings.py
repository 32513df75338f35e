"""The paper's reliability study: raters judge each system's top words, blind to their origin."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath
from _affect_jax.tables import read_table
from bt_jax.logs.record import Log
from bt_jax.reporting.diversity import spelled_as_in

TOP_WORDS = 6
_SPELLINGS = {
    1: ("accurate", "accuracy", "a", "1", "+1"),
    0: ("neutral", "neutrality", "n", "0"),
    -1: ("inaccurate", "inaccuracy", "i", "-1"),
}
_RATING_BY_SPELLING = {text: rating for rating, texts in _SPELLINGS.items() for text in texts}


def blinded_sheet(
    systems: Mapping[str, pl.DataFrame], rng: np.random.Generator, images: int | None = None
) -> pl.DataFrame:
    """Each image's top six words under any system, once each and shuffled, with room for a rating.

    Args:
        systems: Tables of `image, word, degree`.
        rng: For the order.
        images: Keeps this many: as in the paper, those on whose top words the systems differ most.
    """
    tops = pl.concat(map(_top_words, systems.values()))
    sheet = tops.select("image", "word").unique().sort("image", "word")
    sheet = sheet[rng.permutation(len(sheet))]
    if images is not None:
        words = sheet.group_by("image").len().sort("image")
        words = words[rng.permutation(len(words))].sort("len", descending=True, maintain_order=True)
        sheet = sheet.filter(pl.col("image").is_in(words["image"].head(images).implode()))
    return sheet.sort("image", maintain_order=True).with_columns(
        pl.lit(None, pl.String).alias("rating")
    )


def refuse_filled_sheet(path: StrPath) -> None:
    """Keeps a new sheet from replacing one that a rater has worked on."""
    if Path(path).is_file():
        rows = read_table(path, ["image", "word", "rating"]).rows
        if "rating" in rows and rows["rating"].is_not_null().any():
            raise InputError(f"{path}: holds ratings, which a new sheet would erase")


def read_ratings(sources: Sequence[Any], log: Log) -> pl.DataFrame:
    """Reads filled sheets as `image, word, rating`, where a rating is 1, 0 or -1."""
    parts = []
    for source in sources:
        table = read_table(source, ["image", "word", "rating"])
        table.require("image", "word", "rating")
        is_rated = pl.col("rating").is_not_null()
        rating = (
            pl.col("rating").str.to_lowercase().replace_strict(_RATING_BY_SPELLING, default=None)
        )
        table.refuse(
            is_rated & rating.is_null(), "rating {rating!r} is not accurate, neutral or inaccurate"
        )
        table.refuse(
            is_rated & (pl.col("image") + pl.col("word")).is_null(), "image or word is empty"
        )
        rows = table.rows.filter(is_rated)
        if not rows["image"].is_in(log.images.implode()).any():
            raise InputError(f"{table.source}: has no ratings for the log's images")
        parts.append(rows.select("image", spelled_as_in(log, rows["word"]), rating))
    return pl.concat(parts)


def accuracy_by_rank(degrees: pl.DataFrame, ratings: pl.DataFrame) -> dict[str, Any]:
    """The paper's figure 5: for k up to 6, how the top k words were rated, on average.

    Returns:
        The shares `accurate` and `inaccurate`, one for each k; how many `images` were rated; and
        how many of their top words are `unrated`.
    """
    shares = ratings.group_by("image", "word").agg(
        accurate=(pl.col("rating") > 0).mean(), inaccurate=(pl.col("rating") < 0).mean()
    )
    tops = _top_words(degrees).join(shares, on="image", how="semi")
    tops = tops.join(shares, on=["image", "word"], how="left")
    curves = {
        name: [tops.filter(pl.col("place") < k)[name].mean() for k in range(1, TOP_WORDS + 1)]
        for name in ("accurate", "inaccurate")
    }
    return {**curves, "images": tops["image"].n_unique(), "unrated": tops["accurate"].null_count()}


def _top_words(degrees: pl.DataFrame) -> pl.DataFrame:
    ordered = degrees.drop_nulls("degree").sort(
        ["image", "degree", "word"], descending=[False, True, False]
    )
    places = ordered.select("image", "word", place=pl.int_range(pl.len()).over("image"))
    return places.filter(pl.col("place") < TOP_WORDS)
