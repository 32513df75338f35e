"""What every reader of an export gives."""

import dataclasses

import polars as pl

from _affect_jax.tables import Table

SIDES = ("left", "top", "width", "height")


@dataclasses.dataclass(frozen=True)
class Export:
    """The fixations in one file.

    Attributes:
        kind: What the file was taken for.
        table: A row for each fixation, and maybe rows without a position that only show a viewing.
            It has `image`, `x` and `y`, and whichever of these the file gives: `observer`,
            `recording`, `trial`, `group`, `eye`, `order`, `onset` and `duration` in ms, how many
            samples were `lost` or `between` fixations, whether the observer is `simulated`, and
            the `SIDES` of the image on the screen.
            Where `centred` holds, `left` and `top` are those of the image's centre.
        frame: What x and y are: pixels of the `screen`, pixels of the `image` as it was shown, or
            `fractions` of it. With `study`, the study's options say.
        is_plain: Whether it is a user's own table, and no tracker's.
    """

    kind: str
    table: Table
    frame: str = "study"
    is_plain: bool = False


def with_rows(table: Table, rows: pl.DataFrame) -> Table:
    """The same file's table, with other rows."""
    return dataclasses.replace(table, rows=rows)


def with_columns(table: Table, *columns: pl.Expr | pl.Series) -> Table:
    """The same table, with these columns added or replaced."""
    return with_rows(table, table.rows.with_columns(*columns))


def present(rows: pl.DataFrame, *names: str) -> list[str]:
    """Those of these columns that the rows have."""
    return [name for name in names if name in rows.columns]
