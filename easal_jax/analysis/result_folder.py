"""Writes a folder of tables and figures."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from _affect_jax.files import atomic_output, check_outputs
from _affect_jax.provenance import check_record, record_inside
from _affect_jax.tables import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DOTS_AN_INCH = 200
_KINDS = ("png", "pdf")


def check_results(
    out: Path, command: str, tables: Iterable[str], figures: Iterable[str], inputs: Iterable[Path]
) -> None:
    """Refuses to replace an input, or another command's results."""
    check_record(record_inside(out), command)
    names = [*tables, *(f"{stem}.{kind}" for stem in figures for kind in _KINDS)]
    check_outputs([record_inside(out), *(out / name for name in names)], inputs)


def write_results(
    out: Path, tables: Mapping[str, pl.DataFrame], figures: Mapping[str, "Figure"]
) -> None:
    """Tables are by file name. Figures are by stem, and each is written as PNG and PDF."""
    import matplotlib as mpl  # Slow to import, and the numbers need not wait for it.

    for name, table in tables.items():
        write_table(out / name, table)
    # Publishers refuse Matplotlib's default Type 3 fonts.
    with mpl.rc_context({"pdf.fonttype": 42}):
        for stem, figure in figures.items():
            for kind in _KINDS:
                with atomic_output(out / f"{stem}.{kind}") as temporary:
                    figure.savefig(temporary, dpi=_DOTS_AN_INCH)
