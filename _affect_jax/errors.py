"""How users hear of their mistakes, and of anything that was left out of their data."""

import importlib.util
import warnings
from collections.abc import Sequence


class InputError(ValueError):
    """Bad input. The message names the file, the place and the cause; commands print only it."""


class NoHeaderError(InputError):
    """No row of a text table names a known column. `start` is its first line."""

    start = ""


class DataWarning(UserWarning):
    """Part of the input was left out, merged or not matched. The message counts and names it."""


def warn_of_data(message: str) -> None:
    """Warns the caller of the function that calls this one. Commands print only the message."""
    warnings.warn(message, DataWarning, stacklevel=3)


def how_to_install(extra: str) -> str:
    """The project is installed from a clone, so its name finds no package."""
    # Without JAX's own CUDA extra, PyTorch could bring a second cuDNN over the first.
    cuda = [name for name in ("cuda12", "cuda13") if importlib.util.find_spec(f"jax_{name}_plugin")]
    extras = ",".join([*cuda, extra])
    return f'in the project\'s folder, run: pip install ".[{extras}]"'


def name_some(names: Sequence[object], most: int = 5) -> str:
    """Lists the first few of `names` for a message, and counts the rest."""
    listed = ", ".join(str(name) for name in names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most:,} more"
