"""Reads a study's tables as trackers and spreadsheets save them."""

import collections
import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from _affect_jax.errors import InputError, name_some
from _affect_jax.tables import LINE, Table, read_table
from easal_jax.datasets.reading import NameIndex
from easal_jax.datasets.study import COLUMNS, MS_PER_TIME_UNIT, REQUIRED_COLUMNS, Rectangle, Study

# EyeLink writes ".", SMI "-", R "NA", and MATLAB and Python "NaN".
_MISSING = (".", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_TIMES = ("onset", "image_onset", "duration")
_NUMBERS = ("x", "y", "order", *_TIMES)
_OBSERVER = pl.col("observer").str.to_lowercase()  # P01 and p01 are one person.
_TEXT = (".csv", ".tsv", ".txt")
_IGNORE = "If that column means something else, --columns={}= ignores it"
_WIDER_THAN_SCREENS = r"^-?\d{3,},\d+$"  # If the comma were a thousands separator.
_SIDES = ("left", "top", "width", "height")


def find_table(source: Path, stem: str) -> Path | None:
    """`source/stem.csv`, or the same name with another table's suffix or letter case."""
    names = [stem + suffix for suffix in (*_TEXT, ".parquet", ".jsonl")]
    found = sorted(path for path in source.iterdir() if path.name.casefold() in names)
    if len(found) > 1:
        raise InputError(f"{name_some(found)}: each could be the table of {stem}; keep one")
    # `read_table` tells the owner of a workbook how to save it.
    return next(iter(found or sorted(source.glob(f"{stem}.xls*"))), None)


def read_fixations(path: Path, study: Study, counts: collections.Counter[str]) -> Table:
    """The fixations, one a row, with numbers parsed and times in ms from the image's onset.

    Rows without a position are kept, with null x and y: their observer saw the image.
    """
    try:
        table = read_table(path, COLUMNS, study.columns)
        table.require(*REQUIRED_COLUMNS)
    except InputError as error:
        if not re.search("has no (column|header)", str(error)):
            raise
        raise InputError(f"{error}. Name yours as in --columns=x=YOUR_NAME") from error
    if table.rows.is_empty():
        raise InputError(f"{path}: has no fixations below its header")
    if table.rows["x"][-1] is None and path.suffix.lower() in _TEXT and not _ends_a_line(path):
        raise table.error(table.rows[LINE][-1], "stops before its x and y: is the file truncated?")
    numeric = [name for name in _NUMBERS if name in table.rows.columns]
    table = _with(table, *(_null_if_missing(name) for name in numeric))
    for name in numeric:
        try:
            table = _with(table, _numbers(table, name))
        except InputError as error:
            if name in REQUIRED_COLUMNS:
                raise
            raise InputError(f"{error}. {_IGNORE.format(name)}") from error

    x, y = pl.col("x"), pl.col("y")
    table.refuse(
        x.is_null() != y.is_null(),
        "has only one of x and y: the other is empty or NaN, or the file is truncated",
    )
    # Several trackers' way to say that they lost the eye; but near the centre, people do look.
    lost = (x == -1) & (y == -1) & (study.coordinates != "centred")
    table = _with(table, pl.when(~lost).then(x).alias("x"), pl.when(~lost).then(y).alias("y"))
    for name in ("image", "observer"):
        table.refuse(x.is_not_null() & pl.col(name).is_null(), f"has a position but no {name}")
    counts["rows without a position, left out"] += table.rows["x"].null_count()
    rows = table.rows.drop_nulls(["image", "observer"]).with_columns(_OBSERVER)

    if "onset" in numeric and "image_onset" in numeric:
        rows = rows.with_columns(pl.col("onset") - pl.col("image_onset"))
    times = [name for name in ("onset", "duration") if name in numeric]
    # Unrounded, 1000.3 s - 1000 s would fall just before a window that opens at 300 ms.
    rows = rows.with_columns((pl.col(times) * MS_PER_TIME_UNIT[study.time_unit]).round(3))
    return dataclasses.replace(table, rows=rows)


def number_fixations(table: Table, counts: collections.Counter[str]) -> pl.DataFrame:
    """Drops rows without a position, and sorts each viewing, whose `order` then counts from 0."""
    rows = table.rows.drop_nulls("x")
    viewing = [name for name in ("image", "observer", "trial") if name in rows.columns]
    # A column that never changes within a viewing is the image's place or time in the session.
    filled = [
        name
        for name in ("order", "onset")
        if name in rows and rows.select((pl.col(name).n_unique().over(viewing) > 1).any()).item()
    ]
    key = filled[0] if filled else LINE
    table.refuse(
        pl.col("x").is_not_null() & pl.col(key).is_null(),
        f"has a position but no {key}. {_IGNORE.format(key)}",
    )
    if key == "order":  # Tobii repeats a fixation on every gaze sample that belongs to it.
        samples = len(rows)
        rows = rows.unique([*viewing, key, "x", "y"], keep="first", maintain_order=True)
        counts["rows that repeat a numbered fixation, merged"] += samples - len(rows)
    order = pl.col(key).rank("dense").over(viewing).cast(pl.Int32) - 1
    return rows.with_columns(order=order).sort(*viewing, "order", maintain_order=True)


def match_images(table: Table, index: NameIndex, folder: Path, skip_unmatched: bool) -> Table:
    """Respells `image` as the dataset's names, and refuses or drops the rows that fit none."""
    name_by_spelling = {}
    for spelling, line in table.rows.unique("image", keep="first", maintain_order=True)[
        "image", LINE
    ].rows():
        matches = index.matches(spelling)
        if len(matches) > 1:
            raise table.error(line, f"the image {spelling!r} could be {name_some(matches)}")
        if not matches and not skip_unmatched:
            raise table.error(
                line,
                f"{folder} has no image {spelling!r}. --skip_unmatched leaves such rows out",
            )
        name_by_spelling[spelling] = matches[0] if matches else None
    names = pl.col("image").replace_strict(name_by_spelling, return_dtype=pl.String)
    return dataclasses.replace(table, rows=table.rows.with_columns(names).drop_nulls("image"))


def select_observers(table: Table, study: Study, groups_path: Path | None) -> Table:
    """Keeps the study's chosen observers and groups."""
    rows = table.rows
    if study.groups and groups_path:
        groups = read_table(groups_path, ("observer", "group"))
        groups.require("observer", "group")
        groups = _with(groups, _OBSERVER)
        listed = groups.rows["observer"].drop_nulls()
        table.refuse(
            ~pl.col("observer").is_in(listed.implode()),
            f"the observer {{observer!r}} is not in {groups_path.name}",
        )
        members = _chosen(groups, "group", study.groups)["observer"]
        rows = rows.filter(pl.col("observer").is_in(members.implode()))
    elif study.groups:
        if "group" not in rows.columns:
            raise InputError(f"{table.source}: has no column group, and there is no observers.csv")
        rows = _chosen(table, "group", study.groups)
    if study.observers:
        rows = _chosen(dataclasses.replace(table, rows=rows), "observer", study.observers)
    return dataclasses.replace(table, rows=rows)


def read_rectangles(path: Path, index: NameIndex, folder: Path) -> dict[str, Rectangle]:
    """Each image's left, top, width and height on the screen."""
    table = read_table(path, ("image", *_SIDES))
    table.require("image", *_SIDES)
    table = _with(table, *(_numbers(table, side) for side in _SIDES))
    table.refuse(pl.any_horizontal(pl.all().is_null()), "has an empty cell")
    table.refuse(pl.min_horizontal("width", "height") < 1, "width and height must be at least 1")
    table = match_images(table, index, folder, skip_unmatched=True)
    table.refuse(
        pl.struct(*_SIDES).n_unique().over("image") > 1, "{image} has two different rectangles"
    )
    return {row[0]: row[1:] for row in table.rows["image", *_SIDES].rows()}


def _chosen(table: Table, column: str, wanted: Sequence[str]) -> pl.DataFrame:
    folded = table.rows[column].str.to_lowercase()
    if absent := [name for name in wanted if name.lower() not in folded]:
        present = table.rows[column].drop_nulls().unique().sort().to_list()
        raise InputError(
            f"{table.source}: has no {column} {name_some(absent)}, only {name_some(present, 12)}"
        )
    return table.rows.filter(folded.is_in([name.lower() for name in wanted]))


def _numbers(table: Table, name: str) -> pl.Series:
    """Refuses a 1.024 among 395 and 870, which a German spreadsheet means as 1024."""
    text = table.rows[name]
    if name not in _TIMES and text.str.contains(_WIDER_THAN_SCREENS).any():
        return _with(table, text.str.replace(",", ".", literal=True)).numbers(name)
    values, dotted = table.numbers(name), text.str.contains(".", literal=True)
    with_point, without = (values.filter(one).abs().to_numpy() for one in (dotted, ~dotted))
    if len(with_point) and len(without) and with_point.max() < np.median(without):
        table.refuse_thousands(name, ".")
    return values


def _ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() in b"\r\n"


def _null_if_missing(name: str) -> pl.Expr:
    return pl.when(~pl.col(name).str.to_lowercase().is_in(_MISSING)).then(pl.col(name)).alias(name)


def _with(table: Table, *columns: pl.Expr | pl.Series) -> Table:
    return dataclasses.replace(table, rows=table.rows.with_columns(*columns))
