"""The `bt_jax` command."""

import sys

from _affect_jax.cli import dispatch

COMMANDS = {
    "fit": "Turn logs of trials into emotion degrees, with standard errors.",
    "next": "List the words to show next with each image.",
    "simulate": "Write the log of a simulated study.",
}


def main() -> int:
    """Runs the command line, and returns its exit status."""
    return dispatch("bt_jax", COMMANDS)


if __name__ == "__main__":
    sys.exit(main())
