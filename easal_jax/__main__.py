"""`easal_jax COMMAND`."""

import sys

from _affect_jax.running.cli import dispatch
from _affect_jax.running.process import tune_process
from easal_jax.commands.memory import keep_freed_memory

COMMANDS = {
    "predict": "Write a saliency map for each photograph.",
    "scanpaths": "Simulate observers' fixations on each photograph, in order.",
    "affect": "Estimate the valence and arousal that photographs evoke.",
    "explain": "Draw what people look at in each photograph, and how it makes them feel.",
    "propose": "Find the objects in photographs, for --proposals.",
    "evaluate": "Score any model on an eye-tracking dataset or your own study.",
    "compare": "Show where two models differ, and what they give to emotional objects.",
    "attention": "Measure the attention that objects get, by their sentiment.",
    "regions": "Measure and test gaze by regions of interest, and by group.",
    "draw": "Draw a dataset's fixations on its images.",
    "prepare": "Write a dataset for TensorFlow Datasets.",
    "train": "Train a model, or a sentiment classifier.",
    "folds": "Turn cross-validation runs into a table, with paired differences.",
    "ablate": "Measure what objects' sentiments add to gaze, without the images.",
    "adapt": "Fit a model to your own study, and show the gain on unseen images.",
    "export": "Write a checkpoint as a model folder, and on request as StableHLO.",
    "download": "Fetch the pretrained weights, for machines without a network.",
}


def main() -> int:
    keep_freed_memory()
    tune_process()
    return dispatch("easal_jax", COMMANDS)


if __name__ == "__main__":
    sys.exit(main())
