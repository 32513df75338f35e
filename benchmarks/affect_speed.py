"""`easal_jax affect` beside SigLIP's bare tower in PyTorch and ONNX Runtime.

    python benchmarks/affect_speed.py [--images=16] [--rounds=2] [--many=3000]

Ours reads 800x600 JPEG files, rates them, and writes both tables, with an empty cache of features.
The peers get batches of tensors that are ready, and do nothing with their output, both with all
cores on one batch and with one batch a core. All have their weights loaded, and compute in float32.
With --many, the last lines time whole commands, to show that memory does not grow with the folder.
"""

import argparse
import functools
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import easal_onnx
import numpy as np
import polars as pl
import torch
import transformers
from easal_timing import (
    Timer,
    check_equal,
    keep_compiled_programs,
    sample_photograph,
    seconds,
    take_turns,
    warm_timer,
)
from PIL import Image
from processes import measure

import easal_jax
from easal_jax.base.parallel import default_workers
from easal_jax.model.classifiers.affect.siglip import SigLIPConfig
from easal_jax.model.trunks import load_pretrained

CONFIG = SigLIPConfig()
BATCH = 4


def write_photographs(folder: Path, count: int) -> list[Path]:
    """They all differ, so that no features come from the cache."""
    folder.mkdir()
    photograph, paths = sample_photograph(), [folder / f"{n:04}.jpg" for n in range(count)]
    for number, path in enumerate(paths):
        Image.fromarray(np.roll(photograph, divmod(number, 800), (0, 1))).save(path, quality=90)
    return paths


def pytorch_tokens(tower: torch.nn.Module, threads: int, compiled: bool) -> Callable:
    """Normalised pixels to the last tokens. Like ONNX Runtime, it is spared the pooling."""

    def tokens(pixels: torch.Tensor) -> torch.Tensor:
        return tower.post_layernorm(tower.encoder(tower.embeddings(pixels)).last_hidden_state)

    run = torch.compile(tokens, options={"freezing": True}) if compiled else tokens

    @torch.inference_mode()
    def peer(pixels: np.ndarray) -> np.ndarray:
        torch.set_num_threads(threads)
        return run(torch.from_numpy(pixels)).numpy()

    return peer


def peer_timers(paths: list[Path], our_features: np.ndarray) -> dict[str, Timer]:
    """Each gives the seconds an image."""
    hub, cores = CONFIG.hub_file, default_workers()
    model = transformers.SiglipVisionModel.from_pretrained(hub.repository, revision=hub.revision)
    tower = model.eval().requires_grad_(False)
    pictures = [Image.open(path) for path in paths]
    pixels = transformers.SiglipImageProcessorPil()(pictures, return_tensors="np").pixel_values
    params = load_pretrained(CONFIG).params
    makers = {
        "PyTorch": functools.partial(pytorch_tokens, tower, compiled=False),
        "torch.compile": functools.partial(pytorch_tokens, tower, compiled=True),
        "ONNX Runtime": functools.partial(easal_onnx.siglip_tokens, CONFIG, params),
    }
    by_batch = {}
    for name, make in makers.items():
        on_one_core, on_all_cores = (functools.partial(make(n), pixels) for n in (1, cores))
        pooled = tower.head(torch.tensor(on_one_core()))
        check_equal(name, our_features, torch.nn.functional.normalize(pooled), 1e-4)
        by_batch[f"{name}, one batch a core"] = warm_timer(on_one_core, cores, cores)
        by_batch[f"{name}, all cores on a batch"] = warm_timer(on_all_cores, 1, 2)
    return {name: lambda timer=timer: timer() / len(paths) for name, timer in by_batch.items()}


def compare(work: Path, paths: list[Path], rounds: int) -> None:
    def ours(paths: list[Path]) -> None:
        shutil.rmtree(work / "cache" / "siglip", ignore_errors=True)
        easal_jax.affect_files(paths, work / "ratings.csv", features=work / "features.parquet")

    ours(paths[:BATCH])
    features = pl.read_parquet(work / "features.parquet").drop("image").to_numpy()
    peers = peer_timers(paths[:BATCH], features)
    print(f"An image, on {default_workers()} cores:")
    timers = {"affect": lambda: seconds(lambda: ours(paths)) / len(paths)} | peers
    medians = take_turns(timers, rounds)
    fastest = min(peers, key=medians.__getitem__)
    print(f"affect is {medians[fastest] / medians['affect']:.2f} times as fast as {fastest}")


def run_commands(work: Path, paths: list[Path], many: int) -> None:
    """The large folder repeats the photographs, so that it is quick: the cache has most of it."""
    for count in (1, len(paths), many):
        folder = work / f"folder{count}"
        folder.mkdir(exist_ok=True)
        for number in range(count):
            shutil.copy(paths[number % len(paths)], folder / f"{number}.jpg")
        shutil.rmtree(work / "cache" / "siglip", ignore_errors=True)
        outputs = f"--out={work / 'r.csv'}", f"--features={work / 'f.parquet'}"
        usage = measure(sys.executable, "-m", "easal_jax", "affect", folder, *outputs)
        print(f"The command, {count:,} files: {usage.seconds:.1f} s, {usage.gigabytes:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--many", type=int, help="files in the large folder")
    options = parser.parse_args()
    keep_compiled_programs()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        os.environ["AFFECT_JAX_CACHE"] = str(work / "cache")
        paths = write_photographs(work / "photographs", options.images)
        compare(work, paths, options.rounds)
        if options.many:
            run_commands(work, paths, options.many)


if __name__ == "__main__":
    main()
