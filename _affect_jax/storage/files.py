"""Writes files whole or not at all."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs

from _affect_jax.errors import InputError
from _affect_jax.storage.windows import cause_of, replace_patiently

StrPath = str | os.PathLike[str]

_partial_files: set[Path] = set()


class WriteError(InputError):
    """A file cannot be written, as when the disk is full."""

    def __init__(self, path: StrPath, cause: object) -> None:
        super().__init__(f"{path}: cannot be written: {cause}")
        self.cause = cause


def cache_dir() -> Path:
    """The folder for everything that can be made again: `$AFFECT_JAX_CACHE`, or the user's own."""
    return Path(os.environ.get("AFFECT_JAX_CACHE") or own_cache_dir())


def own_cache_dir() -> Path:
    """The system's place for this user's cache."""
    return Path(platformdirs.user_cache_dir("affect_jax"))


def partial_path(path: StrPath) -> Path:
    """A new hidden name in the folder of `path`, with the same suffix."""
    folder = Path(os.path.realpath(path)).parent
    partial = folder / f".{uuid.uuid4().hex}.partial{Path(path).suffix}"
    _partial_files.add(partial)
    return partial


def discard_partial(partial: Path) -> None:
    """Removes a file that `partial_path` named, unless it has taken its place by now."""
    with contextlib.suppress(OSError):  # It would hide the error that ended the writing.
        partial.unlink()
    _partial_files.discard(partial)


def discard_all_partials() -> None:
    """For a process that must end without waiting for its writers."""
    for partial in list(_partial_files):
        discard_partial(partial)


@contextlib.contextmanager
def naming_failure(path: StrPath) -> Iterator[None]:
    """Blames a failed write on `path`, and not on the hidden file that stood in for it."""
    try:
        yield
    except WriteError as error:
        raise WriteError(path, error.cause) from error
    except OSError as error:
        raise WriteError(path, cause_of(error)) from error


@contextlib.contextmanager
def atomic_output(path: StrPath) -> Iterator[Path]:
    """Yields a temporary path, with the same suffix, that becomes `path` if the block succeeds."""
    temporary = partial_path(path)
    try:
        with naming_failure(path):
            temporary.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
            replace_patiently(temporary, os.path.realpath(path))
    finally:
        discard_partial(temporary)


def write_json(path: StrPath, content: Any) -> None:
    """Writes `content` atomically; paths and other foreign values become text."""
    with atomic_output(path) as temporary:
        temporary.write_bytes(json.dumps(content, indent=2, default=str).encode() + b"\n")
