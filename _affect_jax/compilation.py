"""Keeps compiled programs on disk, so that a second run compiles nothing."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache

from _affect_jax.errors import InputError
from _affect_jax.files import atomic_output
from _affect_jax.provenance import sha256


def cache_dir() -> Path:
    """The folder for everything that can be made again: `$AFFECT_JAX_CACHE`, or the user's own."""
    return Path(os.environ.get("AFFECT_JAX_CACHE") or platformdirs.user_cache_dir("affect_jax"))


@functools.cache
def enable_compilation_cache() -> None:
    """Turns on JAX's persistent cache, in the folder the user gave JAX if there is one."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = cache_dir() / "compiled"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:  # A read-only home, as on some compute nodes, only costs time.
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
        # JAX decides once, at its first compilation, whether there is a cache.
        compilation_cache.reset_cache()
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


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
    file = cache_dir() / "traced" / name
    try:
        traced = jax.export.deserialize(bytearray(file.read_bytes()))
        return jax.jit(traced.call).lower(*arguments).compile()
    except Exception:  # Absent or damaged. An error of another kind comes again below.
        serialized = jax.export.export(jax.jit(function))(*arguments).serialize()
    with contextlib.suppress(OSError, InputError), atomic_output(file) as temporary:
        temporary.write_bytes(serialized)
    # From the same bytes as later runs, so that they find this compilation.
    return jax.jit(jax.export.deserialize(serialized).call).lower(*arguments).compile()
