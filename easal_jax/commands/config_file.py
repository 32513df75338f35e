"""Reads `--config=FILE[:TEXT]`, and the flags that change its values."""

import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path

from absl import flags
from ml_collections import ConfigDict, config_flags

from _affect_jax.errors import InputError
from _affect_jax.running.cli import UsageError

_MODULE = "easal_jax_config"


def read_config(given: str, overrides: list[str]) -> ConfigDict:
    """Runs the file's `get_config`. ml_collections' own loader would cut `C:` off its path."""
    drive, rest = os.path.splitdrive(given)
    name, *arguments = rest.split(":", 1)
    path = drive + name
    if not Path(path).is_file():
        raise InputError(f"{path}: no such config file")
    argv = ["train", *overrides]
    values = flags.FlagValues()
    try:
        config = _run_file(path, arguments)
        config_flags.DEFINE_config_dict("config", config, flag_values=values, sys_argv=argv)
        _, *unexpected = values(argv)
    except flags.Error:
        raise
    except Exception as error:  # A misspelt key, or anything that the user's file raises.
        cause = str(error.args[0] if error.args else error).strip().splitlines()
        raise InputError(f"{path}: {type(error).__name__}: {' '.join(cause[-2:])}") from error
    if unexpected:
        raise UsageError(f"unexpected argument {unexpected[0]!r}")
    return values.config


def _run_file(path: str, arguments: list[str]) -> ConfigDict:
    loader = importlib.machinery.SourceFileLoader(_MODULE, path)
    spec = importlib.util.spec_from_file_location(_MODULE, path, loader=loader)
    assert spec  # It lacks one only without a loader.
    module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module.get_config(*arguments)
