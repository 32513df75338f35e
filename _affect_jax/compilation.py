"""Keeps compiled programs on disk, so that a second run compiles nothing."""

import functools
import os
from pathlib import Path

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache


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
