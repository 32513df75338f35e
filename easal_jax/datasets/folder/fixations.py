"""Reads all of a study's files of gaze into one table of fixations."""

import collections
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from _affect_jax.errors import InputError
from _affect_jax.text import counted
from easal_jax.datasets.exports.export import SIDES, Export, present, with_columns, with_rows
from easal_jax.datasets.exports.reading import read_export
from easal_jax.datasets.folder import observers, viewings
from easal_jax.datasets.folder.matching import ImageMatcher
from easal_jax.datasets.study import Study
from easal_jax.datasets.tally import Tally

_KEPT = (
    *("image", "spelling", "observer", "recording", "trial", "group", "simulated"),
    *("x", "y", "order", "onset", "duration", "centred", *SIDES),
)


def read_files(
    observer_by_file: Mapping[Path, str], study: Study, matcher: ImageMatcher, tally: Tally
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """The rows of all files, as `Export` has them, and lines that say how the files were read."""
    parts, kinds = [], collections.Counter[str]()
    for path, observer in observer_by_file.items():
        export = read_export(path, study, tally)
        if export.table.rows.is_empty():
            tally.add("files in which no image is shown, left out", 1, [path.name])
            continue
        is_named = "observer" in export.table.rows
        if not is_named and export.is_plain and observer.casefold() == "fixations":
            raise InputError(
                f"{path}: has no column observer. Name yours as in --columns=observer=YOUR_NAME, "
                "or keep a file for each observer in a folder `fixations`"
            )
        kinds[export.kind + ("" if is_named else "; the file's name is the observer")] += 1
        rows = _settled(export, observer, study, matcher, tally)
        rows = rows.select(
            *present(rows, *_KEPT),
            pl.lit(path.name).alias(viewings.FILE),
            on_image=export.frame in ("image", "fractions"),
            in_fractions=export.frame == "fractions",
        )
        parts.append(rows)
    if not parts:
        raise InputError(f"{next(iter(observer_by_file))}: has no rows that name an image")
    read_as = [f"{counted(count, 'file')} read as {kind}" for kind, count in kinds.items()]
    is_usual = read_as == ["1 file read as a plain table"]
    return pl.concat(parts, how="diagonal_relaxed"), () if is_usual else tuple(read_as)


def _settled(
    export: Export, observer: str, study: Study, matcher: ImageMatcher, tally: Tally
) -> pl.DataFrame:
    """One file's fixations: of one eye, each once, in order and on a known image."""
    table = export.table
    name = Path(table.source).name
    if "observer" not in table.rows:
        table = with_columns(table, pl.lit(observer).alias("observer"))
    is_fixation = pl.col("x").is_not_null()
    table.refuse(is_fixation & pl.col("observer").is_null(), "has a position but no observer")
    table = with_rows(table, observers.unify(table.rows.drop_nulls("observer"), "observer", tally))
    table = viewings.keep_one_eye(table, study.eye, tally)
    if "lost" in table.rows:
        tally.add("samples in which the eye was lost", table.rows["lost"].sum(), [name])
    # A tracker's export always holds instructions and crosses, which are no stimuli.
    table = matcher.match(table, strict=export.is_plain and not study.skip_unmatched)
    is_matched = pl.col("image").is_not_null()
    numbered = viewings.number_fixations(with_rows(table, table.rows.filter(is_matched)), tally)
    unmatched = table.rows.filter(~is_matched & is_fixation).select("spelling", "x")
    return pl.concat([numbered, unmatched], how="diagonal_relaxed")
