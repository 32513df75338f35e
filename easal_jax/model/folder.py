"""A model as it is stored: `model.json` and its safetensors files, in one folder."""

import contextlib
import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

from _affect_jax.errors import InputError
from _affect_jax.storage.files import StrPath, atomic_output
from _affect_jax.storage.formats import Description, Migrations, current_version, upgraded
from _affect_jax.storage.provenance import sha256
from easal_jax.base.defaults import DESCRIPTION_FILE, SHIPPED
from easal_jax.model.classifiers.classifier import StoredClassifier
from easal_jax.model.config import ModelConfig
from easal_jax.model.fingerprints import Fingerprints, checked_fingerprints
from easal_jax.model.low_rank import as_stored, fold_updates, update_shapes
from easal_jax.model.readout import init_readout
from easal_jax.model.training_images import add_trained_on
from easal_jax.model.weights import Params, merge_params, read_tree, serialise_tree, unflatten

_PARTS = ("readout", "trunk", "classifier")


def _to_version_2(description: Description) -> Description:
    """Its trunk also has the other trunk's fields, which `trunk_from_dict` passes over."""
    return description | {"fingerprints": {}, "objects_change_map": True}


_MIGRATIONS: Migrations = [_to_version_2]


@dataclasses.dataclass(frozen=True)
class StoredModel:
    """Everything about a model but its pretrained trunk's weights.

    Attributes:
        config: The network's shape.
        readout: `Readout`'s parameters.
        trunk_digest: Identifies the pretrained trunk weights; None if `trunk` needs none.
        trained_on: For each dataset, the SHA-256 of each training image, by name.
        trunk: The trunk's parameters that were trained, which replace the pretrained ones, and
            any low-rank updates.
        classifier: What gives a proposal its sentiment, where the user gives none.
        neutral_bias: The readout's `centre_bias` with the preference for places switched off.
            Only a finished run measures it.
        fingerprints: Those of the images in `trained_on`, by their SHA-256. Old models have none.
        objects_change_map: Whether predictions use the sentiment branch, if there is one.
            Otherwise objects are measured on the plain map.
    """

    config: ModelConfig
    readout: Params
    trunk_digest: str | None
    trained_on: dict[str, dict[str, str]]
    trunk: Params = dataclasses.field(default_factory=dict)
    classifier: StoredClassifier | None = None
    neutral_bias: np.ndarray | None = None
    fingerprints: Fingerprints = dataclasses.field(default_factory=dict)
    objects_change_map: bool = True

    def trunk_params(self, pretrained: Params) -> Params:
        """All the trunk's parameters, as its module takes them."""
        return fold_updates(merge_params(pretrained, self.trunk))

    @property
    def uses_objects(self) -> bool:
        """Whether giving it objects changes its map."""
        return self.config.readout.sentiment and self.objects_change_map

    @property
    def all_fingerprints(self) -> Fingerprints:
        """Those of `all_trained_on`."""
        classifier = self._classifier_behind_maps
        return self.fingerprints | (classifier.fingerprints if classifier else {})

    @property
    def all_trained_on(self) -> dict[str, dict[str, str]]:
        """`trained_on`, with the classifier's training images if it can change a map."""
        classifier = self._classifier_behind_maps
        return add_trained_on(self.trained_on, classifier.trained_on if classifier else {})

    @property
    def _classifier_behind_maps(self) -> StoredClassifier | None:
        return self.classifier if self.objects_change_map else None


def shipped_models() -> list[str]:
    """The names of the models that come with the package."""
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{DESCRIPTION_FILE}"))


def find_model(name_or_folder: StrPath) -> Path:
    """The folder of a shipped model, by its name, or the given folder."""
    if name_or_folder in (shipped := shipped_models()):
        return SHIPPED / name_or_folder
    if not Path(name_or_folder, DESCRIPTION_FILE).is_file():
        raise InputError(
            f"{name_or_folder}: neither a shipped model ({', '.join(shipped)}) "
            f"nor a folder that holds a {DESCRIPTION_FILE}"
        )
    return Path(name_or_folder)


def model_files(model: StoredModel) -> dict[str, bytes]:
    """The content of each file of the model's folder, by name. The description comes last."""
    classifier = model.classifier
    trees = model.readout, as_stored(model.trunk), classifier.params if classifier else {}
    description: dict[str, Any] = {
        "format_version": current_version(_MIGRATIONS),
        "config": dataclasses.asdict(model.config),
        "objects_change_map": model.objects_change_map,
    }
    files = {}
    for part, tree in zip(_PARTS, trees, strict=True):
        if tree:
            content = files[_file("", part).name] = serialise_tree(tree)
            description[f"{part}_sha256"] = hashlib.sha256(content).hexdigest()
    if model.neutral_bias is not None:
        description["neutral_bias"] = model.neutral_bias.tolist()
    description["trunk_digest"] = model.trunk_digest
    description["trained_on"] = model.trained_on
    description["fingerprints"] = model.fingerprints
    if classifier:
        description["classifier"] = classifier.describe()
    return files | {DESCRIPTION_FILE: json.dumps(description, indent=2).encode() + b"\n"}


def write_model(folder: StrPath, model: StoredModel) -> None:
    """Writes the folder's files, replacing any there."""
    files = model_files(model)
    # Nothing is replaced until all is written, and the description, entered first, comes last.
    with contextlib.ExitStack() as outputs:
        for name, content in reversed(files.items()):
            outputs.enter_context(atomic_output(Path(folder, name))).write_bytes(content)
    for part in _PARTS:
        if _file(folder, part).name not in files:
            _file(folder, part).unlink(missing_ok=True)


def read_model(folder: StrPath) -> StoredModel:
    """Reads a folder, and checks that its files belong together."""
    path = Path(folder, DESCRIPTION_FILE)

    def checked(part: str) -> Path:
        file = _file(folder, part)
        if not file.is_file() or sha256(file) != description[f"{part}_sha256"]:
            raise InputError(
                f"{file}: missing, damaged, or not the file that {path.name} describes"
            )
        return file

    try:
        description = upgraded(json.loads(path.read_bytes()), _MIGRATIONS, path)
        config, digest = _config(description["config"]), description["trunk_digest"]
        trained_on = {name: dict(images) for name, images in description["trained_on"].items()}
        fingerprints = checked_fingerprints(description["fingerprints"])
        objects_change_map = bool(description["objects_change_map"])
        expected = jax.eval_shape(lambda: init_readout(config, jax.random.key(0)))
        readout, trunk, classifier = read_tree(checked("readout"), expected), {}, None
        if "trunk_sha256" in description or digest is None:
            trunk = read_tree(checked("trunk"), _trunk_shapes(config), partial=digest is not None)
        if "classifier" in description:
            classifier = StoredClassifier.read(description["classifier"], checked("classifier"))
        if (neutral := description.get("neutral_bias")) is not None:
            neutral = np.asarray_chkfinite(neutral, np.float32)
            neutral = neutral.reshape(config.readout.centre_bias_grid)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: cannot be read as a model's description: {cause}") from error
    return StoredModel(
        config,
        readout,
        digest,
        trained_on,
        trunk,
        classifier,
        neutral,
        fingerprints,
        objects_change_map,
    )


def _file(folder: StrPath, part: str) -> Path:
    return Path(folder, f"{part}.safetensors")


def _config(fields: dict[str, Any]) -> ModelConfig:
    try:
        return ModelConfig.from_dict(fields)
    except InputError as error:  # So that the message names the file.
        raise ValueError(error) from error


def _trunk_shapes(config: ModelConfig) -> Params:
    images = jax.ShapeDtypeStruct((1, *config.trunk.input_size(), 3), np.uint8)
    init = config.trunk.module("direct").init
    trunk = jax.eval_shape(lambda x: init(jax.random.key(0), x), images)["params"]
    updates = {
        path: jax.ShapeDtypeStruct(shape, np.float32)
        for path, shape in update_shapes(trunk, config.trunk_rank).items()
    }
    return merge_params(trunk, unflatten(updates))
