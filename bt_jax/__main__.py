"""The `bt_jax` command."""

import atexit
import gc
import io
import sys

from _affect_jax.cli import dispatch

COMMANDS = {
    "fit": "Turn logs of trials into emotion degrees, with standard errors.",
    "report": "Write one HTML page on a study: degrees, coverage, reliability and diversity.",
    "next": "List the words to show next with each image.",
    "simulate": "Write the log of a simulated study.",
    "serve": "Run the AffectI game on a folder of images.",
    "export": "Write the log of a game's database.",
    "roster": "List a game's participants, for approving payments.",
    "erase": "Remove a participant who withdraws from a game's database.",
}


def main() -> int:
    """Runs the command line, and returns its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Words need not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing JAX makes many lasting objects. Searching them for garbage, on the way in and
    # again at exit, would be a quarter of the time that a small log takes.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    return dispatch("bt_jax", COMMANDS)


if __name__ == "__main__":
    sys.exit(main())
