"""Times each feature of bt_jax on a small and a large input, as a command and in Python.

    python benchmarks/bt_paths.py [PATH ...] [--scale=1]

A first, untimed call compiles the programs. All paths together take about five minutes.
"""

import argparse
import functools
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import bt_inputs
from bt_timing import time_call, time_process

import bt_jax
from _affect_jax.running.process import tune_process

IMAGES = (100, 10_000)
ROWS = (2000, 200_000)


class Job(NamedTuple):
    """What one row times.

    Attributes:
        command: The command, which is also the name of the Python function unless `call` is given.
        write_log: Writes a log of a size into a folder, and returns its path.
        sizes: The small and the large one.
        options: The flags, which are also the function's keywords. `{}` stands for the folder.
        call: The Python call on the log's path, where it differs.
    """

    command: str
    write_log: Callable[[Path, int], Path]
    sizes: tuple[int, int]
    options: dict[str, Any] | None = None
    call: Callable[[Path], object] | None = None


def fit_with_players(path: Path) -> None:
    log = bt_jax.read_log(path)
    bt_jax.fit(log)
    bt_jax.player_agreement(log)


def write_report(path: Path) -> None:
    bt_jax.report(path).write(path.with_name("page.html"))


game, conditions = bt_inputs.game, bt_inputs.conditions
JOBS = {
    "presence": Job("fit", game, IMAGES),
    "repeats": Job("fit", bt_inputs.repeats, IMAGES),
    "position": Job("fit", game, IMAGES, {"position": True}),
    "ticks": Job("fit", game, IMAGES, {"unordered": True, "model": "luce"}),
    "learned": Job("fit", game, IMAGES, {"prior": "learned"}),
    "players": Job("fit", game, IMAGES, {"players_out": "{}/players.csv"}, fit_with_players),
    "features": Job("fit", bt_inputs.features, (1000, 100_000), {"features": "{}/table.parquet"}),
    "long_trials": Job("fit", bt_inputs.long_trials, (50, 500), {"unordered": False}),
    "many_words": Job("fit", bt_inputs.many_words, (120, 6000)),
    "words": Job("contrast", game, IMAGES, {"words": ["joy", "fear"]}),
    "images": Job("contrast", game, IMAGES, {"images": ["image0", "image1"]}),
    "conditions": Job("contrast", conditions, IMAGES, {"conditions": ["a", "b"]}),
    "plan_reliability": Job("plan", game, IMAGES, {"images": 500, "reliability": 0.8}),
    "plan_difference": Job("plan", game, IMAGES, {"images": 500, "difference": 0.2}),
    "next_paper": Job("next", game, IMAGES, None, lambda log: bt_jax.next_words(log)),
    "next_adaptive": Job(
        "next",
        game,
        IMAGES,
        {"selection": "adaptive"},
        lambda log: bt_jax.next_words(log, "adaptive"),
    ),
    "report": Job("report", game, IMAGES, None, write_report),
    "report_conditions": Job("report", conditions, IMAGES, None, write_report),
    **{layout.__name__: Job("fit", layout, ROWS) for layout in bt_inputs.PUBLISHED_LAYOUTS},
}


def as_flag(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no{name}"
    return f"--{name}={','.join(value) if isinstance(value, list) else value}"


def time_job(name: str, job: Job, size: int, folder: Path, warm_up: bool) -> None:
    log = job.write_log(folder, size)
    options = {
        key: value.format(folder) if isinstance(value, str) else value
        for key, value in (job.options or {}).items()
    }
    out = folder / ("out.html" if job.command == "report" else "out.csv")
    flags = [as_flag(key, value) for key, value in {**options, "out": out}.items()]
    command = [sys.executable, "-m", "bt_jax", job.command, log, *flags]
    call = job.call or functools.partial(getattr(bt_jax, job.command), **options)
    if warm_up:
        call(log)
    in_python = time_call(lambda: call(log))
    print(f"{name}, {size:,}\n  command: {time_process(*command)}\n  Python: {in_python}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--scale", type=float, default=1, help="A factor on the large size.")
    arguments = parser.parse_args()
    # So that Python and the commands share their compiled programs.
    tune_process()
    os.environ["BT_JAX_KEEP_TRACES"] = "1"
    warnings.simplefilter("ignore", bt_jax.DataWarning)
    for name in arguments.paths:
        job = JOBS[name]
        small, large = job.sizes
        for size in (small, max(int(large * arguments.scale), small)):
            # The programs of a single group depend on its size.
            warm_up = size == small or job.sizes != IMAGES
            with tempfile.TemporaryDirectory() as folder:
                time_job(name, job, size, Path(folder), warm_up)


if __name__ == "__main__":
    main()
