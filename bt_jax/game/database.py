"""The study's SQLite file: its schema, and the rows that the game keeps in memory."""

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
from _affect_jax.files import StrPath

APPLICATION_ID = int.from_bytes(b"AffI")
SCHEMA_VERSION = 1
BUSY_SECONDS = 30
OK, TIMEOUT, CHECK_PASSED, CHECK_FAILED = "ok", "timeout", "check_passed", "check_failed"

# The view `log` is all that `bt_jax.read_log` knows of this file.
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
CREATE TABLE secrets (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE studies (version INTEGER PRIMARY KEY, since TEXT NOT NULL, settings TEXT NOT NULL);
CREATE TABLE images (name TEXT PRIMARY KEY, stamp TEXT NOT NULL, sha256 TEXT NOT NULL);
CREATE TABLE erasures (erased_at TEXT NOT NULL);
CREATE TABLE participants (
    id TEXT PRIMARY KEY,
    token_sha256 TEXT NOT NULL UNIQUE,
    nickname TEXT NOT NULL,
    condition TEXT NOT NULL,
    language TEXT NOT NULL,
    study_version INTEGER NOT NULL REFERENCES studies,
    consented_at TEXT NOT NULL,
    prolific_pid TEXT UNIQUE,
    study_id TEXT,
    session_id TEXT,
    tutorial_at TEXT,
    rounds INTEGER NOT NULL,
    completed_at TEXT
);
CREATE TABLE trials (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    player TEXT NOT NULL REFERENCES participants ON DELETE CASCADE,
    round INTEGER NOT NULL,
    position INTEGER NOT NULL,
    deal TEXT NOT NULL,
    selection TEXT NOT NULL,
    image TEXT,
    shown TEXT NOT NULL,
    chosen TEXT NOT NULL,
    status TEXT NOT NULL,
    response_ms INTEGER,
    answered_at TEXT NOT NULL,
    phi TEXT,
    opponent TEXT,
    points INTEGER,
    rho REAL,
    UNIQUE (player, round, position)
);
CREATE UNIQUE INDEX labelled_once ON trials (player, image) WHERE status = '{OK}';
CREATE VIEW log AS
    SELECT image, player, condition, shown, NULLIF(chosen, '') AS chosen, status, response_ms,
        round, position, deal, selection, opponent, points, language
    FROM trials CROSS JOIN participants ON player = participants.id ORDER BY number;
COMMIT;
"""

Statement = tuple[str, dict[str, Any]]


@dataclasses.dataclass(slots=True)
class Participant:
    """Someone who consented. `id` is a random pseudonym; `rounds` counts the finished ones."""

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

    @property
    def is_check(self) -> bool:
        """Whether this was an attention check."""
        return self.status in (CHECK_PASSED, CHECK_FAILED)


_TABLES = {Participant: "participants", Trial: "trials"}


def now() -> str:
    """The time in UTC, as it is stored."""
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def insertion(row: Participant | Trial) -> Statement:
    """The statement that stores a new row."""
    values = {field.name: getattr(row, field.name) for field in dataclasses.fields(row)}
    if isinstance(row, Trial):
        values |= {"shown": "|".join(row.shown), "chosen": "|".join(row.chosen)}
        values["phi"] = json.dumps(row.phi) if row.phi else None
    names = ", ".join(values)
    return f"INSERT INTO {_TABLES[type(row)]} ({names}) VALUES (:{', :'.join(values)})", values


def update(row: Participant | Trial, **values: Any) -> Statement:
    """The statement that changes some columns of a stored row."""
    changes = ", ".join(f"{name} = :{name}" for name in values)
    return f"UPDATE {_TABLES[type(row)]} SET {changes} WHERE id = :id", {**values, "id": row.id}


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
            f"{path.resolve().as_uri()}?mode={mode}",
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
                connection.executescript(_SCHEMA)
            _check_version(connection, path)
            yield connection
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot be used as a study's database: {error}") from error


def scalar(connection: sqlite3.Connection, query: str, *parameters: Any) -> Any:
    """The first value that a query gives, or None."""
    rows = connection.execute(query, parameters).fetchall()
    return rows[0][0] if rows else None


def _check_version(connection: sqlite3.Connection, path: Path) -> None:
    if scalar(connection, "PRAGMA application_id") != APPLICATION_ID:
        raise InputError(f"{path}: is not a database of the game")
    if (version := scalar(connection, "PRAGMA user_version")) > SCHEMA_VERSION:
        raise InputError(
            f"{path}: has schema version {version}, and this release reads up to "
            f"{SCHEMA_VERSION}. Upgrade bt_jax"
        )
