"""Windows' rules for files, with its refusals acted out."""

import sqlite3
import sys
import time
from pathlib import Path, PureWindowsPath

import pytest

from _affect_jax.errors import InputError
from _affect_jax.storage.files import atomic_output
from _affect_jax.storage.outputs import Outputs
from _affect_jax.storage.sqlite_files import sqlite_uri
from _affect_jax.storage.windows import reserved_name_in


@pytest.fixture
def on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(time, "sleep", lambda _: None)


def hold(monkeypatch, file, tries):
    """Replacing `file` fails so many times."""
    replace, refusals = Path.replace, [PermissionError(13, "Access is denied")] * tries

    def refuse(source, target):
        if Path(target) == file and refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refuse)


def write(path, text):
    with Outputs.files("test", {"table": path}, []) as outputs:
        outputs.write(path, lambda partial: partial.write_text(text))
        outputs.publish(options={}, input_hashes={}, left_out={})


def test_a_table_that_excel_shows_is_refused_and_can_be_replaced_later(
    on_windows, tmp_path, monkeypatch
):
    table = tmp_path / "degrees.csv"
    write(table, "first")
    with monkeypatch.context() as excel, pytest.raises(InputError, match="open in another program"):
        hold(excel, table, tries=100)
        write(table, "second")
    write(table, "third")
    assert table.read_text() == "third"


def test_a_virus_scanner_is_waited_for(on_windows, tmp_path, monkeypatch):
    hold(monkeypatch, tmp_path / "map.png", tries=3)
    with atomic_output(tmp_path / "map.png") as partial:
        partial.write_text("map")
    assert (tmp_path / "map.png").read_text() == "map"


@pytest.mark.parametrize("name", ["12:30.csv", "why?.csv", "NUL", "com1.csv", "end.", "end "])
def test_reserved_names_are_refused(on_windows, tmp_path, name):
    with pytest.raises(InputError, match="Windows does not allow the name"):
        write(tmp_path / name / "a.csv", "")


@pytest.mark.parametrize("path", [r"C:\a b\console.csv", r"\\?\C:\a", r"\\lab\c$\a", r"..\.a"])
def test_ordinary_paths_are_not(on_windows, path):
    assert reserved_name_in(Path(path)) is None


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"C:\my study\a#1.db", "file:///C:/my%20study/a%231.db?mode=ro"),
        (r"\\lab\share\a.db", "file:////lab/share/a.db?mode=ro"),
    ],
)
def test_a_database_on_a_share_has_no_host_in_its_uri(path, uri):
    assert sqlite_uri(PureWindowsPath(path), "ro") == uri


def test_sqlite_finds_an_awkward_name(tmp_path):
    file = tmp_path / "100% é #1.db"
    sqlite3.connect(sqlite_uri(file, "rwc"), uri=True).close()
    assert list(tmp_path.iterdir()) == [file]
