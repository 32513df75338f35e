"""Spares a command the tracing of its programs, which takes longer than fitting a small log."""

import os
import threading
from collections.abc import Callable, Collection, Hashable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from _affect_jax.running.compilation import compile_without_retracing
from bt_jax.core.solver import Progress, Solution
from bt_jax.rules.options import KEEP_TRACES

_PACKAGE = Path(__file__).parent.parent

for _result in (Solution, Progress):
    jax.export.register_namedtuple_serialization(
        _result, serialized_name=f"bt_jax.{_result.__name__}"
    )


class Program:
    """`jax.jit` of a function of this package, whose traces are kept if `KEEP_TRACES` is 1.

    Attributes:
        jitted: The plain `jax.jit`.
    """

    def __init__(self, function: Callable[..., Any], static_names: Collection[str]) -> None:
        self.jitted = jax.jit(function, static_argnames=static_names)
        self._function, self._static_names = function, static_names
        self._compiled: dict[Hashable, jax.stages.Compiled] = {}
        self._compiling = threading.Lock()  # Otherwise every thread would compile it.

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        # No name tells one optimizer from another in a later run.
        if os.environ.get(KEEP_TRACES) != "1" or keywords.get("optimizer") is not None:
            return self.jitted(*arguments, **keywords)
        static = {name: keywords.pop(name) for name in self._static_names if name in keywords}
        leaves, structure = jax.tree.flatten((arguments, keywords))
        arrays = [leaf if isinstance(leaf, jax.Array) else np.asarray(leaf) for leaf in leaves]

        def of_arrays(*arrays: Any) -> Any:
            arguments, keywords = jax.tree.unflatten(structure, arrays)
            return self._function(*arguments, **keywords, **static)

        identity = self._function.__name__, tuple(static.items()), structure
        shapes = tuple((array.shape, array.dtype) for array in arrays)
        key = identity, shapes, jax.default_device.value
        with self._compiling:
            if key not in self._compiled:
                self._compiled[key] = compile_without_retracing(
                    of_arrays, *arrays, identity=repr(identity), source=_PACKAGE
                )
        return self._compiled[key](*arrays)
