"""Simulates observers of files and folders, and writes them as a `folder` study."""

import contextlib
import dataclasses
import functools
import itertools
import shutil
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path

import polars as pl
from tqdm import tqdm

from _affect_jax.errors import InputError, name_some, warn_of_data
from _affect_jax.images import IMAGE_SUFFIXES, find_images
from _affect_jax.running.parallel import ordered_map
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.outputs import Outputs
from _affect_jax.storage.provenance import sha256
from _affect_jax.tables import write_table
from easal_jax.base.defaults import DEFAULT_MODEL
from easal_jax.base.jobs import Job, plan_jobs
from easal_jax.base.parallel import default_workers
from easal_jax.datasets.simulated import SIMULATED_FILE
from easal_jax.model.scanpaths.folder import load_scanpath_model
from easal_jax.model.weights import Weights
from easal_jax.prediction.loading import load
from easal_jax.prediction.scanpaths.limits import DEFAULT_FIXATIONS, DEFAULT_OBSERVERS, check_sample

COMMAND = "easal_jax scanpaths"
_TABLE = "fixations.csv"
_IMAGES = "images"
_HEAVY_PIXELS = 25_000_000  # Larger images are done one at a time.
_NOTICE = f"""\
The fixations in this folder were SIMULATED by `{COMMAND}`. No person made them.
Do not report them as people's gaze. run.json says how they were made.
"""


@dataclasses.dataclass(frozen=True)
class SimulatedStudy:
    """What `simulate_files` did.

    Attributes:
        images: Those that have simulated observers, by their names in `fixations.csv`.
        unreadable: The error for each image that was left out.
    """

    images: list[str] = dataclasses.field(default_factory=list)
    unreadable: dict[Path, str] = dataclasses.field(default_factory=dict)


def simulate_files(
    inputs: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    observers: int = DEFAULT_OBSERVERS,
    fixations: int = DEFAULT_FIXATIONS,
    seed: int = 0,
    pixels_per_degree: float | None = None,
    model: StrPath = DEFAULT_MODEL,
    scanpath_model: StrPath | None = None,
    weights: Weights = None,
    precision: str | None = None,
    progress: bool = False,
) -> SimulatedStudy:
    """Writes `fixations.csv`, copies of the images, `SIMULATED.txt` and `run.json` into `out`.

    Args:
        inputs: Images, and folders of them.
        out: The study's folder.
        observers: As for `Viewer.sample`.
        fixations: Likewise.
        seed: Likewise.
        pixels_per_degree: As for `Viewer`.
        model: The gaze model, as `name` for `load`.
        scanpath_model: As for `Viewer`.
        weights: As for `load`.
        precision: Likewise.
        progress: Whether to show a progress bar.
    """
    check_sample(observers, fixations, seed)
    out = Path(out)
    jobs = _jobs(inputs, out / _IMAGES)
    copies = {job: out / _IMAGES / _name(job) for job in jobs if job.pixels}
    names = [_TABLE, SIMULATED_FILE, *(str(copy.relative_to(out)) for copy in copies.values())]
    outputs = Outputs.folder(COMMAND, out, names, [job.image for job in jobs])
    _check_holds_no_other_study(out, copies)
    network = load_scanpath_model(scanpath_model)
    predictor = load(model, weights=weights, precision=precision)
    study, hashes, scales = SimulatedStudy(), {}, {}

    def simulate(job: Job) -> pl.DataFrame | str:
        try:
            _check_fits_a_study(job)
            viewer = predictor.scanpaths(
                job.image, pixels_per_degree=pixels_per_degree, scanpath_model=network
            )
        except InputError as error:
            return str(error)
        scales[_name(job)] = round(viewer.pixels_per_degree, 3)
        rows = viewer.sample(observers, fixations, seed)
        return rows.select(pl.lit(_name(job)).alias("image"), pl.all())

    def tables() -> Generator[pl.DataFrame, None, None]:
        outcomes = ordered_map(simulate, jobs, default_workers(), _is_heavy)
        bar = tqdm(outcomes, "scanpaths", len(jobs), unit="image", disable=not progress)
        with contextlib.closing(outcomes):
            for job, outcome in zip(jobs, bar, strict=True):
                if isinstance(outcome, str):
                    study.unreadable[job.image] = outcome
                    continue
                outputs.write(copies[job], functools.partial(shutil.copyfile, job.image))
                hashes[str(job.image)] = sha256(job.image)
                study.images.append(_name(job))
                yield outcome

    with outputs, contextlib.closing(tables()) as blocks:
        if (first := next(blocks, None)) is not None:
            frames = itertools.chain([first], blocks)
            outputs.write(out / SIMULATED_FILE, lambda path: path.write_text(_NOTICE, "utf-8"))
            outputs.write(out / _TABLE, functools.partial(write_table, frames=frames))
            outputs.publish(
                options={
                    "observers": observers,
                    "fixations": fixations,
                    "seed": seed,
                    "pixels_per_degree": pixels_per_degree,
                    "model": model,
                    "scanpath_model": scanpath_model,
                    "precision": predictor.precision,
                },
                input_hashes=hashes,
                left_out={str(path): error for path, error in study.unreadable.items()},
                simulated=True,
                model_sha256={path.name: sha256(path) for path in predictor.files},
                scanpath_model_sha256=network.digest(),
                pixels_per_degree=dict(sorted(scales.items())),
            )
    for error in study.unreadable.values():
        warn_of_data(error)
    return study


def _jobs(inputs: StrPath | Sequence[StrPath], copies: Path) -> list[Job]:
    """Less an earlier run's copies, which are found again if its study lies in an input folder."""
    jobs, folder = plan_jobs(inputs, copies, [""]), copies.resolve()
    return [job for job in jobs if not job.image.resolve().is_relative_to(folder)] or jobs


def _name(job: Job) -> str:
    name = f"{job.name}{job.image.suffix}"
    return name.encode(errors="replace").decode().replace("?", "_")  # Tables hold only UTF-8.


def _is_heavy(job: Job) -> bool:
    return job.pixels > _HEAVY_PIXELS


def _check_fits_a_study(job: Job) -> None:
    is_found = job.image.suffix.lower() in IMAGE_SUFFIXES and not job.image.name.startswith(".")
    if job.pixels and not is_found:
        raise InputError(f"{job.image}: a study finds its images by names like a.jpg; rename it")


def _check_holds_no_other_study(out: Path, copies: Mapping[Job, Path]) -> None:
    """Other gaze there would be marked as simulated, and other images would have none."""
    others = [path for path in out.glob("[fF]ixations*") if path.name != _TABLE]
    if (out / _IMAGES).is_dir():
        others += sorted(set(find_images(out / _IMAGES)) - set(copies.values()))
    if others:
        raise InputError(
            f"{out}: holds files of another study, {name_some(others)}; "
            "move them away, or choose another folder"
        )
