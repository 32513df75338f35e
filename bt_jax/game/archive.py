"""What a researcher does with a study's database, while it is played or afterwards."""

import hashlib
import sqlite3

import polars as pl

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath
from bt_jax.game import database
from bt_jax.game.database import CHECK_FAILED, CHECK_PASSED, OK, TIMEOUT

_WHOLE_NUMBERS = {"response_ms", "round", "position", "points", "rounds", "study_version"}
_BLOCK_ROWS = 1 << 17


def export_log(path: StrPath) -> pl.DataFrame:
    """Every trial, oldest first, with nothing that identifies a player."""
    with database.open_database(path) as connection:
        return _frame(connection, "SELECT * FROM log")


def roster(path: StrPath) -> pl.DataFrame:
    """One row a participant: who they are, their consent, their checks and their completion."""
    with database.open_database(path) as connection:
        connection.execute("BEGIN")  # Both tables as of one moment.
        people = _frame(
            connection,
            "SELECT id AS player, prolific_pid, study_id, session_id, nickname, condition,"
            " language, consented_at, study_version, completed_at, rounds"
            " FROM participants ORDER BY rowid",
        )
        trials = _frame(connection, "SELECT player, status, chosen, response_ms, points FROM log")
    status = pl.col("status")
    counted = {
        "trials": OK,
        "timeouts": TIMEOUT,
        "checks_passed": CHECK_PASSED,
        "checks_failed": CHECK_FAILED,
    }
    work = trials.group_by("player").agg(
        *((status == value).sum().alias(name) for name, value in counted.items()),
        none_rate=pl.col("chosen").is_null().filter(status == OK).mean().round(3),
        median_response_ms=pl.col("response_ms").filter(status == OK).median().cast(pl.Int64),
        points=pl.col("points").sum(),
    )
    return people.join(work, "player", "left", maintain_order="left").with_columns(
        pl.col(*counted, "points").fill_null(0).cast(pl.Int64)
    )


def erase(path: StrPath, participant: str) -> tuple[str, int]:
    """Removes a participant and all their trials for good. A running server follows suit.

    Args:
        path: The study's database.
        participant: Their Prolific ID, or their pseudonym.

    Returns:
        Their pseudonym, and how many trials they had.
    """
    with database.open_database(path, "rw") as connection:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            query = "SELECT id FROM participants WHERE ?1 IN (id, prolific_pid) ORDER BY id != ?1"
            player = database.scalar(connection, query, participant.strip().lower())
            if player is None:
                raise InputError(f"{path}: has no player or Prolific ID {participant!r}")
            trials = connection.execute("DELETE FROM trials WHERE player = ?", [player]).rowcount
            connection.execute("DELETE FROM participants WHERE id = ?", [player])
            connection.execute("INSERT INTO erasures VALUES (?)", [database.now()])
        # Deleted rows linger in free space and in the write-ahead log until both are rewritten.
        connection.execute("VACUUM")
        if database.scalar(connection, "PRAGMA wal_checkpoint(TRUNCATE)"):
            raise InputError(
                f"{path}: {player} is erased, but old copies of their rows stay on disk until "
                "the program that is reading the file closes it and the server is restarted"
            )
    return player, trials


def rows_sha256(rows: pl.DataFrame) -> str:
    """The hash of what was read from a database, as in `Log.sha256`."""
    return hashlib.sha256(rows.write_csv().encode()).hexdigest()


def _frame(connection: sqlite3.Connection, query: str) -> pl.DataFrame:
    cursor = connection.execute(query)
    names = [column[0] for column in cursor.description]
    schema = {name: pl.Int64 if name in _WHOLE_NUMBERS else pl.String for name in names}
    blocks = iter(lambda: cursor.fetchmany(_BLOCK_ROWS), [])
    frames = [pl.DataFrame(rows, schema=schema, orient="row") for rows in blocks]
    return pl.concat([pl.DataFrame(schema=schema), *frames])
