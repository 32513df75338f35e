"""What Windows refuses and other systems allow: some names, and replacing a file that is open."""

import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

_LONGEST_PATH = 259
# A colon would not even fail: it writes to a hidden part of another file.
_RESERVED_CHARACTER = re.compile(r'[<>:"|?*\x00-\x1f]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
# Virus scanners and the search index hold every new file for a moment.
_SECONDS_BETWEEN_TRIES = (0.01, 0.05, 0.2, 0.5, 1.0)


def reserved_name_in(path: Path) -> str | None:
    """The first part of `path` that is no valid name here."""
    if sys.platform != "win32":
        return None
    windows_path = PureWindowsPath(path)
    names = windows_path.parts[1:] if windows_path.anchor else windows_path.parts
    for name in names:
        ends_badly = name.endswith((".", " ")) and name != ".."
        if ends_badly or _RESERVED_CHARACTER.search(name) or _DEVICE.match(name):
            return name
    return None


def cause_of(error: OSError) -> str:
    """The system's words, unless they call a path that is too long a missing one."""
    if sys.platform == "win32" and isinstance(error, FileNotFoundError) and error.filename:
        absolute = Path(error.filename).absolute()
        if len(str(absolute)) > _LONGEST_PATH:
            return f"Windows allows paths of {_LONGEST_PATH} characters; choose a shorter folder"
    return str(error.strerror or error)


def replace_patiently(source: Path, target: str | Path) -> None:
    """`source.replace(target)`, which waits a little if another program has either open."""
    _patiently(lambda: source.replace(target))


def remove_patiently(file: Path) -> None:
    """Removes it if it is there, waiting a little if another program has it open."""
    _patiently(lambda: file.unlink(missing_ok=True))


def is_held(file: Path) -> bool:
    """Whether it cannot be replaced now, as while Excel shows it."""
    if sys.platform != "win32":
        return False
    try:
        replace_patiently(file, file)  # It changes nothing, but needs what replacing does.
    except PermissionError:
        return True
    return not os.access(file, os.W_OK)


def _patiently(action: Callable[[], object]) -> None:
    for seconds in _SECONDS_BETWEEN_TRIES if sys.platform == "win32" else ():
        try:
            action()
            return
        except PermissionError:
            time.sleep(seconds)
    action()
