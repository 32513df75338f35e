import hashlib
import json

import numpy as np
import pytest
from PIL import Image

import easal_jax


@pytest.fixture
def predict(run_command, tiny_run, tiny_weights, tmp_path, spot_image):
    (tmp_path / "in" / "sub").mkdir(parents=True)
    Image.fromarray(spot_image(0.3, 0.7, (90, 200))).save(tmp_path / "in" / "sub" / "a.JPG")

    def run(*arguments, env=None):
        options = [f"--model={tiny_run.folder}", "--out=out"]
        env = {"EASAL_JAX_VGG16": str(tiny_weights), **(env or {})}
        return run_command("easal_jax", "predict", *options, *arguments, cwd=tmp_path, env=env)

    return run


def test_unreadable_files_are_named_and_the_rest_are_done(predict, tmp_path):
    (tmp_path / "in" / "broken.png").write_text("not a picture")
    result = predict("in", "absent.jpg", "--overlay")
    assert result.returncode == 1
    assert "in/broken.png: not an image" in result.stderr
    assert "absent.jpg: cannot be read: No such file" in result.stderr
    assert "3/3" in result.stderr

    out = tmp_path / "out"
    files = sorted(path.relative_to(out).as_posix() for path in out.rglob("*.*"))
    assert files == ["run.json", "sub/a.overlay.jpg", "sub/a.png"]
    with Image.open(out / "sub/a.png") as grey, Image.open(out / "sub/a.overlay.jpg") as overlay:
        assert grey.size == overlay.size == (200, 90)
        assert (grey.mode, grey.getextrema()[1]) == ("I;16", 65535)
    record = json.loads((out / "run.json").read_text())
    digest = hashlib.sha256((tmp_path / "in/sub/a.JPG").read_bytes()).hexdigest()
    assert record["input_sha256"] == {"in/sub/a.JPG": digest}
    assert sorted(record["left_out"]) == ["absent.jpg", "in/broken.png"]


def test_npy_is_what_python_gives(predict, tiny_run, tiny_weights, tmp_path):
    assert predict("in", "--format=npy").returncode == 0
    expected = easal_jax.load(tiny_run.folder, weights=tiny_weights).predict(
        tmp_path / "in/sub/a.JPG"
    )
    np.testing.assert_allclose(np.load(tmp_path / "out/sub/a.npy"), expected, rtol=1e-5)


def test_a_second_run_compiles_nothing_even_for_new_sizes(predict, tmp_path, spot_image):
    env = {"AFFECT_JAX_CACHE": str(tmp_path / "cache"), "JAX_EXPLAIN_CACHE_MISSES": "1"}
    env["JAX_COMPILATION_CACHE_DIR"] = None
    # The fixture's image is long, and parts have programs of their own.
    Image.fromarray(spot_image(0.5, 0.5)).save(tmp_path / "in" / "usual.png")
    assert "PERSISTENT COMPILATION CACHE MISS" in predict("in", env=env).stderr
    Image.fromarray(spot_image(0.5, 0.5, (333, 222))).save(tmp_path / "in" / "tall.png")
    Image.fromarray(spot_image(0.5, 0.5, (70, 400))).save(tmp_path / "in" / "longer.png")
    second = predict("in", "--overlay", env=env)
    assert second.returncode == 0
    assert "PERSISTENT COMPILATION CACHE MISS" not in second.stderr


def test_an_image_past_the_limit_stops_all_work(predict, tmp_path):
    Image.new("1", (65_001, 1)).save(tmp_path / "in" / "wide.png")
    result = predict("in")
    assert result.returncode == 1
    assert "wide.png: larger than the limit" in result.stderr
    assert not (tmp_path / "out").exists()


def test_without_network_or_weights_it_says_how_to_supply_them(predict, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub"), "EASAL_JAX_VGG16": ""}
    result = predict("in", env=offline)
    assert result.returncode == 1
    assert "--weights=FILE" in result.stderr
    assert not (tmp_path / "out").exists()
