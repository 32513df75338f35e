"""What differs on Windows, acted out on any system."""

import ntpath
import os

import numpy as np
import pytest

from _affect_jax.errors import InputError
from easal_jax.commands.config_file import read_config
from easal_jax.datasets import prepared
from easal_jax.training.config import default_config
from easal_jax.training.gaze import data


def test_the_colon_of_a_drive_does_not_start_the_configs_argument(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os.path, "splitdrive", ntpath.splitdrive)
    (tmp_path / r"C:\c.py").write_text(
        "from ml_collections import ConfigDict\n"
        "def get_config(text='none'): return ConfigDict({'text': text, 'epochs': 1})"
    )
    assert read_config(r"C:\c.py", []).text == "none"
    config = read_config(r"C:\c.py:a:b", ["--config.epochs=3"])
    assert config.to_dict() == {"text": "a:b", "epochs": 3}


def test_training_sees_the_same_data_without_array_record(monkeypatch):
    config = default_config()
    config.data.update(dataset="generated", source="")
    usual = data.read_data(config.data, config)
    for module in (data, prepared):
        monkeypatch.setattr(module, "CAN_PREPARE", False)
    direct = data.read_data(config.data, config)
    assert direct.digest == usual.digest
    for one, other in zip(direct.dataset, usual.dataset, strict=True):
        np.testing.assert_array_equal(one.pixels(), other.pixels())
    with pytest.raises(InputError, match="no build for Windows"):
        prepared.prepare(direct.dataset)
