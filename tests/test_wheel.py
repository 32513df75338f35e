"""The built wheel, installed and run outside the checkout."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from matplotlib import cbook


@pytest.fixture(scope="module")
def run_installed(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    local = shutil.ignore_patterns(".*", "build", "data", "out", "runs", "*.egg-info", "*venv*")
    source = shutil.copytree(repository, folder / "source", ignore=local)
    site = folder / "site"

    def run(*arguments):
        env = {**os.environ, "PYTHONPATH": str(site)}
        result = subprocess.run(arguments, cwd=folder, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    run(sys.executable, "-m", "build", "--no-isolation", "--skip-dependency-check", source)
    (wheel,) = (source / "dist").glob("*.whl")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    where = run(sys.executable, "-c", "import easal_jax; print(easal_jax.__file__)")
    assert where.startswith(str(site))
    return lambda program, *arguments: run(site / "bin" / program, *arguments)


def test_fit(run_installed, repository, tmp_path):
    run_installed("bt_jax", "fit", repository / "data/sample_log.csv", f"--out={tmp_path}/a.csv")
    assert (tmp_path / "a.csv").read_text().startswith("image,word,score,stderr,degree,rank,")


def test_predict(run_installed, tmp_path):
    photograph = cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
    run_installed("easal_jax", "predict", photograph, f"--out={tmp_path}", "--format=npy")
    assert np.load(tmp_path / "grace_hopper.npy").sum() == pytest.approx(1, abs=1e-4)
