"""Lets a package export names without importing JAX until one is used."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def lazy_exports(package: str, module_by_name: Mapping[str, str]) -> Callable[[str], Any]:
    """Returns a module-level `__getattr__` that finds each name in its submodule."""

    def find(name: str) -> Any:
        if name not in module_by_name:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{module_by_name[name]}"), name)

    return find
