"""`easal_jax predict` beside PyTorch and ONNX Runtime, in float32 on the CPU.

    python benchmarks/easal_predict.py [--photograph=FILE] [--images=12] [--rounds=3]

Our time is what one more image adds to the whole command, with decoding, the readout and writing.
A peer's is its bare trunks, on inputs already in memory, both with all cores on one image and with
one image a core. The contenders take turns in each round, and the medians are printed.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import easal_peers
import numpy as np
from absl import app, flags
from matplotlib import cbook
from PIL import Image

import easal_jax
from easal_jax.images import read_image
from easal_jax.parallel import default_workers

PHOTOGRAPH = flags.DEFINE_string("photograph", None, "By default, Matplotlib's, at 800x600.")
IMAGES = flags.DEFINE_integer("images", 12, "How many more images the longer command has.")
ROUNDS = flags.DEFINE_integer("rounds", 3, "Repetitions.")


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def process_seconds(*arguments: object) -> float:
    command = [sys.executable, *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def peer_seconds(trunk: easal_peers.Trunk, scales: list[np.ndarray], at_once: int) -> float:
    def one_image(_: int) -> None:
        for scale in scales:
            trunk(scale)

    count = 2 * at_once
    with ThreadPoolExecutor(at_once) as pool:
        # Our time leaves out each thread's first image, with its set-up and page faults.
        list(pool.map(one_image, range(at_once)))
        return seconds(lambda: list(pool.map(one_image, range(count)))) / count


def compare(scratch: Path) -> None:
    photograph = PHOTOGRAPH.value or str(scratch / "photograph.jpg")
    if not PHOTOGRAPH.value:
        sample = cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
        Image.open(sample).resize((800, 600)).save(photograph, quality=95)
    cores = default_workers()

    def command_seconds(count: int) -> float:
        folder = scratch / str(count)
        folder.mkdir(exist_ok=True)
        for index in range(count):
            shutil.copyfile(photograph, folder / f"{index}{Path(photograph).suffix}")
        return process_seconds("-m", "easal_jax", "predict", folder, f"--out={scratch / 'maps'}")

    first_run = command_seconds(1)
    predictor = easal_jax.load("easal")
    ours = predictor.trunk.features([read_image(photograph)])[0][..., :512]
    weights_path = str(predictor.trunk.weights_path)
    weights, scales = easal_peers.read_features(weights_path), easal_peers.both_scales(photograph)
    peers = {
        f"{name}, {label}": (make(weights, cores // at_once), at_once)
        for name, make in [
            ("PyTorch channels last", easal_peers.pytorch_trunk),
            ("ONNX Runtime", easal_peers.onnx_trunk),
        ]
        for label, at_once in [("all cores on an image", 1), ("one image a core", cores)]
    }
    for name, (trunk, _) in peers.items():
        theirs, _ = (trunk(scale) for scale in scales)
        difference = np.abs(theirs[0].transpose(1, 2, 0) - ours).max()
        print(f"Largest difference from {name}: {difference:.1e}")
        assert difference < 1e-3

    def added_seconds() -> float:
        return (command_seconds(cores + IMAGES.value) - command_seconds(cores)) / IMAGES.value

    predictor.predict(photograph)
    timers = {
        "easal_jax predict, each further image": added_seconds,
        **{name: lambda p=peer: peer_seconds(p[0], scales, p[1]) for name, peer in peers.items()},
        "Python, one predict() call": lambda: seconds(lambda: predictor.predict(photograph)),
        "One photograph: easal_jax predict": lambda: command_seconds(1),
        "One photograph: a PyTorch script, trunks only": lambda: process_seconds(
            easal_peers.__file__, weights_path, photograph
        ),
    }
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(ROUNDS.value)]
    medians = {name: statistics.median(row[name] for row in rounds) for name in timers}
    for name, median in medians.items():
        print(f"{median:7.2f} s  {name}  {[round(row[name], 2) for row in rounds]}")
    print(f"{first_run:7.2f} s  One photograph: easal_jax predict, first run, with compilation")
    ratio = min(medians[name] for name in peers) / next(iter(medians.values()))
    print(f"{ratio:.2f} times as fast as the fastest peer, on {cores} cores")


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["AFFECT_JAX_CACHE"] = scratch  # So that the first run is a first run.
        compare(Path(scratch))


if __name__ == "__main__":
    os.environ["JAX_PLATFORMS"] = "cpu"
    app.run(main)
