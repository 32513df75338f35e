"""Finds a study's simulated observers, by any of their marks."""

from pathlib import Path

import polars as pl

from easal_jax.datasets.simulated import SIMULATED_COLUMN, SIMULATED_FILE, SIMULATED_PREFIX
from easal_jax.datasets.tally import Tally

_TRUE = ("true", "1", "1.0", "yes")


def name_simulated(rows: pl.DataFrame, source: Path, tally: Tally) -> pl.DataFrame:
    """Gives the observers that a column or the folder marks the names of simulated ones.

    From then on the name is the mark, and so every result that names an observer carries it.
    """
    if (source / SIMULATED_FILE).exists():
        mark, is_marked = SIMULATED_FILE, pl.lit(True)
    elif SIMULATED_COLUMN in rows:
        mark = f"the column {SIMULATED_COLUMN}"
        is_marked = pl.col(SIMULATED_COLUMN).cast(pl.String).str.to_lowercase().is_in(_TRUE)
    else:
        return rows
    observer = pl.col("observer")
    is_renamed = is_marked & ~observer.str.to_lowercase().str.starts_with(SIMULATED_PREFIX)
    names = rows.filter(is_renamed)["observer"].unique(maintain_order=True).to_list()
    tally.add_each(f"observers that {mark} marks as simulated, renamed so", names)
    renamed = pl.when(is_renamed).then(SIMULATED_PREFIX + observer).otherwise(observer)
    return rows.with_columns(observer=renamed).drop(SIMULATED_COLUMN, strict=False)
