"""Usage: easal_jax train --config=FILE --workdir=DIR [--config.KEY=VALUE]...

Trains a readout on frozen trunks, and writes DIR/model, which `predict` takes as --model. Each
image's features are computed once and cached, so a stopped or repeated run does not redo them.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from _affect_jax.cli import UsageError
from _affect_jax.errors import InputError
from easal_jax.commands.weights_flag import define_weights_flag

if TYPE_CHECKING:
    from ml_collections import ConfigDict

PARSES_OTHER_FLAGS = True


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "config",
        None,
        "A Python file with get_config(), such as configs/easal_osie.py. Change one of its "
        "values with, for example, --config.data.source=DIR.",
        flag_values=flag_values,
    )
    flags.DEFINE_string("workdir", None, "The folder to write to.", flag_values=flag_values)
    define_weights_flag(flag_values)


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    if not flag_values.config or not flag_values.workdir:
        raise UsageError("give --config=FILE and --workdir=DIR")
    config = _read_config(flag_values.config, overrides=arguments)
    from easal_jax.training.loop import train

    trained = train(config, flag_values.workdir, weights=flag_values.weights, progress=True)
    for split, scores in trained.scores.items():
        print(
            f"{split}, {scores.images} unseen images: NSS {scores.nss:.3f} "
            f"(standard error {scores.nss_error:.3f}), "
            f"CC once blurred {scores.cc:.3f} ({scores.cc_error:.3f})"
        )
    print(f"Wrote the model to {trained.folder}.")
    return 0


def _read_config(path: str, overrides: list[str]) -> "ConfigDict":
    from ml_collections import config_flags

    if not Path(path).is_file():
        raise InputError(f"{path}: no such config file")
    argv, config_values = ["train", f"--config={path}", *overrides], flags.FlagValues()
    config_flags.DEFINE_config_file("config", flag_values=config_values, sys_argv=argv)
    try:
        _, *unexpected = config_values(argv)
    except flags.Error:
        raise
    except Exception as error:  # A misspelt key, or anything that the user's file raises.
        cause = str(error.args[0] if error.args else error).strip().splitlines()
        raise InputError(f"{path}: {type(error).__name__}: {' '.join(cause[-2:])}") from error
    if unexpected:
        raise UsageError(f"unexpected argument {unexpected[0]!r}")
    return config_values.config
