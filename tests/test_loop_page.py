import re
import shlex

import numpy as np
import polars as pl
import pytest
from PIL import Image

import bt_jax
from _affect_jax.running.cli import dispatch
from bt_jax.__main__ import COMMANDS as BT_COMMANDS
from bt_jax.rules.plutchik import PETALS, WORDS
from easal_jax.__main__ import COMMANDS as EASAL_COMMANDS
from tests.easal_jax.conftest import (  # noqa: F401
    rated_colour,
    tiny_affect_config,
    tiny_affect_run,
    tiny_siglip,
    tiny_siglip_weights,
)

PROGRAMS = {"bt_jax": BT_COMMANDS, "easal_jax": EASAL_COMMANDS}
IMAGES, LABELLED = 48, 36


@pytest.fixture
def study(request, tmp_path, monkeypatch):
    """Photographs whose colour shows their pleasantness, and simulated trials on some of them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EASAL_JAX_SIGLIP", str(request.getfixturevalue("tiny_siglip_weights")))
    pleasantness = np.random.default_rng(0).uniform(-2, 2, IMAGES)
    (tmp_path / "photos").mkdir()
    for number, value in enumerate(pleasantness):
        picture = request.getfixturevalue("rated_colour")(4 + value, 4)
        Image.fromarray(picture).save(f"photos/image{number:02}.png")
    sign = np.isin(WORDS, PETALS["joy"] + PETALS["trust"]) * 2 - 1
    log = bt_jax.simulate(LABELLED, 16, truth=np.outer(pleasantness[:LABELLED], sign)).log
    log.to_frame().with_columns(pl.col("image") + ".png").write_csv("log.csv")
    return pleasantness


@pytest.mark.usefixtures("quick_compilation")
def test_the_guide_runs(study, request, repository, tmp_path):
    """On a tiny tower, and with simulated players in place of the game."""
    tiny = request.getfixturevalue("tiny_affect_config")().affect
    (tmp_path / "configs").mkdir()
    recipe = (repository / "configs" / "affect_oasis.py").read_text()
    (tmp_path / "configs" / "affect_oasis.py").write_text(
        recipe.replace("return config", f"config.affect.update({tiny.to_dict()!r}); return config")
    )
    first_model = f"--model={request.getfixturevalue('tiny_affect_run').folder.parent}"
    page = (repository / "docs/guides/bt-loop.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    commands = [line for block in blocks if "game.db" not in block for line in block.splitlines()]
    for program, *arguments in map(shlex.split, commands):
        more = [first_model] if "--out=ratings.csv" in arguments else []
        assert dispatch(program, PROGRAMS[program], [*arguments, *more]) == 0

    joy = pl.read_csv("degrees.csv").filter("predicted", word="joy").sort("image")
    assert np.corrcoef(joy["presence"], study[LABELLED:])[0, 1] > 0.8
    assert set(pl.read_csv("next.csv")["image"]) <= set(joy["image"])
    assert np.corrcoef(pl.read_csv("mine.csv").sort("image")["valence"], study)[0, 1] > 0.8
