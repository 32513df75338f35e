"""Reads safetensors files, which hold no code, and checks them against a network."""

from collections.abc import Mapping

import numpy as np
import safetensors

from _affect_jax.errors import InputError, name_some
from _affect_jax.files import StrPath


def read_weights(
    path: StrPath, shapes: Mapping[str, tuple[int, ...]], *, prefix: str = ""
) -> dict[str, np.ndarray]:
    """The arrays whose names start with `prefix`, which must be exactly those in `shapes`."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names if name.startswith(prefix)}
    except (safetensors.SafetensorError, OSError, TypeError) as error:
        raise InputError(f"{path}: cannot be read as a safetensors file: {error}") from error

    common = sorted(arrays.keys() & shapes.keys())
    faults = {
        "missing": sorted(shapes.keys() - arrays.keys()),
        "left over": sorted(arrays.keys() - shapes.keys()),
        "wrong shape": [name for name in common if arrays[name].shape != shapes[name]],
        "not finite": [name for name in common if not np.isfinite(arrays[name]).all()],
    }
    if listed := [f"{fault}: {name_some(names)}" for fault, names in faults.items() if names]:
        raise InputError(f"{path}: these are not the network's weights ({'; '.join(listed)})")
    return {name: arrays[name].astype(np.float32, copy=False) for name in shapes}
