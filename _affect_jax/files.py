"""Writes outputs whole or not at all, and never over an input."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from _affect_jax.errors import InputError

StrPath = str | os.PathLike[str]


@contextlib.contextmanager
def atomic_output(path: StrPath) -> Iterator[Path]:
    """Yields a temporary path, with the same suffix, that becomes `path` if the block succeeds."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{uuid.uuid4().hex}.partial{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):  # It would hide the error above.
            temporary.unlink()


def write_json(path: StrPath, content: Any) -> None:
    """Writes `content` atomically; paths and other foreign values become text."""
    with atomic_output(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2, default=str) + "\n", encoding="utf-8")


def check_outputs(outputs: Iterable[StrPath], inputs: Iterable[StrPath]) -> None:
    """Refuses, before any work, outputs that are inputs (under any name) or cannot be files."""
    input_by_identity = {_identity(path): path for path in map(Path, inputs) if path.exists()}
    for output in map(Path, outputs):
        if output.is_dir():
            raise InputError(f"{output}: is a folder, where a file is to be written")
        if output.exists() and (source := input_by_identity.get(_identity(output))):
            raise InputError(f"{output}: writing it would overwrite the input {source}")
        folder = next(parent for parent in output.absolute().parents if parent.exists())
        if not folder.is_dir():
            raise InputError(f"{output}: cannot be written: {folder} is not a folder")
        if not os.access(folder, os.W_OK):
            raise InputError(f"{output}: cannot be written: no permission in {folder}")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
