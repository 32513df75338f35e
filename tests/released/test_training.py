"""Workdirs and models that release 73321e3 wrote. `v1/training/make.py` says how."""

import dataclasses
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

import easal_jax
from _affect_jax.storage.provenance import sha256
from easal_jax import InputError
from easal_jax.model.folder import read_model, write_model
from easal_jax.training.engine.workdir import Workdir
from easal_jax.training.folds import compare_folds

STORED = Path(__file__).parent / "v1" / "training"
WEIGHTS, IMAGE = "trunk.safetensors", "study/images/study0.png"

pytestmark = pytest.mark.usefixtures("quick_compilation")


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    # A checkout gives files their times in any order. A copy that is made at once does not.
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy", copy_function=shutil.copyfile))


def config_of(workdir):
    """Today's defaults, with what the release's run was given."""

    def with_tuples(fields):
        return {key: tuple(one) if isinstance(one, list) else one for key, one in fields.items()}

    stored = json.loads(Path(workdir, "config.json").read_text(), object_hook=with_tuples)
    config = easal_jax.default_config()
    config.update(stored["options"])
    return config


def expected(name):
    with np.load("expected.npz") as arrays:
        return arrays[name]


def assert_predicts_as_released(folder, name):
    mask = np.zeros((42, 56), bool)
    mask[7:21, 14:28] = True
    predictor = easal_jax.load(folder, weights=WEIGHTS, method="direct")
    maps = [predictor.predict(IMAGE, given) for given in (None, [easal_jax.Proposal(mask)])]
    np.testing.assert_allclose(np.array(maps)[:, ::3, ::4], expected(name), rtol=1e-3)


def test_a_stopped_run_resumes_and_ends_as_the_release_would_have():
    config = config_of("stopped")
    config.seed += 1
    with pytest.raises(InputError, match="differs in seed;"):
        easal_jax.train(config, "stopped", weights=WEIGHTS)
    config.seed -= 1
    earlier_curves = next(Path("stopped/tensorboard").iterdir())
    trained = easal_jax.train(config, "stopped", weights=WEIGHTS)
    assert earlier_curves.exists()  # A fresh start would have deleted them.
    np.testing.assert_allclose(trained.losses, expected("losses"), atol=1e-4)
    assert_predicts_as_released(trained.folder, "resumed")
    model = read_model(trained.folder)
    assert model.fingerprints.keys() == set(model.trained_on["folder"].values())


def test_a_finished_run_is_only_read():
    before = Path("finished/run.json").read_text()
    released = json.loads(before)["scores"]["validation"]
    trained = easal_jax.train(config_of("finished"), "finished", weights=WEIGHTS)
    assert trained.scores["validation"]._asdict() == released
    assert Path("finished/run.json").read_text() == before
    table = compare_folds({"a": ["finished"]}).scores.filter(model="a")
    assert table["nss"].mean() == pytest.approx(released["with_objects"]["nss"], abs=1e-5)


def test_a_run_from_a_shipped_model_outlasts_changes_to_that_model():
    file = Path("stopped/config.json")
    stored = json.loads(file.read_text())
    stored["options"]["init_from"] = "easal"
    file.write_text(json.dumps(stored))
    assert Workdir("stopped").setup().inputs["init_from"] == "easal"
    file.write_text(json.dumps(stored | {"format_version": 99}))
    with pytest.raises(InputError, match="is in format 99"):
        Workdir("stopped").setup()


def test_a_run_opens_although_its_shipped_model_has_since_learned_its_images(monkeypatch):
    earlier = read_model("finished/model")
    images = {image.name: sha256(image) for image in Path("study/images").iterdir()}
    write_model("shipped/easal-dinov2", dataclasses.replace(earlier, trained_on={"all": images}))
    monkeypatch.setattr("easal_jax.model.folder.SHIPPED", Path("shipped"))
    file = Path("finished/config.json")
    stored = json.loads(file.read_text())
    stored["options"]["init_from"] = "easal-dinov2"
    file.write_text(json.dumps(stored))
    trained = easal_jax.train(config_of("finished"), "finished", weights=WEIGHTS)
    assert trained.scores["validation"].images


@pytest.mark.parametrize("folder", ["exported", "adapted"])
def test_a_model_opens_whole_and_can_be_replaced_by_its_command(folder):
    assert_predicts_as_released(folder, folder)
    model, stored = read_model(folder), json.loads(Path(folder, "model.json").read_text())
    assert model.trained_on == stored["trained_on"]
    assert model.neutral_bias.tolist() == stored["neutral_bias"]
    assert model.classifier.trained_on == stored["classifier"]["trained_on"]
    if folder == "exported":
        assert easal_jax.export(folder, workdir="stopped").step == 5
        assert not list(Path(folder).glob("*.stablehlo"))
    else:
        with pytest.raises(InputError, match="not what easal_jax export wrote"):
            easal_jax.export(folder, workdir="stopped")


def test_the_stablehlo_runs():
    content = Path("exported/model_56x42.stablehlo").read_bytes()
    with Image.open(IMAGE) as image:
        density = jax.export.deserialize(bytearray(content)).call(np.asarray(image))
    np.testing.assert_allclose(density[::3, ::4], expected("exported")[0], rtol=2e-3)
