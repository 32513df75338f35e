"""`easal_jax COMMAND`."""

import sys

from _affect_jax.cli import dispatch

COMMANDS = {
    "predict": "Write a saliency map for each photograph.",
    "train": "Train a readout on frozen trunks.",
    "download": "Fetch the trunk weights, for machines without a network.",
}


def main() -> int:
    return dispatch("easal_jax", COMMANDS)


if __name__ == "__main__":
    sys.exit(main())
