"""The flag that divides a collection between the tasks of a job array."""

import os
import re
from collections.abc import Sequence

from absl import flags

from _affect_jax.errors import InputError, name_some
from _affect_jax.running.cli import UsageError
from easal_jax.base.shards import Shard


def define_shard_flag(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "shard",
        None,
        "I/N, such as 3/16: do only the I-th of N shares of the images, as one task of a job "
        "array. I runs from 1. Give every task the same inputs and the same --out.",
        flag_values,
    )


def shard_from_flags(flag_values: flags.FlagValues) -> Shard | None:
    """Call it before JAX starts."""
    if flag_values.shard is None:
        return None
    if not (numbers := re.fullmatch(r"(\d{1,9})/(\d{1,9})", flag_values.shard)):
        raise UsageError(f"--shard must be I/N, such as 3/16, not {flag_values.shard!r}")
    # Shards may share a GPU, of whose memory each would otherwise take three quarters.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        return Shard(*map(int, numbers.groups()))
    except InputError as error:
        raise UsageError(error) from error


def report_shards(shard: Shard, unfinished: Sequence[int]) -> None:
    """Says whether the whole collection is done."""
    if unfinished:
        print(
            f"Shard {shard} is done. Still to finish, with the same images and options: "
            f"{name_some(unfinished, most=20)}."
        )
    else:
        print(f"Shard {shard} is done, and so is the whole collection.")
