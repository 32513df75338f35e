import json
import os

import pytest

from _affect_jax.errors import InputError
from _affect_jax.storage.outputs import Outputs

RECORD = {"options": {}, "input_hashes": {}, "left_out": {}}


def write(outputs, *paths, text="ours"):
    with outputs:
        for path in paths:
            outputs.write(path, lambda partial: partial.write_text(text))
        outputs.publish(**RECORD)


def claim(path, command="fit", kind="degrees", inputs=()):
    return Outputs.files(command, {kind: path, "unused": None}, inputs)


@pytest.fixture
def ours(tmp_path):
    path = tmp_path / "out.csv"
    write(claim(path), path)
    return path


def test_its_own_output_and_an_empty_file_are_replaced(ours):
    write(claim(ours), ours, text="again")
    assert ours.read_text() == "again"
    ours.write_text("")
    write(claim(ours, "simulate"), ours, text="a log")
    assert ours.read_text() == "a log"
    assert sorted(path.name for path in ours.parent.iterdir()) == ["out.csv", "out.csv.run.json"]


@pytest.mark.parametrize("other", [{"command": "simulate"}, {"kind": "players"}])
def test_another_commands_or_kinds_output_is_refused(ours, other):
    with pytest.raises(InputError, match=r"out\.csv: would be overwritten"):
        claim(ours, **other)


def test_an_edited_output_is_the_users(ours):
    ours.write_text("mine")
    with pytest.raises(InputError, match="not what fit wrote there"):
        claim(ours)


@pytest.mark.parametrize("name", ["out.csv", "out.csv.run.json"])
def test_a_file_that_appears_during_the_work_is_kept(tmp_path, name):
    outputs = claim(tmp_path / "out.csv")
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        write(outputs, tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("seconds", [60, -86_400])  # Edited, or a real log moved to its place.
def test_a_version_1_record_vouches_only_for_a_file_of_its_own_time(tmp_path, seconds):
    path = tmp_path / "out.csv"
    path.write_text("from the first release")
    (tmp_path / "out.csv.run.json").write_text(json.dumps({"format_version": 1, "command": "fit"}))
    claim(path)
    changed = path.stat().st_mtime + seconds
    os.utime(path, (changed, changed))
    with pytest.raises(InputError, match="would be overwritten"):
        claim(path)


def test_a_hard_link_to_an_input_is_an_input(tmp_path):
    (tmp_path / "log.csv").touch()
    (tmp_path / "out.csv").hardlink_to(tmp_path / "log.csv")
    with pytest.raises(InputError, match="would overwrite the input"):
        claim(tmp_path / "out.csv", inputs=[tmp_path / "log.csv"])


def test_two_outputs_cannot_share_a_name(tmp_path):
    with pytest.raises(InputError, match="both the degrees and the players"):
        Outputs.files("fit", {"degrees": tmp_path / "a.csv", "players": tmp_path / "A.csv"}, [])


def test_a_folder_remembers_what_earlier_runs_left_in_it(tmp_path):
    for name in ("a.png", "sub/b.png", "a.png"):
        write(Outputs.folder("draw", tmp_path, [name], []), tmp_path / name)
    record = json.loads((tmp_path / "run.json").read_text())
    assert list(record["output_sha256"]) == ["a.png"]
    assert list(record["earlier_output_sha256"]) == ["sub/b.png"]
    with pytest.raises(InputError, match=r"run\.json: would be overwritten"):
        Outputs.folder("attention", tmp_path, ["c.csv"], [])


def test_a_failure_replaces_nothing_and_names_the_output(tmp_path):
    def fill_the_disk(_):
        raise OSError(28, "No space left on device")

    names = ["a.csv", "b.csv"]
    write(Outputs.folder("draw", tmp_path, names, []), *(tmp_path / name for name in names))
    before = {path: path.read_text() for path in tmp_path.iterdir()}
    with (
        pytest.raises(InputError, match=r"b\.csv: cannot be written: No space left"),
        Outputs.folder("draw", tmp_path, names, []) as outputs,
    ):
        outputs.write(tmp_path / "a.csv", lambda partial: partial.write_text("new"))
        outputs.write(tmp_path / "b.csv", fill_the_disk)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == before
