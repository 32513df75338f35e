"""Predicts for files and folders, and writes the maps."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import PngImagePlugin
from tqdm import tqdm

from _affect_jax.errors import InputError
from _affect_jax.files import StrPath, atomic_output
from _affect_jax.provenance import check_record, record_inside, sha256
from easal_jax.images import read_image
from easal_jax.jobs import SIGNATURE, Job, plan_jobs
from easal_jax.map_record import COMMAND, write_map_record
from easal_jax.model.folder import DESCRIPTION_FILE, find_model
from easal_jax.overlay import grey_map, heat_overlay
from easal_jax.parallel import default_workers, map_batches
from easal_jax.predictor import DEFAULT_MODEL, Predictor, load

# Fewer workers run where images are huge: each pixel in flight takes up to about 25 bytes.
_PIXELS_IN_FLIGHT = 250_000_000


@dataclasses.dataclass(frozen=True)
class Written:
    """What `predict_files` did.

    Attributes:
        maps: The map that was written for each image.
        unreadable: The error for each image that could not be read.
    """

    maps: dict[Path, Path]
    unreadable: dict[Path, str]


def predict_files(
    inputs: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    model: StrPath = DEFAULT_MODEL,
    format: Literal["png", "npy"] = "png",
    overlay: bool = False,
    weights: StrPath | None = None,
    progress: bool = False,
) -> Written:
    """Writes one map an image into `out`, and `run.json`, the record of what made them.

    Args:
        inputs: Images, and folders of them.
        out: The output folder.
        model: A shipped model's name, or a model folder.
        format: `png` is 8-bit grey with its peak at 255; `npy` is the float32 density.
        overlay: Whether also to write a heat map over each image, as `STEM.overlay.jpg`.
        weights: As for `load`.
        progress: Whether to show a progress bar.
    """
    if format not in ("png", "npy"):
        raise InputError(f"the format must be png or npy, not {format!r}")
    given = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    jobs = plan_jobs(given, Path(out), format, overlay)
    check_record(record_inside(out), COMMAND)
    predictor = load(model, weights=weights)
    model_sha256 = sha256(find_model(model) / DESCRIPTION_FILE)

    batches_in_flight = _PIXELS_IN_FLIGHT // max(1, *(job.pixels for job in jobs))
    outcomes: dict[Job, str | InputError] = {}
    steps = map_batches(
        functools.partial(_run_jobs, predictor, outcomes),
        jobs,
        batch_size=min(predictor.trunk.batch_size, batches_in_flight),
        workers=min(default_workers(), max(1, batches_in_flight // predictor.trunk.batch_size)),
    )
    try:
        with contextlib.closing(steps):  # Waits for the images in flight.
            for _ in tqdm(steps, "predict", len(jobs), unit="image", disable=not progress):
                pass
    finally:  # A stopped run has replaced maps too, which must not pass for an earlier model's.
        ended = [(job, outcomes[job]) for job in jobs if job in outcomes]
        hashes = {job: outcome for job, outcome in ended if isinstance(outcome, str)}
        unreadable = {job.image: str(outcome) for job, outcome in ended if job not in hashes}
        if ended:
            write_map_record(
                Path(out),
                options={"model": model, "format": format, "overlay": overlay},
                input_hashes={str(job.image): digest for job, digest in hashes.items()},
                left_out={str(image): error for image, error in unreadable.items()},
                outputs=[p.relative_to(out).as_posix() for job in hashes for p in job.outputs],
                trained_on=predictor.model.all_trained_on,
                model_sha256=model_sha256,
                method=predictor.trunk.method,
            )
    return Written({job.image: job.map for job in hashes}, unreadable)


def _run_jobs(
    predictor: Predictor, outcomes: dict[Job, str | InputError], jobs: list[Job]
) -> list[Job]:
    """Notes in `outcomes` each finished image's hash, or the reason that it could not be read."""
    photographs = {}
    for job in jobs:
        try:
            photograph = read_image(job.image)
            if not job.outputs:  # So nothing has checked what its map would replace.
                raise InputError(f"{job.image}: could not be read when the run began")
            photographs[job] = photograph
        except InputError as error:
            outcomes[job] = error
    densities = predictor.predict_batch(list(photographs.values())) if photographs else []
    for (job, photograph), density in zip(photographs.items(), densities, strict=True):
        digest = sha256(job.image)
        _write(job, photograph, density)
        outcomes[job] = digest
    return jobs


def _write(job: Job, photograph: np.ndarray, density: np.ndarray) -> None:
    with atomic_output(job.map) as temporary:
        if job.map.suffix == ".npy":
            with temporary.open("wb") as file:
                np.save(file, density)
        else:
            text = PngImagePlugin.PngInfo()
            text.add_text("comment", SIGNATURE)
            grey_map(density).save(temporary, "PNG", compress_level=1, pnginfo=text)
    if job.overlay:
        with atomic_output(job.overlay) as temporary:
            heat_overlay(photograph, density).save(temporary, "JPEG", quality=92, comment=SIGNATURE)
