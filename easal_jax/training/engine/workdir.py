"""A run's folder: what is in it, which run it belongs to, and who is writing to it."""

import contextlib
import fnmatch
import json
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import filelock
from flax import traverse_util

from _affect_jax.errors import InputError, name_some
from _affect_jax.storage.files import StrPath, write_json
from _affect_jax.storage.formats import Description, current_version, upgraded
from _affect_jax.storage.outputs import check_outputs
from _affect_jax.storage.provenance import record_inside
from easal_jax.model.classifiers.folder import FOLDER_IN_WORKDIR

TRAIN_COMMAND = "easal_jax train"


def _name_inputs_by_keys(stored: Description) -> Description:
    """Version 1 names its inputs by phrases, and a shipped model by bytes that releases change."""
    keys = {
        "the data": "data",
        "the proposals": "proposals",
        "the trunk's weights": "weights",
        "the model of init_from": "init_from",
        "the images and their labels": "labels",
    }
    inputs = {keys.get(phrase, phrase): digest for phrase, digest in stored["inputs"].items()}
    # Its digest cannot be made again. The classifier itself is in `start/`.
    inputs.pop("the classifier", None)
    if (earlier := stored["options"].get("init_from")) in ("easal", "easal-dinov2"):
        inputs["init_from"] = earlier
    elif earlier == "":
        inputs["init_from"] = None
    return stored | {"inputs": inputs}


_MIGRATIONS = [_name_inputs_by_keys]
FORMAT_VERSION = current_version(_MIGRATIONS)


class Setup(NamedTuple):
    """All that decides a run's weights.

    Attributes:
        options: The config's values, by their dotted keys.
        inputs: Digests of what the run reads. One that is not here is not known.
    """

    options: dict[str, Any]
    inputs: dict[str, Any]

    @classmethod
    def of(
        cls, options: Mapping[str, Any], inputs: Mapping[str, Any], defaults: Mapping[str, Any]
    ) -> "Setup":
        """From a config as JSON. A key that a later release added has its value in `defaults`."""
        flat = traverse_util.flatten_dict(dict(defaults), sep=".")
        flat |= traverse_util.flatten_dict(dict(options), sep=".")
        return cls(flat, dict(inputs))

    def differences(
        self, other: "Setup", but_options: Collection[str] = (), but_inputs: Collection[str] = ()
    ) -> list[str]:
        """What differs, in words. `but_options` has patterns of keys or sections to pass over."""
        options = [
            key
            for key in differing_keys(self.options, other.options)
            if not any(fnmatch.fnmatchcase(f"{key}.", f"{one}.*") for one in but_options)
        ]
        inputs = [
            f"the content of {key}"
            for key in differing_keys(self.inputs, other.inputs)
            if key in self.inputs and key in other.inputs and key not in but_inputs
        ]
        return options + inputs


def differing_keys(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    """The keys whose values differ, or that only one has."""
    return [key for key in {**first, **second} if first.get(key) != second.get(key)]


class Workdir:
    """The places in a run's folder.

    Attributes:
        config_file: The config, and digests of the inputs, that the run began with.
        start: The model before training. A checkpoint holds only what has changed since.
        classifier: The checkpoints of a sentiment classifier that the run trains.
        checkpoints: Orbax's.
        curves: TensorBoard's.
        model: The finished model.
        record: Written last, with the scores.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.config_file = self.path / "config.json"
        self.start = self.path / "start"
        self.classifier = self.path / "classifier_training"
        self.checkpoints = self.path / "checkpoints"
        self.curves = self.path / "tensorboard"
        self.model = self.path / "model"
        self.record = record_inside(path)
        self._scores = self.path / "scores"

    def scores(self, split: str) -> Path:
        """The table of each image's scores."""
        return self._scores / f"{split}.csv"

    @property
    def holds_run(self) -> bool:
        """Whether a run of any release has begun here."""
        return bool(self._stored())

    @property
    def task(self) -> str:
        """That of the run's config, such as `saliency`."""
        return str(self.setup().options.get("task", "saliency"))

    def refuse_scanpaths(self) -> None:
        """For callers that need a gaze model."""
        if self.task == "scanpaths":
            raise InputError(f"{self.path}: trains a scanpath network, and holds no gaze model")

    def setup(self, defaults: Mapping[str, Any] | None = None) -> Setup:
        """That of the run that is here. `defaults` is as for `claim`."""
        if not (stored := self._stored()):
            raise InputError(f"{self.path}: is not the workdir of `{TRAIN_COMMAND}`")
        stored = upgraded(stored, _MIGRATIONS, self.config_file)
        return Setup.of(stored["options"], stored["inputs"], defaults or {})

    @contextlib.contextmanager
    def claim(
        self,
        options: Mapping[str, Any],
        inputs: Mapping[str, Any],
        defaults: Mapping[str, Any] | None = None,
        incidental: Collection[str] = (),
    ) -> Iterator[None]:
        """Holds the folder for one run, or refuses to.

        Args:
            options: The run's config, as JSON.
            inputs: Digests of what it reads, by name.
            defaults: The default config as JSON, for keys that the earlier run did not yet have.
            incidental: Keys, or whole sections, that may change without making it another run.
        """
        self._check_nothing_is_replaced()
        self.path.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as held:
            try:  # The system frees the lock when its process ends, however that happens.
                held.enter_context(filelock.FileLock(self.path / ".lock", timeout=0))
            except filelock.Timeout:
                raise InputError(f"{self.path}: another run is using it now") from None
            wanted = Setup.of(options, inputs, defaults or {})
            if not self.holds_run:
                content = {"format_version": FORMAT_VERSION, "options": options, "inputs": inputs}
                write_json(self.config_file, content)
            elif differing := self.setup(defaults).differences(wanted, incidental):
                raise InputError(
                    f"{self.path}: holds another run, which differs in {name_some(differing)}; "
                    "choose a new folder, or delete this one"
                )
            yield

    def _stored(self) -> Description:
        """The content of `config_file`; nothing if it is absent or another program's."""
        with contextlib.suppress(OSError, ValueError, RecursionError):
            match stored := json.loads(self.config_file.read_bytes()):
                case {"format_version": int(), "options": dict(), "inputs": dict()}:
                    return dict(stored)
        return {}

    def _check_nothing_is_replaced(self) -> None:
        """Until a run has begun here, whatever lies in a run's places is someone else's."""
        holds_run = self.holds_run
        folders = [self.start, self.classifier, self.checkpoints, self.curves]
        folders += [self.model, self._scores, self.path / FOLDER_IN_WORKDIR]
        found = (path for folder in folders for path in (folder, *folder.rglob("*")))
        taken = [] if holds_run else [path for path in found if path.is_file()]
        check_outputs(
            [self.config_file, self.record, *taken],
            inputs=[],
            command=TRAIN_COMMAND,
            is_own=lambda _: holds_run,
        )
