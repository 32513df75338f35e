"""Predicts for files and folders, and writes the maps."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from _affect_jax.errors import InputError
from _affect_jax.images import image_size
from _affect_jax.storage.files import StrPath
from easal_jax.base.defaults import DEFAULT_MODEL, DEFAULT_THRESHOLD, OBJECTS_FILE, SHARES_FILE
from easal_jax.base.jobs import OVERLAY_SUFFIX, Job, list_inputs, plan_jobs, signature
from easal_jax.base.shards import Shard
from easal_jax.model.weights import Weights
from easal_jax.prediction.loading import load
from easal_jax.prediction.map_formats import npy_bytes, png_bytes
from easal_jax.prediction.map_record import PREDICT
from easal_jax.prediction.map_shards import unfinished_shards
from easal_jax.prediction.output_folder import OutputFolder
from easal_jax.prediction.overlay import jpeg_bytes, object_overlay
from easal_jax.prediction.prediction import Prediction
from easal_jax.prediction.predictor import Predictor
from easal_jax.prediction.runner import Rendered, Runner, Written, proposals_for

if TYPE_CHECKING:
    from easal_jax.datasets.regions.reading import RegionSet


def predict_files(
    inputs: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    model: StrPath = DEFAULT_MODEL,
    format: Literal["png", "npy"] = "png",
    overlay: bool = False,
    proposals: StrPath | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    sentiments: StrPath | None = None,
    regions: StrPath | None = None,
    weights: Weights = None,
    precision: str | None = None,
    centre_bias: bool = True,
    shard: Shard | None = None,
    progress: bool = False,
) -> Written:
    """Writes one map an image into `out`, and `run.json`, the record of what made them.

    Args:
        inputs: Images, and folders of them.
        out: The output folder.
        model: A shipped model's name, or a model folder.
        format: `png` is 16-bit grey with a white peak; `npy` is the float32 density.
        overlay: Whether also to write a heat map over each image, as `STEM.overlay.jpg`.
        proposals: A COCO file of the images' objects. With it, `objects.csv` is written too.
        threshold: As for `read_proposals`.
        sentiments: Likewise.
        regions: A file or folder of regions of interest. With it, `shares.csv` is written too.
        weights: As for `load`.
        precision: Likewise.
        centre_bias: Likewise.
        shard: The share of the images to do, as one of several runs that fill `out` together.
        progress: Whether to show a progress bar.
    """
    if format not in ("png", "npy"):
        raise InputError(f"the format must be png or npy, not {format!r}")
    out = Path(out)
    suffixes = [f".{format}", OVERLAY_SUFFIX] if overlay else [f".{format}"]
    jobs = plan_jobs(inputs, out, suffixes, shard)
    # A name in a table must mean the same image to every shard.
    collection = plan_jobs(inputs, out, suffixes) if shard and (proposals or regions) else jobs
    objects = proposals_for(collection, proposals, threshold, sentiments)
    region_set = _regions_for(collection, regions) if regions else None

    options: dict[str, Any] = {"format": format, "overlay": overlay, "proposals": proposals}
    files_by_table: dict[str, Sequence[Path]] = {}
    if shard:
        options["shard"] = str(shard)
    if objects:
        options |= {"threshold": threshold, "sentiments": sentiments}
        files_by_table[OBJECTS_FILE] = objects.files
    if region_set:
        options["regions"] = regions
        files_by_table[SHARES_FILE] = region_set.files
    other_inputs = [file for files in files_by_table.values() for file in files]
    folder = OutputFolder(PREDICT, out, jobs, files_by_table.keys(), other_inputs)
    for what, count in region_set.counts.items() if region_set else ():
        folder.leave_out(what, count)

    predictor = load(model, weights=weights, precision=precision, centre_bias=centre_bias)
    render = functools.partial(_render, predictor, region_set)
    runner = Runner(predictor, objects, predictor.explain_batch, render, bool(objects))
    written = runner.run(jobs, folder, options, progress)
    if not shard:
        return written
    images = list_inputs(inputs)
    unfinished = unfinished_shards(shard, folder.finished_shards, out, images, other_inputs)
    return dataclasses.replace(written, unfinished_shards=unfinished)


def _regions_for(jobs: Sequence[Job], path: StrPath) -> "RegionSet":
    from easal_jax.datasets.regions.reading import read_regions  # Polars is slow to import.

    return read_regions(path, {job.name: image_size(job.image) for job in jobs if job.outputs})


def _render(
    predictor: Predictor, region_set: "RegionSet | None", job: Job, prediction: Prediction
) -> Rendered:
    photograph, density = prediction.photograph, prediction.density
    is_npy = job.outputs[0].suffix == ".npy"
    files = [npy_bytes(density) if is_npy else png_bytes(density, signature(PREDICT))]
    if len(job.outputs) > 1:
        picture = object_overlay(photograph, density, prediction.objects)
        files.append(jpeg_bytes(picture, signature(PREDICT), bool(prediction.objects)))
    if not region_set or not (regions := region_set.by_image.get(job.name)):
        return files, {}
    from easal_jax.prediction.share_table import packed_rows

    plain = predictor.predict(photograph) if prediction.gate else density
    return files, {SHARES_FILE: packed_rows(job.name, regions, plain)}
