"""The host's share of `easal_jax predict`: its speed with a network that costs nothing.

    python benchmarks/predict_host.py [--photographs=FOLDER] [--count=600] [--resize=device]

The network runs once for each shape, and its answer is then given to every later photograph. All
else is the command's own work: listing, decoding, resizing, the PNG, the hashes and the record.
On a CPU, `--resize=device` leaves out what an accelerator would take over: the shrinking of each
photograph. Its copying into a batch is still counted.
"""

import contextlib
import itertools
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from absl import app, flags
from easal_timing import sample_photograph
from PIL import Image

import easal_jax
from _affect_jax.images import find_images
from _affect_jax.running.process import tune_process
from easal_jax.base.defaults import DEFAULT_MODEL
from easal_jax.base.parallel import default_workers
from easal_jax.commands.memory import keep_freed_memory
from easal_jax.model import frozen_trunk, resizing
from easal_jax.model.frozen_trunk import FrozenTrunk
from easal_jax.prediction import files, predictor, runner


def fill_folder(folder: Path, photographs: str | None, count: int) -> Path:
    """Copies those in turn, or else Matplotlib's at 800x600, until there are `count`."""
    folder.mkdir()
    if photographs:
        originals = find_images(photographs)
    else:
        originals = [folder.with_suffix(".jpg")]
        Image.fromarray(sample_photograph()).save(originals[0], quality=90)
    for index, original in zip(range(count), itertools.cycle(originals)):
        shutil.copyfile(original, folder / f"{index}{original.suffix}")
    return folder


def once_a_shape(function: Callable[..., Any], position: int) -> Callable[..., Any]:
    """Computes only for a new shape of the argument in that position, once that has arrived."""
    answers = {}

    def recall(*arguments: Any) -> Any:
        array = arguments[position]
        getattr(array, "block_until_ready", tuple)()
        if array.shape not in answers:
            answers[array.shape] = function(*arguments)
        return answers[array.shape]

    return recall


@contextlib.contextmanager
def free_resizing() -> Iterator[None]:
    with (
        mock.patch.object(frozen_trunk, "resize_on_host", resizing.resize_on_device),
        mock.patch.object(resizing, "_resize_corners", once_a_shape(resizing._resize_corners, 0)),
    ):
        yield


def main(_: list[str]) -> None:
    options = flags.FLAGS
    loaded = easal_jax.load(options.model, weights=options.weights)
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.object(files, "load", return_value=loaded),
        mock.patch.object(FrozenTrunk, "__call__", once_a_shape(FrozenTrunk.__call__, 1)),
        mock.patch.object(predictor, "read_out", once_a_shape(predictor.read_out, 2)),
        free_resizing() if options.resize == "device" else contextlib.nullcontext(),
    ):
        few = fill_folder(Path(scratch, "few"), options.photographs, 2)
        easal_jax.predict_files(few, Path(scratch, "first"))
        many = fill_folder(Path(scratch, "many"), options.photographs, options.count)
        for workers in map(int, options.workers or [default_workers()] * 3):
            out = Path(scratch, "maps")
            wall, cpu = time.perf_counter(), time.process_time()
            with mock.patch.object(runner, "default_workers", return_value=workers):
                easal_jax.predict_files(many, out)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            shutil.rmtree(out)
            print(
                f"{workers} workers: {1000 * cpu / options.count:.1f} ms of CPU an image, "
                f"{options.count / wall:,.0f} images a second"
            )


if __name__ == "__main__":
    flags.DEFINE_string("photographs", None, "A folder. By default, Matplotlib's, at 800x600.")
    flags.DEFINE_integer("count", 600, "Images in a run.", lower_bound=1)
    flags.DEFINE_list("workers", None, "Those of each run. By default, three with one a core.")
    flags.DEFINE_enum("resize", "host", ["host", "device"], "On a CPU, who shrinks photographs.")
    flags.DEFINE_string("model", DEFAULT_MODEL, "A shipped model's name, or a model folder.")
    flags.DEFINE_string("weights", None, "Its trunk's file, in place of the download.")
    keep_freed_memory()
    tune_process()
    app.run(main)
