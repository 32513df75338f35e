"""Usage: easal_jax download

Fetches both trunks' weights into the Hugging Face cache ($HF_HOME), and prints their paths.
Machines that share that cache, or are given the files, then need no network.
"""

from absl import flags

from _affect_jax.cli import UsageError


def define_flags(flag_values: flags.FlagValues) -> None:
    """It has none."""


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    if arguments:
        raise UsageError(f"unexpected argument {arguments[0]!r}")
    from easal_jax.model.hub import find_weights
    from easal_jax.model.trunks import WEIGHTS

    for layout in WEIGHTS.values():
        print(find_weights(layout.HUB_FILE))
    return 0
