"""Runs the accelerator's tests and benchmarks on an NVIDIA GPU.

    python benchmarks/accelerator.py [--parts=tests,predict,train,command,affect,fit] [--at_once]

    predict  Each model's trunk beside PyTorch's, on a batch that is on the device.
    train    The step that fine-tunes a whole trunk, likewise.
    command  `easal_jax predict` on JPEGs, from start to exit: as one process, and as shards.
    affect   `easal_jax affect` on JPEGs that all differ.
    fit      `bt_jax fit` on the GPU and on the CPU.

Everything is compiled before anything is timed. Pretrained weights that cannot be found or fetched
are replaced by random ones. Show the process one GPU, as with CUDA_VISIBLE_DEVICES=0.
`--rehearse` runs the same code on a CPU at toy sizes, to check it: its times mean nothing.
"""

import functools
import importlib.metadata
import multiprocessing
import os
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

import accelerator_commands as commands
import numpy as np
from absl import app, flags
from accelerator_contenders import COMPILED, EAGER, OURS, Contender, Contest
from easal_timing import check_equal, seconds, take_turns

from easal_jax.model.folder import find_model, read_model, shipped_models
from easal_jax.model.trunks import TrunkConfig
from easal_jax.model.trunks.dinov2 import DINOv2Config
from easal_jax.model.trunks.vgg import VGG16Config

PARTS = ["tests", "predict", "train", "command", "affect", "fit"]
TRAINED = {VGG16Config((600, 800)): 8, DINOv2Config((322, 434), layers=(7, 9, 11, 12)): 16}
PREDICTED_AT_ONCE = 8
TOY_TRUNKS = {
    "vgg16": VGG16Config((36, 52), widths=(4,) * 5),
    "dinov2": DINOv2Config((42, 56), width=16, heads=2, depth=1, layers=(1,)),
}
TURN_SECONDS = 0.3
FAILED = "FAILED"

# In a worker process, those that it has prepared.
contenders: dict[str, Contender] = {}


class Measurement(Protocol):
    def prepare(self) -> None: ...

    def measure(self) -> list[str]:
        """Its lines of the summary."""


def prepare_sides(contest: Contest, sides: list[str]) -> dict[str, np.ndarray]:
    for side in sides:
        contenders[side] = contest.prepare(side)
        contenders[side].run(3)
    return {side: contenders[side].answer for side in sides}


def seconds_an_image(side: str) -> float:
    _, batch, run = contenders[side]
    batches = max(1, round(2 * TURN_SECONDS / seconds(lambda: run(2))))
    return seconds(lambda: run(batches)) / (batches * batch)


class Race:
    """A contest, with JAX and PyTorch in a process each."""

    def __init__(self, contest: Contest) -> None:
        self.contest = contest
        spawn = multiprocessing.get_context("spawn")
        self.ours, self.theirs = ProcessPoolExecutor(1, spawn), ProcessPoolExecutor(1, spawn)

    def prepare(self) -> None:
        ours = self.ours.submit(prepare_sides, self.contest, [OURS])
        theirs = self.theirs.submit(prepare_sides, self.contest, [EAGER, COMPILED])
        for side, answer in theirs.result().items():
            check_equal(f"{side} ({self.contest})", ours.result()[OURS], answer, 0.05)

    def measure(self) -> list[str]:
        timers = {side: functools.partial(self._turn, side) for side in (OURS, EAGER, COMPILED)}
        with self.ours, self.theirs:
            times = take_turns(timers, rounds=3)
        rates = ", ".join(f"{side} {1 / time:,.0f}" for side, time in times.items())
        ratio = min(times[EAGER], times[COMPILED]) / times[OURS]
        return [f"{self.contest}: images a second: {rates}; {ratio:.2f} times the faster"]

    def _turn(self, side: str) -> float:
        process = self.ours if side == OURS else self.theirs
        return process.submit(seconds_an_image, side).result()


def plan(options: flags.FlagValues, scratch: Path) -> list[Measurement]:
    def race(task: str, trunk: TrunkConfig, batch: int) -> Race:
        if options.rehearse:
            return Race(Contest(task, TOY_TRUNKS[trunk.name], 2, "cpu"))
        return Race(Contest(task, trunk, batch))

    count = 2 if options.rehearse else options.count
    photographs = commands.Photographs(scratch, options.photographs, count)
    trunks = [read_model(find_model(model)).config.trunk for model in options.models]
    by_part: dict[str, list[Measurement]] = {
        "tests": [commands.AcceleratorTests(options.rehearse)],
        "predict": [race("predict", trunk, PREDICTED_AT_ONCE) for trunk in trunks],
        "train": [race("train", trunk, batch) for trunk, batch in TRAINED.items()],
        "command": [commands.PredictRuns(model, photographs) for model in options.models],
        "affect": [commands.AffectRuns(photographs)],
        "fit": [commands.FitRuns(scratch, images=20 if options.rehearse else 10_000)],
    }
    return [measurement for part in options.parts for measurement in by_part[part]]


def attempt(step: Callable[[], list[str] | None]) -> list[str]:
    """Time on a GPU is dear, so one failure does not stop the rest."""
    try:
        lines = step() or []
    except Exception:
        traceback.print_exc()
        lines = [f"{FAILED}: {step.__qualname__}"]
    print(*lines, sep="\n", flush=True)
    return lines


def main(_: list[str]) -> int:
    options = flags.FLAGS
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Many processes share the GPU.
    os.environ["JAX_PLATFORMS"] = "cpu" if options.rehearse else "cuda,cpu"
    with tempfile.TemporaryDirectory() as scratch:
        measurements = plan(options, Path(scratch))
        with ThreadPoolExecutor(len(measurements) if options.at_once else 1) as pool:
            failures = list(pool.map(attempt, [one.prepare for one in measurements]))
        lines = []
        for measurement, failure in zip(measurements, failures, strict=True):
            lines += failure or attempt(measurement.measure)
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("jax", "torch"))
    print(f"\n== {versions}, {len(os.sched_getaffinity(0))} cores", *lines, sep="\n")
    return int(any(line.startswith(FAILED) for line in lines))


if __name__ == "__main__":
    flags.DEFINE_list("parts", PARTS, "What to run.")
    flags.register_validator("parts", set(PARTS).issuperset, f"must be among {PARTS}")
    flags.DEFINE_list("models", shipped_models(), "Shipped models' names, or model folders.")
    flags.DEFINE_string("photographs", None, "A folder. By default, Matplotlib's, at 800x600.")
    flags.DEFINE_integer("count", 3000, "Images for one process. Shards get four times as many.")
    flags.DEFINE_bool("at_once", False, "Compile everything at the same time, on a large machine.")
    flags.DEFINE_bool("rehearse", False, "Run on a CPU at toy sizes.")
    app.run(main)
