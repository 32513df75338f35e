"""A scanpath network as it is stored: `scanpaths.json` and `scanpaths.safetensors`."""

import dataclasses
import functools
import hashlib
import json
from pathlib import Path

import jax

from _affect_jax.errors import InputError
from _affect_jax.storage.files import StrPath, atomic_output, write_json
from _affect_jax.storage.formats import Migrations, current_version, upgraded
from _affect_jax.storage.provenance import sha256
from easal_jax.base.defaults import SHIPPED
from easal_jax.datasets.reading import blaming
from easal_jax.model.fingerprints import Fingerprints, checked_fingerprints
from easal_jax.model.scanpaths.network import ScanpathConfig, init_scanpath_network
from easal_jax.model.weights import Params, read_tree, serialise_tree

SHIPPED_SCANPATHS = SHIPPED / "scanpaths"
_DESCRIPTION_FILE = "scanpaths.json"
_WEIGHTS_FILE = "scanpaths.safetensors"
_MIGRATIONS: Migrations = []


@dataclasses.dataclass(frozen=True, eq=False)
class StoredScanpaths:
    """A trained scanpath network. It serves any gaze model, since it reads only the density.

    Attributes:
        config: Its shape.
        params: Its weights.
        gaze_model: The name of the model whose densities it was trained on.
        trained_on: For each dataset, the SHA-256 of each training image, by name.
        fingerprints: Those of these images, by their SHA-256.
        files: That it was read from.
    """

    config: ScanpathConfig
    params: Params
    gaze_model: str
    trained_on: dict[str, dict[str, str]]
    fingerprints: Fingerprints
    files: tuple[Path, ...] = ()

    def digest(self) -> str:
        """The SHA-256 of its file of weights."""
        return hashlib.sha256(serialise_tree(self.params)).hexdigest()


def write_scanpath_model(folder: StrPath, model: StoredScanpaths) -> None:
    """Writes the folder's files, replacing any there."""
    description = {
        "format_version": current_version(_MIGRATIONS),
        "config": dataclasses.asdict(model.config),
        "weights_sha256": model.digest(),
        "gaze_model": model.gaze_model,
        "trained_on": model.trained_on,
        "fingerprints": model.fingerprints,
    }
    with atomic_output(Path(folder, _WEIGHTS_FILE)) as weights:
        weights.write_bytes(serialise_tree(model.params))
    write_json(Path(folder, _DESCRIPTION_FILE), description)


def load_scanpath_model(model: StoredScanpaths | StrPath | None = None) -> StoredScanpaths:
    """The network in a folder that `train` wrote, or by default the shipped one."""
    if isinstance(model, StoredScanpaths):
        return model
    return _shipped() if model is None else _read(model)


@functools.cache
def _shipped() -> StoredScanpaths:
    return _read(SHIPPED_SCANPATHS)


def _read(folder: StrPath) -> StoredScanpaths:
    path, weights = Path(folder, _DESCRIPTION_FILE), Path(folder, _WEIGHTS_FILE)
    if not path.is_file():
        raise InputError(f"{folder}: is not a folder that holds a {_DESCRIPTION_FILE}")
    with blaming(path, "a scanpath network's description"):
        description = upgraded(json.loads(path.read_bytes()), _MIGRATIONS, path)
        if not weights.is_file() or sha256(weights) != description["weights_sha256"]:
            raise InputError(
                f"{weights}: missing, damaged, or not the file that {path.name} describes"
            )
        config = ScanpathConfig(**{key: tuple(one) for key, one in description["config"].items()})
        expected = jax.eval_shape(lambda: init_scanpath_network(config, jax.random.key(0)))
        return StoredScanpaths(
            config,
            read_tree(weights, expected),
            description["gaze_model"],
            {name: dict(images) for name, images in description["trained_on"].items()},
            checked_fingerprints(description["fingerprints"]),
            (path, weights),
        )
