"""The study's SQLite file: opening it, and the rows that the game keeps in memory."""

import contextlib
import dataclasses
import datetime
import json
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from _affect_jax.errors import InputError
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.sqlite_files import sqlite_uri
from bt_jax.game import schema
from bt_jax.game.schema import CHECK_FAILED, CHECK_PASSED, OK

BUSY_SECONDS = 30

Statement = tuple[str, dict[str, Any]]


@dataclasses.dataclass(slots=True)
class Participant:
    """Someone who consented: on Prolific, one submission.

    Attributes:
        id: A random pseudonym.
        study_version, completed_version: The settings under which they joined, and finished.
        rounds: How many they have finished.
    """

    id: str
    token_sha256: str
    nickname: str
    condition: str
    language: str
    study_version: int
    consented_at: str
    prolific_pid: str | None = None
    study_id: str | None = None
    session_id: str | None = None
    tutorial_at: str | None = None
    rounds: int = 0
    completed_at: str | None = None
    completed_version: int | None = None


@dataclasses.dataclass(slots=True)
class Trial:
    """One answer, or time-out. Trials with the same `deal` showed one image and set of words."""

    id: str
    player: str
    round: int
    position: int
    deal: str
    selection: str
    image: str | None
    shown: list[str]
    chosen: list[str]
    status: str
    response_ms: int | None
    answered_at: str
    phi: dict[str, float] | None = None
    opponent: str | None = None
    points: int | None = None
    rho: float | None = None
    late: bool = False

    @property
    def is_check(self) -> bool:
        """Whether this was an attention check."""
        return self.status in (CHECK_PASSED, CHECK_FAILED)

    @property
    def earns_points(self) -> bool:
        """Whether this is an answer that reached the server before its clock ran out."""
        return self.status == OK and not self.late


_TABLES = {Participant: "participants", Trial: "trials"}


def now() -> str:
    """The time in UTC, as it is stored."""
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def insertion(row: Participant | Trial) -> Statement:
    """The statement that stores a new row."""
    values = _as_stored({field.name: getattr(row, field.name) for field in dataclasses.fields(row)})
    names = ", ".join(values)
    return f"INSERT INTO {_TABLES[type(row)]} ({names}) VALUES (:{', :'.join(values)})", values


def update(row: Participant | Trial, **values: Any) -> Statement:
    """The statement that changes some columns of a stored row."""
    changes = ", ".join(f"{name} = :{name}" for name in values)
    query = f"UPDATE {_TABLES[type(row)]} SET {changes} WHERE id = :id"
    return query, _as_stored(values) | {"id": row.id}


def saving_round(player: str, state: dict[str, Any]) -> Statement:
    """The statement that keeps a player's place in their round."""
    query = "INSERT OR REPLACE INTO open_rounds VALUES (:player, :state)"
    return query, {"player": player, "state": json.dumps(state)}


def closing_round(player: str) -> Statement:
    """The statement that undoes `saving_round`."""
    return "DELETE FROM open_rounds WHERE player = :player", {"player": player}


def _as_stored(values: dict[str, Any]) -> dict[str, Any]:
    lists = {name: "|".join(values[name]) for name in ("shown", "chosen") if name in values}
    phi = {"phi": json.dumps(values["phi"])} if values.get("phi") else {}
    return values | lists | phi


def read_open_rounds(connection: sqlite3.Connection) -> dict[str, dict[str, Any]]:
    """What `saving_round` kept, by player."""
    rows = connection.execute("SELECT player, state FROM open_rounds")
    return {player: json.loads(state) for player, state in rows}


def read_participants(connection: sqlite3.Connection) -> Iterator[Participant]:
    """Everyone, in the order in which they joined."""
    return (Participant(*row) for row in _select(connection, Participant))


def read_trials(connection: sqlite3.Connection) -> Iterator[Trial]:
    """All trials, oldest first. They share their strings, which saves memory in a large study."""
    for row in _select(connection, Trial):
        trial = Trial(*row)
        trial.player, trial.status = sys.intern(trial.player), sys.intern(trial.status)
        trial.shown, trial.chosen = _words(row["shown"]), _words(row["chosen"])
        trial.phi = json.loads(row["phi"]) if row["phi"] else None
        yield trial


def _words(text: str) -> list[str]:
    return list(map(sys.intern, text.split("|"))) if text else []


def _select(connection: sqlite3.Connection, kind: Any) -> sqlite3.Cursor:
    names = ", ".join(field.name for field in dataclasses.fields(kind))
    cursor = connection.execute(f"SELECT {names} FROM {_TABLES[kind]} ORDER BY rowid")
    cursor.row_factory = sqlite3.Row
    return cursor


@contextlib.contextmanager
def open_database(path: StrPath, mode: str = "ro") -> Iterator[sqlite3.Connection]:
    """Opens a study to read (`ro`), to change (`rw`), or to change and if need be create (`rwc`).

    A file of an earlier release stays in its own schema: only `serve` upgrades it.

    Raises:
        InputError: If the file is something else, is from a later release, or SQLite fails.
    """
    path = Path(path)
    if mode == "rwc" and not path.exists():
        path.touch(mode=0o600)  # It will hold Prolific IDs.
    if not path.is_file():
        raise InputError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
    try:
        connection = sqlite3.connect(
            sqlite_uri(path.resolve(), mode),
            uri=True,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        with contextlib.closing(connection):
            connection.executescript(
                "PRAGMA trusted_schema = OFF; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"
            )
            if mode == "rwc" and not scalar(connection, "SELECT count(*) FROM sqlite_schema"):
                schema.upgrade(connection)
            _check_version(connection, path)
            yield connection
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot be used as a study's database: {error}") from error


def scalar(connection: sqlite3.Connection, query: str, *parameters: Any) -> Any:
    """The first value that a query gives, or None."""
    rows = connection.execute(query, parameters).fetchall()
    return rows[0][0] if rows else None


def clear_write_ahead_log(connection: sqlite3.Connection) -> bool:
    """Returns False at once if a reader prevents it. Waiting here would hold up every answer."""
    connection.execute("PRAGMA busy_timeout = 0")
    try:
        scalar(connection, "PRAGMA wal_checkpoint(PASSIVE)")  # The slow part, which locks nothing.
        return not scalar(connection, "PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        connection.execute(f"PRAGMA busy_timeout = {1000 * BUSY_SECONDS}")


def _check_version(connection: sqlite3.Connection, path: Path) -> None:
    if scalar(connection, "PRAGMA application_id") != schema.APPLICATION_ID:
        raise InputError(f"{path}: is not a database of the game")
    if (version := scalar(connection, "PRAGMA user_version")) > schema.SCHEMA_VERSION:
        raise InputError(
            f"{path}: has schema version {version}, and this release reads up to "
            f"{schema.SCHEMA_VERSION}. Upgrade bt_jax"
        )
