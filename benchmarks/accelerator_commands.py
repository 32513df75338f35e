"""The whole commands that accelerator.py times, each from its start to its exit."""

import dataclasses
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import safetensors.numpy
from easal_timing import process_seconds, random_weights, sample_photograph, seconds
from PIL import Image

from _affect_jax.errors import InputError
from _affect_jax.images import find_images
from easal_jax.base.defaults import DEFAULT_MODEL
from easal_jax.base.images import read_image
from easal_jax.base.parallel import default_workers
from easal_jax.model.folder import find_model, read_model, write_model
from easal_jax.model.trunks import TrunkConfig, load_pretrained

CORES_A_SHARD = 2
SHARDED_COPIES = 4


class Photographs:
    """Folders of JPEGs. Each of `many` is an original, rolled sideways by its own amount."""

    def __init__(self, scratch: Path, originals: str | None, count: int) -> None:
        self.scratch, self._originals, self.count = scratch, originals, count
        self.few, self.copies = scratch / "few", scratch / "copies"
        self.many = self.copies / "0"
        self._making = threading.Lock()

    def make(self) -> None:
        with self._making:
            if self.few.exists():
                return
            paths = find_images(self._originals) if self._originals else []
            originals = [read_image(path) for path in paths] or [sample_photograph()]
            self.many.mkdir(parents=True)
            for index in range(self.count):
                turn, which = divmod(index, len(originals))
                rolled = np.roll(originals[which], divmod(turn, 500), axis=(0, 1))
                Image.fromarray(rolled).save(self.many / f"{index}.jpg", quality=85)
            for copy in range(1, SHARDED_COPIES):
                shutil.copytree(self.many, self.copies / str(copy), copy_function=os.link)
            self.few.mkdir()
            Image.fromarray(originals[0][::-1]).save(self.few / "0.jpg")


def weights_for(config: TrunkConfig, folder: Path) -> tuple[Path, str, str]:
    """A weights file, its digest, and whether it is `pretrained` or `random`."""
    try:
        _, digest, path = load_pretrained(config)
        return path, digest, "pretrained"
    except InputError:
        path = folder / "random.safetensors"
        safetensors.numpy.save_file(random_weights(config), path)
        return path, load_pretrained(config, path).digest, "random"


def rates(count: int, whole: float, start: float) -> str:
    return (
        f"{count:,} images in {whole:.1f} s, one image in {start:.1f} s: "
        f"{count / (whole - start):,.0f} more a second"
    )


class PredictRuns:
    def __init__(self, model: str, photographs: Photographs) -> None:
        self.name, self.photographs = model, photographs
        self.folder = Path(tempfile.mkdtemp(dir=photographs.scratch))

    def prepare(self) -> None:
        model = read_model(find_model(self.name))
        self.weights, digest, self.kind = weights_for(model.config.trunk, self.folder)
        write_model(self.folder / "model", dataclasses.replace(model, trunk_digest=digest))
        self.photographs.make()
        self._seconds(self.photographs.few)

    def measure(self) -> list[str]:
        photographs, title = self.photographs, f"predict, {self.name} with {self.kind} weights"
        start = self._seconds(photographs.few)
        alone = rates(photographs.count, self._seconds(photographs.many), start)
        shards, count = (
            max(1, default_workers() // CORES_A_SHARD),
            SHARDED_COPIES * photographs.count,
        )
        together = seconds(lambda: self._run_shards(shards))
        shutil.rmtree(self.folder)
        return [f"{title}: {alone}", f"{title}, {shards} shards: {rates(count, together, start)}"]

    def _arguments(self, inputs: Path, out: Path | str) -> list[str]:
        model = f"--model={self.folder / 'model'}", f"--weights={self.weights}"
        return ["-m", "easal_jax", "predict", str(inputs), f"--out={out}", *model]

    def _seconds(self, inputs: Path) -> float:
        return process_seconds(*self._arguments(inputs, tempfile.mkdtemp(dir=self.folder)))

    def _run_shards(self, count: int) -> None:
        """All on one GPU, each on its own cores."""
        arguments = self._arguments(self.photographs.copies, self.folder / "shards")
        cores = np.array_split(sorted(os.sched_getaffinity(0)), count)

        def run(index: int) -> None:
            os.sched_setaffinity(0, cores[index].tolist())  # Of this thread, and its children.
            process_seconds(*arguments, f"--shard={index + 1}/{count}")

        with ThreadPoolExecutor(count) as pool:
            list(pool.map(run, range(count)))


class AffectRuns:
    def __init__(self, photographs: Photographs) -> None:
        self.photographs = photographs
        self.folder = Path(tempfile.mkdtemp(dir=photographs.scratch))

    def prepare(self) -> None:
        model = read_model(find_model(DEFAULT_MODEL))
        network = model.classifier.network
        self.weights, digest, self.kind = weights_for(network.siglip, self.folder)
        network = dataclasses.replace(network, siglip_digest=digest)
        classifier = dataclasses.replace(model.classifier, network=network)
        write_model(self.folder / "model", dataclasses.replace(model, classifier=classifier))
        self.photographs.make()
        self._seconds(self.photographs.few)

    def measure(self) -> list[str]:
        start, whole = self._seconds(self.photographs.few), self._seconds(self.photographs.many)
        return [f"affect with {self.kind} weights: {rates(self.photographs.count, whole, start)}"]

    def _seconds(self, inputs: Path) -> float:
        """Compiled programs are kept from run to run, and features are not."""
        fresh = tempfile.mkdtemp(dir=self.folder)
        model = f"--model={self.folder / 'model'}", f"--weights={self.weights}"
        environment = {"JAX_COMPILATION_CACHE_DIR": str(self.folder), "AFFECT_JAX_CACHE": fresh}
        arguments = "-m", "easal_jax", "affect", inputs, f"--out={fresh}/ratings.csv", *model
        return seconds(lambda: python(*arguments, **environment))


class FitRuns:
    def __init__(self, scratch: Path, images: int) -> None:
        self.scratch, self.images = scratch, images
        self.platforms = {"device": os.environ["JAX_PLATFORMS"], "CPU": "cpu"}

    def prepare(self) -> None:
        python(
            "-m", "bt_jax", "simulate", f"--images={self.images}", f"--out={self.scratch}/log.csv"
        )
        ours, expected = map(self._fit, self.platforms)
        self.difference = np.nanmax(abs(ours - expected))

    def measure(self) -> list[str]:
        times = [f"{name} {seconds(lambda x=name: self._fit(x)):.1f} s" for name in self.platforms]
        return [
            f"fit, {self.images:,} images: {', '.join(times)}; they differ by {self.difference:.0e}"
        ]

    def _fit(self, name: str) -> np.ndarray:
        log, out = self.scratch / "log.csv", self.scratch / f"{name}.parquet"
        python("-m", "bt_jax", "fit", log, f"--out={out}", JAX_PLATFORMS=self.platforms[name])
        return pl.read_parquet(out).select("score", "stderr").to_numpy()


class AcceleratorTests:
    def __init__(self, rehearsal: bool) -> None:
        self.environment = {"AFFECT_JAX_REHEARSAL": "1"} if rehearsal else {}

    def prepare(self) -> None:
        tests = Path(__file__).parents[1] / "tests" / "accelerator"
        self.printed = python("-m", "pytest", "-q", tests, **self.environment)

    def measure(self) -> list[str]:
        return [f"tests: {self.printed.splitlines()[-1]}"]


def python(*arguments: object, **environment: str) -> str:
    """Runs a script, and returns what it printed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return done.stdout
