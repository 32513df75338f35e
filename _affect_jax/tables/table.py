"""A table's rows as text, and the errors that name their place in the file."""

import dataclasses
from typing import NamedTuple

import polars as pl

from _affect_jax.errors import InputError, name_some

LINE = "_line"
LIST_SEPARATOR = "|"
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
# The start of text that a spreadsheet would run as a formula.
FORMULA = r"['\s]*[=+\-@]"


@dataclasses.dataclass(frozen=True)
class Table:
    """Some or all of a file's rows.

    Attributes:
        source: The file's name, for messages.
        rows: The known columns that the file has, and `LINE`. Empty rows are left out.
        ignored: The names of the file's other columns.
        unit: What `LINE` counts from 1: a text file's "line", or else a "row".
        numeric: The columns that the file holds as numbers, so that no mark in them is in doubt.
    """

    source: str
    rows: pl.DataFrame
    ignored: tuple[str, ...] = ()
    unit: str = "line"
    numeric: frozenset[str] = frozenset()

    def error(self, line: int, problem: str) -> InputError:
        """The error to raise for a problem at this value of `LINE`."""
        return InputError(f"{self.source}, {self.unit} {line}: {problem}")

    def require(self, *names: str) -> None:
        """Fails unless the table has all these columns."""
        if missing := [name for name in names if name not in self.rows.columns]:
            found = [name for name in (*self.rows.columns, *self.ignored) if name != LINE]
            raise InputError(
                f"{self.source}: has no column {name_some(missing)}; "
                f"its columns are {name_some(found, 12)}"
            )

    def refuse(self, where: pl.Expr | pl.Series, problem: str) -> None:
        """Fails at the first row `where` holds. `{column}` in `problem` becomes that row's cell."""
        if isinstance(where, pl.Series) and not where.any():
            return
        for row in self.rows.filter(where).head(1).iter_rows(named=True):
            raise self.error(row[LINE], problem.format_map(row))

    def refuse_thousands(self, name: str, mark: str) -> None:
        """Fails if `mark` could separate thousands in every cell of the column that has it."""
        if name in self.numeric:
            return
        marked = self.rows[name].str.contains(mark, literal=True)
        cells = self.rows[name].filter(marked)
        if len(cells) and cells.str.contains(rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$").all():
            self.refuse(
                marked,
                f"{name} {{{name}!r}} is ambiguous: write no thousands separator, "
                "and give a decimal a final 0",
            )

    def numbers(self, name: str) -> pl.Series:
        """A column as finite Float64, null where empty. A comma may be the decimal mark."""
        self.refuse_thousands(name, ",")
        text = self.rows[name]
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        unreadable = text.is_not_null() & ~values.is_finite().fill_null(False)
        self.refuse(unreadable, f"{name} {{{name}!r}} is not a number")
        return values


class RawRows(NamedTuple):
    """What the reader of each format yields.

    Attributes:
        names: The file's own column names.
        cells: Those columns in order, since names may repeat, and then `LINE`.
        numeric: The names of the columns that the file holds as numbers.
        is_tidy: Whether all cells are known to be null, or text with no spaces around it.
    """

    names: list[str]
    cells: pl.DataFrame
    numeric: frozenset[str] = frozenset()
    is_tidy: bool = False


def fold(name: object) -> str:
    """A column's name, without what users vary: letter case and surrounding spaces."""
    return str(name).strip().casefold()


def numbered(frame: pl.DataFrame, lines: pl.Expr | pl.Series) -> pl.DataFrame:
    """The `cells` of a block."""
    by_position = (pl.nth(index).alias(str(index)) for index in range(frame.width))
    return frame.select(*by_position, lines.alias(LINE))


def count_from(first: int) -> pl.Expr:
    """Each row's number."""
    return pl.int_range(pl.len(), dtype=pl.Int64) + first
