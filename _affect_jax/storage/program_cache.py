"""Where compiled programs are kept. Whoever can write to that folder can run code as its user."""

import contextlib
import os
import stat
import sys
from pathlib import Path

from _affect_jax.storage.files import cache_dir, own_cache_dir


def program_folder(name: str) -> Path:
    """Makes the folder `name`: in the cache if no one else can change it, else in the user's own.

    Raises:
        OSError: If neither can be written.
    """
    # On Windows a file's mode does not say who may write to it.
    if sys.platform != "win32" and cache_dir() != own_cache_dir():
        with contextlib.suppress(OSError):
            folder = _made(cache_dir() / name)
            if _is_private(folder):
                return folder
    return _made(own_cache_dir() / name)


def _made(folder: Path) -> Path:
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder.resolve()


def _is_private(folder: Path) -> bool:
    """Whoever can write to a folder above it could swap it, unless that is sticky, as /tmp is."""
    for path in (folder, *folder.parents):
        status = path.stat()
        is_open = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        protects_entries = path != folder and status.st_mode & stat.S_ISVTX
        if status.st_uid not in (os.getuid(), 0) or (is_open and not protects_entries):
            return False
    return True
