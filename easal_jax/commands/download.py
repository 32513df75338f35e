"""Usage: easal_jax download

Fetches the trunk weights into the Hugging Face cache ($HF_HOME), and prints their path. Machines
that share that cache, or are given the file, then need no network.
"""

from absl import flags

from _affect_jax.cli import UsageError


def define_flags(flag_values: flags.FlagValues) -> None:
    """It has none."""


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    if arguments:
        raise UsageError(f"unexpected argument {arguments[0]!r}")
    from easal_jax.model.vgg_weights import find_weights

    print(find_weights())
    return 0
