"""The one guard on outputs: a command replaces only an empty file, or its own of the same kind.

    outputs = Outputs.files("bt_jax fit", {"degrees": out}, inputs=logs)  # Before any work.
    ...
    with outputs:
        outputs.write(out, lambda path: write_table(path, degrees))
        outputs.publish(options=options, input_hashes=hashes, left_out={})

The run record keeps each output's SHA-256, so a file that was edited since counts as the user's.
"""

import dataclasses
import math
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from _affect_jax.errors import InputError
from _affect_jax.storage.files import StrPath, discard_partial, naming_failure, partial_path
from _affect_jax.storage.provenance import (
    find_record,
    record_beside,
    record_inside,
    sha256,
    write_record,
)
from _affect_jax.storage.windows import is_held, replace_patiently, reserved_name_in

# Copying a folder gives its files their times in any order.
_COPYING_SECONDS = 2
# A run wrote a single file just before its record. An older one was moved there afterwards.
_WRITING_SECONDS = 600


def check_outputs(
    outputs: Iterable[StrPath],
    inputs: Iterable[StrPath],
    *,
    command: str,
    is_own: Callable[[Path], bool],
    in_place: bool = False,
) -> None:
    """Refuses outputs that cannot be written, are inputs under any name, or hold other data.

    Args:
        outputs: The files that are about to be written.
        inputs: The files that are read.
        command: Who writes them, for the message.
        is_own: Whether a file that is not empty is the command's own, and may be replaced.
        in_place: Whether they are changed where they lie, so that others may have them open.
    """
    input_by_identity = {_identity(path): path for path in map(Path, inputs) if path.exists()}
    for output in map(Path, outputs):
        _check_writable(output)
        if not output.exists():
            continue
        if source := input_by_identity.get(_identity(output)):
            raise InputError(f"{output}: writing it would overwrite the input {source}")
        if output.stat().st_size and not is_own(output):
            raise InputError(
                f"{output}: would be overwritten, and it is not what {command} wrote there; "
                "move it away, or choose another output"
            )
        if not in_place and is_held(output):
            raise InputError(
                f"{output}: cannot be replaced: it is open in another program, or is read-only"
            )


@dataclasses.dataclass(frozen=True)
class _Recorded:
    """Some files, and the run record that vouches for them. A folder's has no `kind`."""

    record: Path
    files: frozenset[Path]
    kind: str | None = None

    def name(self, file: Path) -> str:
        return file.relative_to(self.record.parent).as_posix()


class Outputs:
    """A run's files. They are checked at once, and take their places together with their record."""

    def __init__(self, command: str, groups: list[_Recorded], inputs: Iterable[StrPath]) -> None:
        self._command = command
        self._groups = groups
        self._inputs = list(inputs)
        self._known_own: set[tuple[Path, int]] = set()
        self._partials: dict[Path, Path] = {}
        self._digests: dict[Path, str] = {}
        self._check()

    @classmethod
    def files(
        cls, command: str, path_by_kind: Mapping[str, StrPath | None], inputs: Iterable[StrPath]
    ) -> Self:
        """Single files, each with its record beside it. A path of None is not written."""
        paths = {kind: Path(path) for kind, path in path_by_kind.items() if path is not None}
        groups = [
            _Recorded(record_beside(path), frozenset([path]), kind) for kind, path in paths.items()
        ]
        kind_by_file: dict[str, str] = {}
        for kind, path in paths.items():
            for file in (path, record_beside(path)):
                other = kind_by_file.setdefault(os.path.realpath(file).casefold(), kind)
                if other != kind:
                    raise InputError(f"{path}: cannot hold both the {other} and the {kind}")
        return cls(command, groups, inputs)

    @classmethod
    def folder(
        cls, command: str, out: StrPath, names: Iterable[StrPath], inputs: Iterable[StrPath]
    ) -> Self:
        """The files with these names below `out`, and one record inside it."""
        files = frozenset(Path(out, name) for name in names)
        return cls(command, [_Recorded(record_inside(out), files)], inputs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for partial in self._partials.values():
            discard_partial(partial)

    def write(self, path: StrPath, writer: Callable[[Path], object]) -> None:
        """Has `writer` fill a hidden file, which `publish` moves to `path`. Safe in threads."""
        path = Path(path)
        if not any(path in group.files for group in self._groups):
            raise ValueError(f"{path} is not among the outputs that were checked")
        self._digests[path] = sha256(self._stage(path, writer))

    def publish(self, **record: Any) -> None:
        """Puts what was written in place. `record` is for `write_record`."""
        self._check()  # The work may have taken hours.
        # A folder for which no files were planned has its record as its one output.
        groups = [
            group for group in self._groups if group.files & self._digests.keys() or not group.files
        ]
        for group in groups:
            self._stage_record(group, record)
        # Records go first: a file that is cut off from its record could never be replaced.
        for path in [*(group.record for group in groups), *self._digests]:
            with naming_failure(path):
                replace_patiently(self._partials[path], os.path.realpath(path))

    def _stage(self, path: Path, writer: Callable[[Path], object]) -> Path:
        partial = self._partials[path] = self._partials.get(path) or partial_path(path)
        with naming_failure(path):
            partial.parent.mkdir(parents=True, exist_ok=True)
            writer(partial)
        return partial

    def _stage_record(self, group: _Recorded, record: Mapping[str, Any]) -> None:
        written = sorted(group.files.intersection(self._digests))
        digests = {group.name(path): self._digests[path] for path in written}
        left_standing = {
            name: digest
            for name, digest in _digests_in(find_record(group.record)).items()
            if name not in digests and (group.record.parent / name).exists()
        }
        fields = {
            "command": self._command,
            **({"kind": group.kind} if group.kind else {}),
            **record,
            "output_sha256": digests,
            **({"earlier_output_sha256": left_standing} if left_standing else {}),
        }
        self._stage(group.record, lambda partial: write_record(partial, **fields))

    def _check(self) -> None:
        is_own_by_path: dict[Path, Callable[[Path], bool]] = {}
        for group in self._groups:
            is_own = self._ownership_test(group)
            is_own_by_path |= dict.fromkeys([*sorted(group.files), group.record], is_own)
        check_outputs(
            is_own_by_path,
            self._inputs,
            command=self._command,
            is_own=lambda path: is_own_by_path[path](path),
        )

    def _ownership_test(self, group: _Recorded) -> Callable[[Path], bool]:
        earlier = find_record(group.record)
        digests = _digests_in(earlier)
        same_command = earlier.get("command") == self._command
        same_kind = same_command and earlier.get("kind", group.kind) == group.kind

        def is_own(path: Path) -> bool:
            if path == group.record:
                # Beside one file, any command's record is spent once that file may be replaced.
                return same_command or bool(earlier and group.kind)
            if not same_kind:
                return False
            modified = path.stat()
            if "output_sha256" not in earlier:  # Version 1 has none, and follows its outputs.
                earlier_by = group.record.stat().st_mtime - modified.st_mtime
                most = _WRITING_SECONDS if group.kind else math.inf
                return -_COPYING_SECONDS <= earlier_by <= most
            state = path, modified.st_mtime_ns
            if state not in self._known_own and sha256(path) != digests.get(group.name(path)):
                return False
            self._known_own.add(state)
            return True

        return is_own


def _digests_in(record: Mapping[str, Any]) -> dict[str, str]:
    return {**record.get("earlier_output_sha256", {}), **record.get("output_sha256", {})}


def _check_writable(output: Path) -> None:
    if name := reserved_name_in(output):
        raise InputError(f"{output}: cannot be written: Windows does not allow the name {name!r}")
    if output.is_dir():
        raise InputError(f"{output}: is a folder, where a file is to be written")
    if output.exists() and not output.is_file():
        raise InputError(f"{output}: is a device or a pipe, where a file is to be written")
    folder = next((parent for parent in output.absolute().parents if parent.exists()), None)
    if folder is None:
        raise InputError(f"{output}: cannot be written: its drive is not there")
    if not folder.is_dir():
        raise InputError(f"{output}: cannot be written: {folder} is not a folder")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{output}: cannot be written: no permission in {folder}")


def _identity(path: Path) -> object:
    """Some network and cloud drives give every file the number 0."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
