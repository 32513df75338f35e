"""Picks the reader for a table's format, and keeps the columns that the caller knows."""

import collections
import contextlib
import dataclasses
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from _affect_jax.errors import InputError, name_some
from _affect_jax.running.parallel import prefetch
from _affect_jax.storage.files import StrPath
from _affect_jax.tables.delimited import delimited_blocks, delimited_header
from _affect_jax.tables.frames import frame_blocks, parquet_blocks
from _affect_jax.tables.json_lines import json_blocks
from _affect_jax.tables.table import JSON_LINES_SUFFIXES, LINE, RawRows, Table, fold

_READER_BY_SUFFIX = {
    ".parquet": parquet_blocks,
    **dict.fromkeys([*JSON_LINES_SUFFIXES, ".json"], json_blocks),
}
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_WORKBOOK_STARTS = (b"PK", b"\xd0\xcf")  # A zip archive, and Excel's older container.


def read_table(
    source: StrPath | Any, known: Sequence[str], columns: Mapping[str, str] | None = None
) -> Table:
    """Reads a whole table.

    Args:
        source: A CSV, TSV, JSON Lines or Parquet file, or a pandas or Polars data frame.
        known: The columns to read. The header is the row that holds most of these names.
        columns: For a known name, the file's own name for that column; "" if it has none.
    """
    parts = list(read_blocks(source, known, columns))
    rows = pl.concat([part.rows for part in parts], how="diagonal_relaxed")
    numeric = frozenset.intersection(*(part.numeric for part in parts))
    return dataclasses.replace(parts[0], rows=rows, numeric=numeric)


def read_blocks(
    source: StrPath | Any, known: Sequence[str], columns: Mapping[str, str] | None = None
) -> Iterator[Table]:
    """Like `read_table`, in one or more blocks of rows, so that any size fits in memory."""
    wanted = {name: fold((columns or {}).get(name, name)) for name in known}
    wanted = {name: theirs for name, theirs in wanted.items() if theirs}
    label = "the data frame" if _is_frame(source) else str(source)
    unit = "row" if _is_frame(source) or _suffix(source) == ".parquet" else "line"
    blocks = _blocks(source, set(wanted.values()))
    yield from prefetch(_known_columns(block, wanted, label, unit) for block in blocks)


def read_header(source: StrPath | Any, known: Sequence[str]) -> list[str]:
    """All of a table's own column names, from the row that holds most of the `known` ones."""
    wanted = set(map(fold, known))
    if _is_frame(source) or _suffix(source) in _READER_BY_SUFFIX or _is_workbook(source):
        with contextlib.closing(_blocks(source, wanted)) as blocks:
            names = next(blocks).names
    else:
        names = delimited_header(Path(source), wanted)
    return [name.strip() for name in names]


def _is_frame(source: StrPath | Any) -> bool:
    return hasattr(source, "columns")


def _suffix(path: StrPath) -> str:
    return Path(path).suffix.lower()


def _blocks(source: StrPath | Any, wanted: set[str]) -> Generator[RawRows, None, None]:
    if _is_frame(source):
        yield from frame_blocks(source, wanted)
        return
    try:
        if _is_workbook(source):
            raise InputError(f'{source}: is a workbook. Save the sheet as "CSV UTF-8"')
        reader = _READER_BY_SUFFIX.get(_suffix(source), delimited_blocks)
        yield from reader(Path(source), wanted)
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error.strerror or error}") from error
    except pl.exceptions.PolarsError as error:
        raise _unreadable(source, error) from error


def _unreadable(source: StrPath, error: pl.exceptions.PolarsError) -> InputError:
    return InputError(f"{source}: cannot be read: {str(error).splitlines()[0]}")


def _is_workbook(path: StrPath) -> bool:
    """Eye trackers also give the suffix .xls to plain text."""
    if _suffix(path) not in _WORKBOOK_SUFFIXES or not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(2) in _WORKBOOK_STARTS


def _known_columns(block: RawRows, wanted: Mapping[str, str], label: str, unit: str) -> Table:
    """Picks, renames and tidies the wanted columns, and drops empty rows."""
    indices_by_name = collections.defaultdict(list)
    for index, name in enumerate(block.names):
        indices_by_name[fold(name)].append(index)
    dtypes = block.cells.dtypes
    cells, numeric = {}, set()
    for name, theirs in wanted.items():
        indices = indices_by_name[theirs]
        if len(indices) > 1:
            raise InputError(f"{label}: has {len(indices)} columns named {theirs}")
        if not indices and theirs != name:
            found = name_some(block.names, 12)
            raise InputError(f"{label}: has no column {theirs}; its columns are {found}")
        for index in indices:
            column = pl.nth(index)
            cells[name] = column if block.is_tidy else _as_text(column, dtypes[index])
            if block.names[index] in block.numeric:
                numeric.add(name)
    try:
        rows = block.cells.select(LINE, **cells)
    except pl.exceptions.PolarsError as error:  # Such as a column of records.
        raise _unreadable(label, error) from error
    if cells:
        rows = rows.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
    used = {"", *wanted.values()}
    ignored = tuple(name.strip() for name in block.names if fold(name) not in used)
    return Table(label, rows, ignored, unit, frozenset(numeric))


def _as_text(cells: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.List | pl.Array):
        return cells.cast(pl.List(pl.String))
    text = cells.cast(pl.String).str.strip_chars()
    if dtype.is_float():  # pandas turns a column of whole numbers with a gap into floats.
        return pl.when(cells.is_not_nan()).then(text.str.strip_suffix(".0"))
    return pl.when(text != "").then(text)
