"""Reads CSV and its kin: any usual separator, a title above the header, hand-typed quotes."""

import contextlib
import itertools
import re
import string
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from _affect_jax.errors import InputError, NoHeaderError, name_some
from _affect_jax.storage.text_files import read_text_blocks
from _affect_jax.tables.table import FORMULA, LINE, RawRows, Table, count_from, fold

MAX_TITLE_LINES = 1000
MAX_CELL_CHARACTERS = 1 << 24

_SEPARATORS = ",\t;|"
_SPARE_COLUMNS = 8
_HEADER_BLOCK_BYTES = 1 << 16
_QUOTED = r'"(?:[^"]|"")*"'


class _BadQuoteError(Exception):
    """A cell opens with a quote, at `position`, and does not end with one."""

    def __init__(self, position: int, is_open_at_end: bool) -> None:
        self.position = position
        self.is_open_at_end = is_open_at_end


class _Start(NamedTuple):
    """A file's header, the number of its line, and the text that was read beyond it."""

    names: list[str]
    separator: str
    line: int
    rest: str


def delimited_header(path: Path, wanted: set[str]) -> list[str]:
    """The column names, from as little of the file as holds them."""
    with contextlib.closing(_texts(path, _HEADER_BLOCK_BYTES)) as texts:
        return _read_start(path, texts, wanted).names


def delimited_blocks(path: Path, wanted: set[str]) -> Iterator[RawRows]:
    """The header is the first line with the most wanted names. Other columns come empty."""
    texts = _texts(path)
    names, separator, header_line, rest = _read_start(path, texts, wanted)
    # A row is a repeated header only if two more columns agree, whichever are wanted.
    first_named = [index for index, name in enumerate(names) if name.strip()][:2]
    known = [index for index, name in enumerate(names) if fold(name) in wanted]
    used = sorted({*first_named, *known})
    body = itertools.chain([rest], texts)
    for first_line, text in _whole_rows(path, body, separator, header_line + 1):
        cells = _parse(path, text, separator, len(names), used, first_line)
        _refuse_cut_row(Table(str(path), cells), text, separator, names, wanted)
        if "'" in text:
            cells = cells.with_columns(pl.exclude(LINE).str.replace(f"^'({FORMULA})", "$1"))
        cells = _without_headers(cells, {str(index): names[index] for index in used})
        unused = {str(index): None for index in range(len(names)) if index not in used}
        in_order = map(str, range(len(names)))
        cells = cells.with_columns(**unused).select(*in_order, LINE)
        yield RawRows(names, cells, is_tidy=_has_no_spaces_or_quotes(text, separator))


def _has_no_spaces_or_quotes(text: str, separator: str) -> bool:
    """Searching the text is many times quicker than trimming each cell."""
    marks = set(string.whitespace + '"') - {"\n", separator}
    return text.isascii() and not any(mark in text for mark in marks)


def _texts(path: Path, block_bytes: int | None = None) -> Generator[str, None, None]:
    """Files that were joined end to end repeat their byte-order mark."""
    return (text.replace("\ufeff", "") for text in read_text_blocks(path, block_bytes))


def _read_start(path: Path, texts: Iterator[str], wanted: set[str]) -> _Start:
    head = ""
    for text in texts:
        head += text
        if head.count("\n") > MAX_TITLE_LINES:
            break
    lines = head.split("\n", MAX_TITLE_LINES + 1)
    index, separator = _find_header(path, lines[: MAX_TITLE_LINES + 1], wanted)
    names = _column_names(path, lines[index], separator, index + 1)
    return _Start(names, separator, index + 1, "\n".join(lines[index + 1 :]))


def _find_header(path: Path, lines: list[str], wanted: set[str]) -> tuple[int, str]:
    """The header's index and separator."""
    if not any(line.strip() for line in lines):
        raise InputError(f"{path}: is empty")

    def count_wanted(candidate: tuple[int, str]) -> int:
        index, separator = candidate
        cells = lines[index].casefold().split(separator)
        return len(wanted.intersection(cell.strip().strip('"').strip() for cell in cells))

    candidates = [
        (index, separator)
        for index, line in enumerate(lines)
        for separator in [one for one in _SEPARATORS if one in line] or ","
    ]
    best = max(candidates, key=count_wanted)
    if not count_wanted(best):
        start = next(line for line in lines if line.strip()).strip()[:80]
        error = NoHeaderError(
            f"{path}: has no header row naming any of {name_some(sorted(wanted), 12)}; "
            f"it starts with {start!r}"
        )
        error.start = start
        raise error
    return best


def _column_names(path: Path, header: str, separator: str, line: int) -> list[str]:
    [(_, text)] = _whole_rows(path, [header], separator, line)
    cells = pl.read_csv(text.encode(), separator=separator, has_header=False, infer_schema=False)
    return [(name or "").lstrip(" ") for name in cells.row(0)]


def _whole_rows(
    path: Path, texts: Iterable[str], separator: str, first_line: int
) -> Iterator[tuple[int, str]]:
    """Strictly quoted text that ends between rows, each piece after its first line's number."""
    held, problem = "", None
    for text in texts:
        held += text
        try:
            rows = _strictly_quoted(held, separator)
        except _BadQuoteError as error:
            problem = error
            may_close_later = len(held) - error.position < MAX_CELL_CHARACTERS
            if error.is_open_at_end and may_close_later:
                continue
            break
        yield first_line, rows
        first_line += rows.count("\n")
        held, problem = "", None
    if problem:
        line = first_line + held.count("\n", 0, problem.position)
        raise InputError(f"{path}, line {line}: a quote does not close at a cell's end")


def _strictly_quoted(text: str, separator: str) -> str:
    """Polars takes for granted that quotes enclose whole cells, unlike `5" nail` or `a, "b"`."""
    ends = rf"\n{separator}"
    strict_cell = rf'(?:{_QUOTED}|[^"{ends}]*)'
    strict_text = rf"\A{strict_cell}(?:[{ends}]{strict_cell})*\z"
    if '"' not in text or pl.Series([text]).str.contains(strict_text).item():
        return text

    def enclose(cell: re.Match[str]) -> str:
        if cell["bare"]:
            return '"' + cell["bare"].replace('"', '""') + '"'
        if not cell["closed"]:
            raise _BadQuoteError(cell.start(), is_open_at_end=cell.end() == len(text))
        return cell[0].lstrip(" ")

    opens_with_quote = rf' *"(?:[^"]++|"")*+(?P<closed>"(?![^{ends}]))?'
    holds_a_quote = rf'(?P<bare>[^"{ends}]*+"[^{ends}]*)'
    return re.sub(rf"(?<![^{ends}])(?:{opens_with_quote}|{holds_a_quote})", enclose, text)


def _parse(
    path: Path, text: str, separator: str, width: int, used: list[int], first_line: int
) -> pl.DataFrame:
    """The `used` columns and `LINE`."""
    if len(used) == width:  # Polars refuses a longer row only where it reads every column.
        with contextlib.suppress(pl.exceptions.PolarsError):
            return _cells(text, separator, width, used, first_line, truncate=False)
    spare = range(width, width + _SPARE_COLUMNS)
    cells = _cells(text, separator, spare.stop, [*used, *spare], first_line, truncate=True)
    if filled := [str(index) for index in spare if cells[str(index)].null_count() < len(cells)]:
        Table(str(path), cells).refuse(
            pl.any_horizontal(pl.col(filled).str.strip_chars() != ""),
            f"has more cells than the header's {width}. Put a cell with {separator!r} in quotes",
        )
    return cells.drop(map(str, spare))


def _cells(
    text: str, separator: str, width: int, used: list[int], first_line: int, truncate: bool
) -> pl.DataFrame:
    schema = {str(index): pl.String for index in range(width)}
    header = separator.join(schema) + "\n"
    scan = pl.scan_csv(
        (header + text).encode(), separator=separator, schema=schema, truncate_ragged_lines=truncate
    )
    lines = count_from(first_line)
    if '"' in text:
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        lines += (breaks.cum_sum() - breaks).cast(pl.Int64)
    return scan.select(*map(str, used), lines.alias(LINE)).collect()


def _refuse_cut_row(
    table: Table, text: str, separator: str, names: list[str], wanted: set[str]
) -> None:
    """A short row's missing cells are empty, unless the file stops in the middle of that row."""
    last_line = text[text.rfind("\n") + 1 :]
    cells = re.sub(_QUOTED, "quoted", last_line).split(separator)
    ends_a_longer_row = last_line.count('"') % 2
    if ends_a_longer_row or not any(cell.strip() for cell in cells):
        return
    last_name = names[len(cells) - 1] if len(cells) <= len(names) else ""
    if any(names[len(cells) :]):
        problem = "has too few cells"
    elif fold(last_name) in wanted and not cells[-1].strip():
        problem = f"has nothing under {last_name.strip()}"
    else:
        return
    raise table.error(
        table.rows[LINE][-1],
        f"{problem} and no line end, so the file may be truncated. "
        "If it is whole, end it with a line break",
    )


def _without_headers(cells: pl.DataFrame, name_by_column: dict[str, str]) -> pl.DataFrame:
    """Drops the repeated headers of files that were joined end to end."""
    first_column, first_name = next(iter(name_by_column.items()))
    likely = cells.filter(pl.col(first_column).str.ends_with(first_name))
    headers = likely.filter(
        pl.col(column).str.strip_chars() == name.strip() for column, name in name_by_column.items()
    )
    return cells.filter(~pl.col(LINE).is_in(headers[LINE].implode())) if len(headers) else cells
