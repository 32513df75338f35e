"""Runs docs/guides/own-study.md from top to bottom. What it shows as printed must be printed."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import polars as pl
import pytest
from PIL import Image

from _affect_jax.running.cli import dispatch
from easal_jax.__main__ import COMMANDS
from easal_jax.analysis.results import folder
from easal_jax.model import method
from tests.easal_jax.proposals.models import write_tiny_model

QUICKER = {"regions": ["--max_images=1"], "evaluate": ["--metrics=nss", "--nobaselines"]}


@pytest.fixture
def tiny_model(tmp_path, monkeypatch, tiny_weights):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(method, "fastest_method", lambda: "direct")
    monkeypatch.setenv("EASAL_JAX_VGG16", str(tiny_weights))
    write_tiny_model("tiny", tiny_weights)


def run(language, block, repository, patch):
    if "--model" not in block:  # Figures are slow to render, and one run's show that they do.
        patch.setattr(folder, "save_figure", lambda figure, path: path.touch())
    if language == "flags":
        Path("study.flags").write_text(block)
    elif language == "python":
        exec(block, {})
    elif block.startswith("python "):
        patch.setattr(sys, "argv", block.split()[1:])
        runpy.run_path(str(repository / sys.argv[0]), run_name="__main__")
    elif language == "sh":
        program, command, *flags = shlex.split(block.replace("easal-dinov2", "tiny"))
        assert dispatch(program, COMMANDS, [command, *flags, *QUICKER.get(command, [])]) == 0


def check_results(page):
    assert "area and saliency" in pl.read_csv("results/contrasts.csv")["adjusted_for"]
    for name in re.findall(r"`(\w+\.\w+)`", page.split("| In `results/`")[1].split("\n\n")[0]):
        assert Path("results", name).stat().st_size
        if name.endswith(".pdf"):
            with Image.open(Path("results", name).with_suffix(".png")) as picture:
                assert picture.width > 2000


def test_the_worked_study(repository, tiny_model, capsys):
    page = (repository / "docs/guides/own-study.md").read_text(encoding="utf-8")
    printed = ""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if language == "text":
            assert block in printed
        with pytest.MonkeyPatch.context() as patch:
            run(language, block, repository, patch)
        printed, errors = capsys.readouterr()
        assert not errors
        if "regions" in block and "--model" in block:
            check_results(page)
    assert "gate open" not in Path("scores.tex").read_text()
    assert Path("scores.pdf").read_bytes().startswith(b"%PDF")
