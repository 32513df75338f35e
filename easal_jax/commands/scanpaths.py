"""Usage: easal_jax scanpaths IMAGE_OR_DIR... --out=DIR

Simulates observers who look freely at each photograph, and writes their fixations and durations as
a `folder` study that is marked as simulated. `draw` and `regions` take it; nothing trains on it or
scores it. An unreadable file is named, the others are still done, and the exit status is 1.
"""

import functools
import math
from typing import Any

from absl import flags

from _affect_jax.running.cli import EXIT_BAD_INPUT, UsageError
from _affect_jax.text import counted
from easal_jax.base.defaults import DEFAULT_MODEL
from easal_jax.commands import model_flags
from easal_jax.prediction.scanpaths.limits import DEFAULT_FIXATIONS, DEFAULT_OBSERVERS


def define_flags(flag_values: flags.FlagValues) -> None:
    text = functools.partial(flags.DEFINE_string, flag_values=flag_values)
    whole = functools.partial(flags.DEFINE_integer, flag_values=flag_values)
    text("out", None, "The folder to write the study to.")
    whole("observers", DEFAULT_OBSERVERS, "How many look at each image.", 1)
    whole("fixations", DEFAULT_FIXATIONS, "How many each makes. Ten take about three seconds.", 1)
    whole("seed", 0, "Picks the observers.", 0)
    flags.DEFINE_float(
        "pixels_per_degree",
        None,
        "Of visual angle, in the files' own pixels. By default an image fills about 33 by 25 "
        "degrees.",
        flag_values=flag_values,
    )
    text("model", DEFAULT_MODEL, "A shipped model's name, or a model folder.")
    model_flags.define_scanpath_model_flag(flag_values)
    model_flags.define_model_flags(flag_values, centre_bias=False)


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    if not arguments or not flag_values.out:
        raise UsageError("give at least one image or folder, and --out=DIR")
    if (scale := flag_values.pixels_per_degree) is not None and not 0 < scale < math.inf:
        raise UsageError("--pixels_per_degree must be a number above 0")
    from easal_jax.prediction.scanpath_files import simulate_files

    names = "observers", "fixations", "seed", "pixels_per_degree", "model", "scanpath_model"
    options: dict[str, Any] = {name: flag_values[name].value for name in names}
    options |= model_flags.model_options(flag_values)
    study = simulate_files(arguments, flag_values.out, progress=True, **options)
    summary = "Wrote nothing"
    if study.images:
        observers = counted(flag_values.observers, "SIMULATED observer")
        each = counted(flag_values.fixations, "fixation")
        images = counted(len(study.images), "image")
        summary = f"Wrote {observers}, with {each} on each of {images}, to {flag_values.out}"
    failed = len(study.unreadable)
    print(f"{summary}; left out {failed:,} of the inputs." if failed else f"{summary}.")
    return EXIT_BAD_INPUT if failed else 0
