"""The `bt_jax` command."""

import os
import sys

from _affect_jax.running.cli import dispatch
from _affect_jax.running.process import tune_process
from bt_jax.rules.options import KEEP_TRACES

COMMANDS = {
    "fit": "Turn people's choices, rankings or votes into scores, with standard errors.",
    "report": "Write one HTML page on a study, with its figures, reliability and tests.",
    "contrast": "Test whether two words, two images or two conditions differ.",
    "plan": "Say how many trials and players a study needs.",
    "next": "List the words, or the images, to show next.",
    "simulate": "Write the log of a simulated study.",
    "serve": "Run the AffectI game on a folder of images.",
    "export": "Write the log of a game's database.",
    "roster": "List a game's participants, for approving payments.",
    "erase": "Remove a participant who withdraws from a game's database.",
}


def main() -> int:
    """Runs the command line, and returns its exit status."""
    tune_process()
    # Otherwise each step of reading a log waits 5 ms for the thread that imports JAX.
    sys.setswitchinterval(0.0005)
    os.environ.setdefault(KEEP_TRACES, "1")
    return dispatch("bt_jax", COMMANDS)


if __name__ == "__main__":
    sys.exit(main())
