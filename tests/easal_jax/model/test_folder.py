import dataclasses
import json
import shutil

import jax
import numpy as np
import pytest

from easal_jax import InputError
from easal_jax.model.folder import find_model, read_model, write_model


def test_a_model_survives_the_round_trip_whatever_its_strides(tiny_run, tmp_path):
    model = read_model(tiny_run.folder)
    transposed = jax.tree.map(np.asfortranarray, model.readout)
    write_model(tmp_path, dataclasses.replace(model, readout=transposed))
    again = read_model(tmp_path)
    jax.tree.map(np.testing.assert_array_equal, again.readout, model.readout)
    assert (again.config, again.trained_on) == (model.config, model.trained_on)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 99}, "is in format 99, and this release reads up to"),
        ({"config": {"trunk": {}}}, "'readout' is missing"),
        ({"config": {"trunk": {"deep": 3}, "readout": {}}}, "no trunk has deep"),
        ({"config": {"trunk": {}, "readout": {}}}, "not the network's weights"),
        ({"readout_sha256": "0"}, "not the file that model.json describes"),
    ],
)
def test_a_spoilt_folder_is_refused(tiny_run, tmp_path, change, cause):
    path = shutil.copytree(tiny_run.folder, tmp_path / "model") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        read_model(path.parent)


def test_an_unknown_name_lists_the_shipped_models():
    with pytest.raises(InputError, match=r"esal: neither a shipped model \(easal, easal-dinov2, "):
        find_model("esal")
