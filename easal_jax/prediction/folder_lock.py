"""Lets the runs that share a folder take turns, on one machine or many."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from _affect_jax.storage.files import naming_failure


@contextlib.contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Makes the folder too. The system frees the lock when its process ends, in whatever way."""
    file = folder / ".run.lock"
    with naming_failure(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(file):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # Windows removes it once it is closed.
                file.unlink()
