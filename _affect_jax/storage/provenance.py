"""The record, kept beside every result, of what made it."""

import contextlib
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from _affect_jax import __version__
from _affect_jax.storage.files import StrPath, write_json

FORMAT_VERSION = 2  # Version 1 does not hold its outputs' hashes.


def sha256(path: StrPath) -> str:
    """The hexadecimal SHA-256 of a file's bytes."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def record_beside(output: StrPath) -> Path:
    """Where the record of a single output file goes: `scores.csv` has `scores.csv.run.json`."""
    return Path(f"{output}.run.json")


def record_inside(folder: StrPath) -> Path:
    """Where the record of a folder of outputs goes."""
    return Path(folder) / "run.json"


def find_record(path: Path) -> dict[str, Any]:
    """A run record of any command and version; nothing if the file is absent or something else."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        record = json.loads(path.read_bytes())
        if isinstance(record, dict) and {"command", "format_version"} <= record.keys():
            if isinstance(digest := record.get("output_sha256"), str):  # Version 1 of `propose`.
                record["output_sha256"] = {path.name.removesuffix(".run.json"): digest}
            return record
    return {}


def write_record(
    path: StrPath,
    *,
    command: str,
    options: Mapping[str, Any],
    input_hashes: Mapping[str, str],
    left_out: Mapping[str, Any],
    **details: Any,
) -> None:
    """Writes the record: version, options, inputs' hashes, and what was left out and why."""
    write_json(
        path,
        {
            "format_version": FORMAT_VERSION,
            "command": command,
            "version": __version__,
            "options": options,
            "input_sha256": input_hashes,
            "left_out": left_out,
            **details,
        },
    )
