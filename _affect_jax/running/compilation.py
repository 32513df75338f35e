"""Keeps traced programs on disk, so that a second run traces nothing."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from _affect_jax.errors import InputError
from _affect_jax.storage.files import atomic_output
from _affect_jax.storage.program_cache import program_folder
from _affect_jax.storage.provenance import sha256


def compile_without_retracing(
    function: Callable[..., Any], *arguments: Any, identity: str, source: Path
) -> jax.stages.Compiled:
    """Compiles `function` from its traced form on disk: JAX's own cache must trace to find a hit.

    Args:
        function: A pure function of arrays.
        *arguments: Examples of its arguments.
        identity: Every setting that the function depends on.
        source: The folder of Python files that define it, so that an edit takes effect.
    """
    shapes = jax.tree.map(lambda leaf: (leaf.shape, leaf.dtype), arguments)
    code = [sha256(path) for path in sorted(source.rglob("*.py"))]
    precision = jax.config.values["jax_default_matmul_precision"]
    settings = jax.__version__, jax.default_backend(), precision
    name = hashlib.sha256(repr((identity, shapes, code, settings)).encode()).hexdigest()
    try:
        file = program_folder("traced") / name
        traced = jax.export.deserialize(bytearray(file.read_bytes()))
        return jax.jit(traced.call).lower(*arguments).compile()
    except Exception:  # Absent or damaged. An error of another kind comes again below.
        serialized = jax.export.export(jax.jit(function))(*arguments).serialize()
    with (
        contextlib.suppress(OSError, InputError),
        atomic_output(program_folder("traced") / name) as temporary,
    ):
        temporary.write_bytes(serialized)
    # From the same bytes as later runs, so that they find this compilation.
    return jax.jit(jax.export.deserialize(serialized).call).lower(*arguments).compile()
