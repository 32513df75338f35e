"""Guards a folder that a command is about to write a model to."""

from collections.abc import Iterable
from pathlib import Path

from _affect_jax.errors import InputError
from _affect_jax.files import check_outputs
from _affect_jax.provenance import check_record, record_inside
from easal_jax.model.folder import DESCRIPTION_FILE
from easal_jax.training.workdir import Workdir


def check_model_output(
    out: Path, command: str, other_files: Iterable[Path], inputs: Iterable[Path]
) -> None:
    """Refuses to replace an input, or a model that anything but `command` wrote."""
    description, record = out / DESCRIPTION_FILE, record_inside(out)
    check_outputs([description, record, *other_files], inputs)
    check_record(record, command)
    taken = description, Workdir(out).config_file, *out.glob("*.safetensors")
    if not record.exists() and any(path.exists() for path in taken):
        raise InputError(f"{out}: holds another model or run; choose another output folder")
