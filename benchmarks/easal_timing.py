"""What the EASal benchmarks share: clocks, taking turns, and inputs."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from matplotlib import cbook
from PIL import Image

from _affect_jax.storage.program_cache import program_folder
from easal_jax.model.trunks import TrunkConfig

# Runs something once, and returns the seconds to report for it.
Timer = Callable[[], float]


def now() -> float:
    """The wall clock, or with BENCHMARK_CLOCK=cpu the processor time here and in ended children."""
    if os.environ.get("BENCHMARK_CLOCK") == "cpu":
        return sum(os.times()[:4])
    return time.perf_counter()


def seconds(function: Callable[[], object]) -> float:
    start = now()
    function()
    return now() - start


def process_seconds(*arguments: object, **options: Any) -> float:
    """From the start of a Python process to its exit. `options` are `Popen`'s."""
    command, start = [sys.executable, *map(str, arguments)], now()
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return now() - start


def keep_compiled_programs() -> None:
    """Shares the commands' cache, so that a benchmark's next run is short. PyTorch has its own."""
    jax.config.update("jax_compilation_cache_dir", str(program_folder("compiled")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def warm_timer(work: Callable[[], object], at_once: int, count: int) -> Timer:
    """Times `count` calls on `at_once` threads, each of which has made its first call before."""
    pool = ThreadPoolExecutor(at_once)

    def run(calls: int) -> None:
        for future in [pool.submit(work) for _ in range(calls)]:
            future.result()

    run(at_once)
    return lambda: seconds(lambda: run(count)) / count


def take_turns(timers: Mapping[str, Timer], rounds: int) -> dict[str, float]:
    """Runs each timer once a round. Prints and returns their medians."""
    rows = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]
    medians = {name: statistics.median(row[name] for row in rows) for name in timers}
    for name, median in medians.items():
        each = " ".join(f"{row[name]:.3g}" for row in rows)
        print(f"{median:9.3g} s  {name}  ({each})", flush=True)
    return medians


def check_equal(name: str, ours: object, theirs: object, tolerance: float) -> None:
    """Stops the benchmark if the difference's norm is above that share of the peer's."""
    ours, theirs = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
    difference = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    print(f"Relative difference from {name}: {difference:.1e}", flush=True)
    if not difference <= tolerance:
        raise RuntimeError(f"the results differ by more than {tolerance}")


def sample_photograph(size: tuple[int, int] = (600, 800)) -> np.ndarray:
    """Matplotlib's, at (height, width)."""
    path = cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
    return np.array(Image.open(path).resize(size[::-1]))


def random_weights(config: TrunkConfig) -> dict[str, np.ndarray]:
    """A trunk's weights file, without a download. Activations keep their size through it."""
    random = np.random.default_rng(0)
    return {
        name: random.standard_normal(shape, np.float32)
        * np.float32(np.sqrt(2 / np.prod(shape[1:])) if len(shape) > 1 else 0.1)
        for name, shape in config.weight_shapes().items()
    }
