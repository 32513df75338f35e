"""Names a file for SQLite."""

import os
import urllib.parse
from pathlib import PurePath


def sqlite_uri(absolute: PurePath, mode: str) -> str:
    r"""Unlike `as_uri`, it keeps the server of `\\server\share` in the path, as SQLite needs."""
    path = urllib.parse.quote(os.fsencode(absolute.as_posix()), safe="/:")
    root = "" if path.startswith("/") else "/"  # Before a drive's letter.
    return f"file://{root}{path}?mode={mode}"
