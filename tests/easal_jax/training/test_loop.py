import json
import shutil

import numpy as np
import pytest
from ml_collections import ConfigDict
from scipy import special, stats

import easal_jax
from easal_jax import InputError
from easal_jax.analysis import metrics
from easal_jax.datasets import load_dataset
from easal_jax.model.config import ModelConfig
from easal_jax.model.folder import read_model
from easal_jax.training.examples import Example, training_batches
from easal_jax.training.loop import train
from easal_jax.training.step import fixation_loss
from easal_jax.trunk import FrozenTrunk


def test_the_loss_is_a_difference_of_divergences():
    random = np.random.default_rng(0)
    density, target = special.softmax(random.normal(size=(2, 3, 4)).astype(np.float32), (1, 2))
    expected = stats.entropy(target, density, axis=None) - stats.entropy(target.ravel(), [1] * 12)
    assert float(fixation_loss(np.log(density), target)) == pytest.approx(expected, abs=1e-5)


def test_it_learns_and_reports_what_predict_gives(tiny_run, tiny_weights, spot_study):
    assert tiny_run.losses[-1] < tiny_run.losses[0] - 1
    predictor = easal_jax.load(tiny_run.folder, weights=tiny_weights)
    held_out = load_dataset("folder", spot_study, sigma=4, split="validation")
    nss = np.mean([metrics.nss(predictor.predict(r.image), r.fixations.points) for r in held_out])
    assert nss > 3
    assert tiny_run.scores["validation"].nss == pytest.approx(nss, abs=0.01)

    training = load_dataset("folder", spot_study, sigma=4, split="train")
    assert set(predictor.model.trained_on["folder"]) == {record.name for record in training}


def test_an_epoch_weighs_every_image_once_and_mirrors_it_whole(tiny_config, spot_study, tmp_path):
    config = tiny_config()
    config.epochs = 1
    records = load_dataset("folder", spot_study, sigma=4).records[:11]
    examples = []
    for index, record in enumerate(records):
        files = tuple(tmp_path / f"{index}{side}.npy" for side in "ab")
        for mirrored, file in enumerate(files):
            np.save(file, [index, mirrored])
        examples.append(Example(record, files))

    seen = []
    for batch in training_batches(examples, ModelConfig.from_dict(config.model), config):
        for row in np.flatnonzero(batch.weights):
            index, mirrored = batch.features[row]
            seen.append((index, mirrored))
            column = abs(mirrored - (records[index].fixations.column.mean() + 0.5) / 128)
            for plane in batch.targets[row], batch.scene.masks[row, ..., 0]:
                centres = (np.arange(plane.shape[1]) + 0.5) / plane.shape[1]
                assert np.average(centres, weights=plane.sum(0)) == pytest.approx(column, abs=0.05)
    assert sorted(index for index, _ in seen) == list(range(11))
    assert {mirrored for _, mirrored in seen} == {0, 1}


def test_a_repeat_uses_cached_features_and_gives_the_same_weights(
    tiny_run, tiny_config, tiny_weights, tmp_path, monkeypatch
):
    monkeypatch.setattr(FrozenTrunk, "__call__", lambda *_: pytest.fail("the trunk ran"))
    again = train(tiny_config(), tmp_path, weights=tiny_weights)
    for name in ("readout.safetensors", "model.json"):
        assert (again.folder / name).read_bytes() == (tiny_run.folder / name).read_bytes()


def test_another_run_is_not_overwritten(tiny_run, tiny_config, tiny_weights):
    config = tiny_config()
    config.seed = 1
    with pytest.raises(InputError, match="holds another run"):
        train(config, tiny_run.folder.parent, weights=tiny_weights)


def test_a_config_that_lacks_the_defaults_is_refused(tmp_path):
    with pytest.raises(InputError, match="default_config"):
        train(ConfigDict({"epochs": 3}), tmp_path)


def test_a_diverging_run_writes_no_model(tiny_config, tiny_weights, tmp_path):
    config = tiny_config()
    config.learning_rate = 1e30
    with pytest.raises(InputError, match="the loss is"):
        train(config, tmp_path, weights=tiny_weights)
    assert not list(tmp_path.iterdir())


def test_the_command_and_a_dataset_without_objects(run_command, spot_study, tiny_weights, tmp_path):
    source = shutil.copytree(spot_study, tmp_path / "study")
    (source / "objects.json").unlink()
    (tmp_path / "config.py").write_text(
        "from easal_jax.training.config import default_config as get_config"
    )
    (tmp_path / "flags").write_text("--config.data.dataset=folder\n--config.data.sigma=4\n")
    result = run_command(
        *("easal_jax", "train", "--config.epochs=2", "--config=config.py", "--flagfile=flags"),
        *("--workdir=run", f"--weights={tiny_weights}", "--config.data.source=study"),
        "--config.model.trunk.widths=(4,4,8,8,16)",
        "--config.model.trunk.image_size=(96,128)",
        cwd=tmp_path,
    )
    assert result.returncode == 0, result.stderr
    assert "unseen images: NSS" in result.stdout
    assert len(json.loads((tmp_path / "run" / "run.json").read_text())["losses"]) == 2
    assert not read_model(tmp_path / "run" / "model").config.readout.sentiment


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--config.epoch=3", "epoch"),
        ("--config.epochs=many", "many"),
        ("--config.seed=-1", "at least 0"),
        ("--config.model.trunk.image_size=(600.0,800)", "whole numbers"),
        ("--config.epochs=0", "at least 1"),
        ("--config.data.score_splits=('train',)", "must not be among"),
        ("--config.data.source=nowhere", "nowhere: is not a folder"),
        ("--config=absent.py", "absent.py: no such config file"),
        ("--epochs=3", "Unknown command line flag 'epochs'"),
    ],
)
def test_config_mistakes_get_a_short_error(run_command, repository, tmp_path, flag, cause):
    config = repository / "configs" / "easal_osie.py"
    result = run_command("easal_jax", "train", f"--config={config}", f"--workdir={tmp_path}", flag)
    assert result.returncode
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) <= 2
