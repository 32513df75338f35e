"""Opens a study for play: checks that it may go on as it is now set, and prepares its images."""

import contextlib
import dataclasses
import secrets
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from _affect_jax.errors import InputError, name_some, warn_of_data
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.outputs import check_outputs
from bt_jax.game import database, pictures, schema
from bt_jax.game.study_file import StudySettings, read_stored

CLOSING_LINKS = ("questionnaire_url", "completion_url")


@dataclasses.dataclass(frozen=True)
class OpenStudy:
    """A study that this process alone is serving.

    Attributes:
        study, version: The settings, and their number in the database.
        path, connection: The database.
        pictures: For each image's name, the copy that players get.
        closing_links: Those that each version of the settings has, by the setting's name.
        token: The secret that opens the live page.
    """

    study: StudySettings
    version: int
    path: Path
    connection: sqlite3.Connection
    pictures: Mapping[str, Path]
    closing_links: Mapping[int, dict[str, str]]
    token: str

    @property
    def images(self) -> list[str]:
        """The images to label: all but those of attention checks."""
        reserved = {check.image for check in self.study.checks}
        return [name for name in self.pictures if name not in reserved]


@contextlib.contextmanager
def open_study(
    image_dir: StrPath, db: StrPath, study: StudySettings | None = None
) -> Iterator[OpenStudy]:
    """Creates or resumes a study. Without `study`, it keeps the settings that it last had."""
    path = Path(db)
    # Opening it refuses any file that is not a study, and changes nothing in it.
    check_outputs([path], [], command="bt_jax serve", is_own=lambda _: True, in_place=True)
    copies = path.resolve().with_name(f".{path.resolve().name}.images")
    originals = pictures.find(image_dir)
    path.parent.mkdir(parents=True, exist_ok=True)
    with database.open_database(path, "rwc") as connection, _sole_server(copies, path):
        stored = database.scalar(connection, "SELECT settings FROM studies ORDER BY version DESC")
        last = read_stored(stored, source=None if study else path) if stored else None
        study = study or last or StudySettings()
        _check_images(image_dir, originals, study)
        if last:
            _check_continuity(connection, path, last, study)
        schema.upgrade(connection)
        prepared = pictures.prepare(originals, copies, connection)
        if study != last:
            settings = database.now(), study.model_dump_json()
            connection.execute("INSERT INTO studies (since, settings) VALUES (?, ?)", settings)
        connection.execute(
            "INSERT OR IGNORE INTO secrets VALUES ('live', ?)", [secrets.token_urlsafe(24)]
        )
        connection.execute("PRAGMA journal_mode = WAL")  # So that readers never hold up play.
        _name_untranslated(study)
        try:
            yield OpenStudy(
                study,
                database.scalar(connection, "SELECT max(version) FROM studies"),
                path,
                connection,
                prepared,
                _closing_links(connection),
                database.scalar(connection, "SELECT value FROM secrets WHERE name = 'live'"),
            )
        finally:
            # At rest a study is one file, which opens anywhere. A reader may prevent that.
            with contextlib.suppress(sqlite3.OperationalError):
                connection.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")


@contextlib.contextmanager
def _sole_server(folder: Path, path: Path) -> Iterator[None]:
    """Holds a lock that the system frees however the process ends."""
    folder.mkdir(mode=0o700, exist_ok=True)
    with contextlib.closing(sqlite3.connect(folder / "lock", timeout=0)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise InputError(f"{path}: is already being served") from error
        yield


def _closing_links(connection: sqlite3.Connection) -> dict[int, dict[str, str]]:
    links: dict[int, dict[str, str]] = {}
    for name in CLOSING_LINKS:
        query = "SELECT version, json_extract(settings, ?) FROM studies"
        for version, link in connection.execute(query, [f"$.{name}"]):
            links.setdefault(version, {}).update({name: link} if link else {})
    return links


def _name_untranslated(study: StudySettings) -> None:
    for code in dict.fromkeys([study.language, *study.languages]):
        if lacking := study.untranslated(code):
            warn_of_data(
                f"languages.{code} leaves {len(lacking)} untranslated: {', '.join(lacking)}"
            )


def _check_images(folder: StrPath, names: Collection[str], study: StudySettings) -> None:
    """Refuses a folder with which players would finish early, and miss attention checks."""
    reserved = [check.image for check in study.checks if check.image]
    if missing := [name for name in study.named_images() if name not in names]:
        raise InputError(f"{folder}: lacks {name_some(missing)}, named in the study file")
    count = len(names) - len(set(reserved))
    last_round = study.rounds or max((check.round for check in study.checks), default=1)
    if count < (needed := (last_round - 1) * study.images_a_round + 1):
        raise InputError(
            f"{folder}: it takes {needed:,} images to reach the study file's round {last_round}, "
            f"and it has {count:,}{', besides those of attention checks' if reserved else ''}"
        )


def _check_continuity(
    connection: sqlite3.Connection, path: Path, last: StudySettings, study: StudySettings
) -> None:
    """Refuses changes that would mix unlike trials under one name."""
    advice = "Restore the setting, or start a new database"
    for (name,) in connection.execute("SELECT DISTINCT condition FROM participants").fetchall():
        if study.conditions.get(name) != last.conditions[name]:
            raise InputError(
                f"{path}: has players in the condition {name}, which the study file "
                f"changes or drops. {advice}"
            )
    has_trials = database.scalar(connection, "SELECT 1 FROM trials LIMIT 1")
    if has_trials and (changed := sorted(set(last.words) ^ set(study.words))):
        raise InputError(
            f"{path}: has trials, and the study file adds or drops the words "
            f"{name_some(changed)}. {advice}"
        )
