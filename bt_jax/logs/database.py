"""Reads a log from an SQLite file, such as the game's."""

import contextlib
import dataclasses
import hashlib
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from _affect_jax.errors import InputError
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.sqlite_files import sqlite_uri
from _affect_jax.tables import LINE, Table, read_table

_SQLITE_MAGIC = b"SQLite format 3\0"
_SQLITE_BLOCK_ROWS = 1 << 17


def is_database(source: Any) -> bool:
    """Whether a source of logs is an SQLite file."""
    if hasattr(source, "columns") or not Path(source).is_file():
        return False
    # Closing the file would drop the locks of a game that this very process is serving.
    if Path(f"{Path(source).resolve()}-wal").exists():
        return True
    with Path(source).open("rb") as file:
        return file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC


def database_blocks(
    path: StrPath, known: Sequence[str], mapping: Mapping[str, str], hashes: dict[str, str]
) -> Iterator[Table]:
    """Reads the table or view named `log` as it stands at one moment, and notes its hash."""
    digest = hashlib.sha256()
    try:
        connection = sqlite3.connect(sqlite_uri(Path(path).resolve(), "ro"), uri=True)
        with contextlib.closing(connection):
            connection.execute("PRAGMA trusted_schema = OFF")
            cursor = connection.execute("SELECT * FROM log")
            schema = [(column[0], pl.String) for column in cursor.description]
            done = 0
            while (rows := cursor.fetchmany(_SQLITE_BLOCK_ROWS)) or not done:
                frame = pl.DataFrame(rows, schema=schema, orient="row", strict=False)
                digest.update(frame.write_csv(include_header=not done).encode())
                hashes[str(path)] = digest.hexdigest()
                table = read_table(frame, known, mapping)
                numbered = table.rows.with_columns(pl.col(LINE) + done)
                yield dataclasses.replace(table, source=str(path), rows=numbered)
                done += _SQLITE_BLOCK_ROWS
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot be read as a log: {error}") from error
