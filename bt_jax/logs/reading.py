"""Reads logs from files and data frames."""

import collections
import contextlib
import dataclasses
import hashlib
import os
import re
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from _affect_jax.errors import InputError, name_some
from _affect_jax.files import StrPath
from _affect_jax.tables import LINE, Table, read_blocks, read_table
from bt_jax.logs.forms import pairwise_answers, ranking_answers
from bt_jax.logs.names import Names, Words
from bt_jax.logs.record import Log, narrowed

RANKING_COLUMNS = ("shown", "chosen")
PAIRWISE_COLUMNS = ("left", "right", "winner")
COLUMNS = ("image", "player", "condition", "status", "count", *RANKING_COLUMNS, *PAIRWISE_COLUMNS)
ONLY_IMAGE = "all"
MAX_COUNT = 1e12
_SQLITE_MAGIC = b"SQLite format 3\0"
_SQLITE_BLOCK_ROWS = 1 << 17

# A path, a pandas or Polars data frame, a list of those, or a `Log`.
LogSource = Any


def read_log(
    source: LogSource,
    *,
    columns: Mapping[str, str] | None = None,
    by: str | None = None,
    exclude_players: Collection[str] | os.PathLike[str] = (),
) -> Log:
    """Reads and checks one or more logs.

    Args:
        source: A CSV, TSV, JSON Lines, Parquet or SQLite file, a data frame, or a list of those.
        columns: The log's own name for each column that has one, as `{"image": "prompt"}`.
            An empty name says that the log has no such column.
        by: A column that every row must fill. It is read as the trials' condition.
        exclude_players: Players whose rows are left out, or the `Path` of a file that lists them.

    Raises:
        InputError: With the file, the line and the cause of the first problem.
    """
    if isinstance(source, Log):
        is_split = not by or (
            by.lower() == source.condition_column.lower() and "" not in source.conditions
        )
        if columns or exclude_players or not is_split:
            raise InputError(
                "columns, by and exclude_players apply while reading: give them to read_log"
            )
        return source
    mapping = {name.strip().lower(): theirs for name, theirs in (columns or {}).items()}
    if unknown := [name for name in mapping if name not in COLUMNS]:
        raise InputError(f"a log has no column {name_some(unknown)}: it has {', '.join(COLUMNS)}")
    if by:
        mapping["condition"] = mapping.get(by.lower(), by)
    sources = list(source) if isinstance(source, list | tuple) else [source]
    sources = [each.collect() if isinstance(each, pl.LazyFrame) else each for each in sources]
    files = [Path(each).resolve() for each in sources if not hasattr(each, "columns")]
    if repeated := [path for path, times in collections.Counter(files).items() if times > 1]:
        raise InputError(f"{repeated[0]}: is given twice, so its trials would count double")

    if isinstance(exclude_players, os.PathLike):
        exclude_players = read_player_list(exclude_players)
    excluded = [exclude_players] if isinstance(exclude_players, str) else exclude_players
    builder = _Builder(mapping, by, [str(player).strip() for player in excluded])
    hashes: dict[str, str] = {}
    for each in sources:
        if _is_database(each):
            tables = _sqlite_blocks(each, mapping, hashes)
        else:
            tables = read_blocks(each, COLUMNS, mapping)
        for table in tables:
            builder.add(table)
    return dataclasses.replace(builder.finish(), sha256=hashes, condition_column=by or "condition")


def read_player_list(path: StrPath) -> list[str]:
    """Reads one player a line, or a table's `player` column."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8") from error
    names = [line.strip() for line in lines if line.strip()]
    if any("player" in re.split(r"[\s\"]*[,;\t|\"][\s\"]*", name.lower()) for name in names):
        return read_table(path, ["player"]).rows["player"].to_list()
    return names


class _Builder:
    """Collects blocks of rows into a `Log`."""

    def __init__(self, mapping: Mapping[str, str], by: str | None, excluded: list[str]) -> None:
        self._mapping, self._by, self._excluded = mapping, by, excluded
        self._names = {name: Names() for name in ("image", "player", "condition")}
        self._words = Words()
        self._parts: dict[str, list[np.ndarray]] = collections.defaultdict(list)
        self._left_out: collections.Counter[str] = collections.Counter()
        self._never_seen = set(excluded)
        self._sources: dict[str, None] = {}

    def add(self, table: Table) -> None:
        self._sources[table.source] = None
        is_pairwise = self._check_columns(table)
        table, count = self._fitted_rows(table)
        if "image" in table.rows:
            table.refuse(pl.col("image").is_null(), "image is empty")
        if self._by:
            table.refuse(pl.col("condition").is_null(), f"{self._by} is empty")
        answers = (pairwise_answers if is_pairwise else ranking_answers)(table, self._words)
        fields = {"count": count, **answers._asdict()}
        for name, names in self._names.items():
            if name in table.rows:
                fields[name] = narrowed(names.encode(table.rows[name]))
            else:
                constant = pl.Series(
                    [ONLY_IMAGE if name == "image" else ""][: len(count)], dtype=pl.String
                )
                fields[name] = narrowed(names.encode(constant)).repeat(len(count))
        for name, values in fields.items():
            self._parts[name].append(values)

    def finish(self) -> Log:
        sources = name_some(list(self._sources)) or "the list of logs"
        if not sum(map(len, self._parts["image"])):
            reasons = "".join(
                f"; rows left out: {n:,} ({why})" for why, n in self._left_out.items()
            )
            if any(why.startswith("status") for why in self._left_out):
                reasons += ". Only the status ok is fitted; --columns=status= ignores that column"
            raise InputError(f"{sources}: has no trials{reasons}")
        if self._excluded and self._never_seen == set(self._excluded):
            raise InputError(
                f"{sources}: has none of the players to exclude: {name_some(self._excluded)}"
            )
        fields: dict[str, Any] = {}
        for name, names in self._names.items():
            fields[f"{name}s"], position = names.in_order()
            fields[name] = self._joined(name, position)
        used = np.unique(
            np.concatenate([np.flatnonzero(np.bincount(w)) for w in self._parts["words"]])
        )
        fields["vocabulary"], position, fields["merged"] = self._words.in_order(used)
        fields["words"] = self._joined("words", position)
        fields |= {name: np.concatenate(parts) for name, parts in self._parts.items()}
        return Log(**fields, left_out=dict(self._left_out), absent_players=sorted(self._never_seen))

    def _joined(self, name: str, position: np.ndarray) -> np.ndarray:
        return np.concatenate([position[part] for part in self._parts.pop(name)])

    def _check_columns(self, table: Table) -> bool:
        """Returns whether the table is in the pairwise form."""
        found = set(table.rows.columns)
        is_pairwise = not found.issuperset(RANKING_COLUMNS) and not found.isdisjoint(
            PAIRWISE_COLUMNS
        )
        try:
            table.require(*(PAIRWISE_COLUMNS if is_pairwise else RANKING_COLUMNS))
        except InputError as error:
            raise InputError(
                f"{error}. A log has shown and chosen, or left, right and winner: "
                "give other names as --columns=shown=NAME"
            ) from None
        if self._by and "condition" not in found:
            raise InputError(f"{table.source}: has no column {self._by} to split by")
        if "image" not in found and "image" not in self._mapping and table.ignored:
            raise InputError(
                f"{table.source}: has no column image, and one of "
                f"{name_some(table.ignored, 12)} may be it. Say which with --columns=image=NAME, "
                "or fit one group with --columns=image="
            )
        for name, dtype in table.rows.schema.items():
            if dtype.is_nested() and name not in RANKING_COLUMNS:
                raise InputError(f"{table.source}: {name} holds lists, where one value belongs")
        return is_pairwise

    def _fitted_rows(self, table: Table) -> tuple[Table, np.ndarray]:
        """Leaves out the rows that are no evidence, and reads the counts of the others."""
        rows = table.rows
        if "player" in rows and self._excluded:
            is_excluded = rows["player"].is_in(self._excluded).fill_null(False)
            self._never_seen.difference_update(rows["player"].filter(is_excluded).unique())
            self._left_out += collections.Counter({"excluded player": int(is_excluded.sum())})
            rows = rows.filter(~is_excluded)
        if "status" in rows:
            status = rows["status"].str.to_lowercase().fill_null("ok")
            for name, times in sorted(status.filter(status != "ok").value_counts().rows()):
                self._left_out[f"status {name}"] += times
            rows = rows.filter(status == "ok")
        table = dataclasses.replace(table, rows=rows)
        if "count" not in rows:
            return table, np.ones(len(rows), np.uint8)
        if table.unit == "line":
            table.refuse_thousands("count", ".")
        count = table.numbers("count").fill_null(1)
        table.refuse(
            ~count.is_between(0, MAX_COUNT), f"count {{count}} is not between 0 and {MAX_COUNT:.0e}"
        )
        self._left_out += collections.Counter({"count 0": int((count == 0).sum())})
        table = dataclasses.replace(table, rows=rows.filter(count > 0))
        return table, count.filter(count > 0).to_numpy()


def _is_database(source: Any) -> bool:
    if hasattr(source, "columns") or not Path(source).is_file():
        return False
    # Closing the file would drop the locks of a game that this very process is serving.
    if Path(f"{Path(source).resolve()}-wal").exists():
        return True
    with Path(source).open("rb") as file:
        return file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC


def _sqlite_blocks(
    path: StrPath, mapping: Mapping[str, str], hashes: dict[str, str]
) -> Iterator[Table]:
    """Reads the table or view named `log` as it stands at one moment, and notes its hash."""
    digest = hashlib.sha256()
    try:
        connection = sqlite3.connect(f"{Path(path).resolve().as_uri()}?mode=ro", uri=True)
        with contextlib.closing(connection):
            connection.execute("PRAGMA trusted_schema = OFF")
            cursor = connection.execute("SELECT * FROM log")
            schema = [(column[0], pl.String) for column in cursor.description]
            done = 0
            while (rows := cursor.fetchmany(_SQLITE_BLOCK_ROWS)) or not done:
                frame = pl.DataFrame(rows, schema=schema, orient="row", strict=False)
                digest.update(frame.write_csv(include_header=not done).encode())
                hashes[str(path)] = digest.hexdigest()
                table = read_table(frame, COLUMNS, mapping)
                numbered = table.rows.with_columns(pl.col(LINE) + done)
                yield dataclasses.replace(table, source=str(path), rows=numbered)
                done += _SQLITE_BLOCK_ROWS
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot be read as a log: {error}") from error
