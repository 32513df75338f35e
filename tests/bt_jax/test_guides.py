"""Follows the guides to bt_jax. Each line that one shows as printed must be printed."""

import re
import runpy
import shlex
import shutil

import pytest

from _affect_jax.running.cli import dispatch
from bt_jax.__main__ import COMMANDS

OMISSION = "..."


@pytest.fixture
def clone(repository, tmp_path, monkeypatch):
    """A folder with the files of the repository that the guides use."""
    (tmp_path / "data").mkdir()
    shutil.copy(repository / "data" / "sample_log.csv", tmp_path / "data")
    shutil.copytree(repository / "docs" / "examples", tmp_path / "docs" / "examples")
    monkeypatch.chdir(tmp_path)


def run(command):
    program, *arguments = shlex.split(command)
    if program == "python":
        runpy.run_path(*arguments, run_name="__main__")
    else:
        assert dispatch(program, COMMANDS, arguments) == 0


@pytest.mark.usefixtures("clone")
@pytest.mark.parametrize("guide", ["bt-score", "bt-compare", "bt-plan"])
def test_a_guide_shows_what_its_commands_print(guide, repository, capsys):
    page = (repository / "docs" / "guides" / f"{guide}.md").read_text(encoding="utf-8")
    examples = re.findall(r"```sh\n([^`]*)```\n\n```text\n([^`]*)```", page)
    assert len(examples) == page.count("```text") > 0
    for commands, shown in examples:
        for command in commands.splitlines():
            run(command)
        printed = capsys.readouterr().out.splitlines()
        assert [line for line in shown.splitlines() if line not in [*printed, OMISSION]] == []
