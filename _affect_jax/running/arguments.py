"""Reads a command line alike on every system."""

import glob
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from absl import flags

from _affect_jax.errors import InputError
from _affect_jax.storage.text_files import read_text

_FLAG_FILE = re.compile(r"--?flagfile(?:=(.*))?")


def with_flag_files(arguments: Iterable[str], within: tuple[Path, ...] = ()) -> Iterator[str]:
    """Puts each flag file's lines in its place. Abseil would read them in Windows' code page."""
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            yield from (argument, *remaining)
        elif match := _FLAG_FILE.fullmatch(argument):
            name = match[1] or next(remaining, "")
            file = Path(name).expanduser().resolve()
            if file in within:
                raise flags.Error(f"{name}: this flag file includes itself")
            yield from with_flag_files(_flags_in(name), (*within, file))
        else:
            yield argument


def with_wildcards_expanded(arguments: Iterable[str]) -> Iterator[str]:
    """Does for `*`, `?` and `~` what Windows' shells leave to each program."""
    for argument in arguments:
        matches: list[str] = []
        if sys.platform == "win32" and not argument.startswith("-"):
            if re.match(r"~[\\/]", argument):
                argument = str(Path(argument).expanduser())
            if re.search(r"[*?]", argument):
                pattern = argument.replace("[", "[[]")  # Brackets are common in names there.
                matches = sorted(glob.glob(pattern))  # noqa: PTH207
        yield from matches or [argument]


def _flags_in(name: str) -> list[str]:
    if not name:
        raise flags.Error("--flagfile needs the name of a file")
    try:
        lines = read_text(Path(name).expanduser()).split("\n")
    except InputError as error:
        raise flags.Error(str(error)) from error
    return [line.strip() for line in lines if line.strip() and not line.startswith(("#", "//"))]
