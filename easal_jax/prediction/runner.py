"""Takes each photograph of a run through a model and into its folder, on every core."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from _affect_jax.errors import InputError, warn_of_data
from _affect_jax.images import read_upright
from _affect_jax.storage.files import StrPath
from _affect_jax.storage.provenance import sha256
from easal_jax import proposals as proposal_files
from easal_jax.base.defaults import OBJECTS_FILE
from easal_jax.base.images import Size
from easal_jax.base.jobs import Job
from easal_jax.base.parallel import default_workers, map_batches
from easal_jax.model.fingerprints import fingerprint
from easal_jax.model.folder import DESCRIPTION_FILE, find_model
from easal_jax.model.parts import check_length
from easal_jax.prediction.map_record import SourceImage
from easal_jax.prediction.output_folder import OutputFolder, Result
from easal_jax.prediction.prediction import Prediction
from easal_jax.prediction.predictor import Predictor
from easal_jax.proposals.proposal import Proposal, passed_over_in

if TYPE_CHECKING:
    from easal_jax.proposals import ProposalFile

# Fewer workers run where images are huge: each pixel in flight takes up to about 25 bytes.
_PIXELS_IN_FLIGHT = 250_000_000

Scene = tuple[np.ndarray, Sequence[Proposal]]
# The content of each of a job's outputs, and its packed rows in any table but `objects.csv`.
Rendered = tuple[list[bytes], dict[str, str]]


@dataclasses.dataclass(frozen=True)
class Written:
    """What `predict_files` or `explain_files` did.

    Attributes:
        maps: The map, or the explained picture, that was written for each image.
        unreadable: The error for each image that could not be read, or whose proposals misfit.
        objects: If `objects.csv` was written, the number of objects in each image.
        gates: The gate for each image, if there were proposals and they can change the maps.
        removed: Overlays of earlier runs, which went with the maps that they showed.
        things: Without the centre bias, how many were found in each display; 0 for another image.
        unfinished_shards: The numbers of those that the folder still waits for.
    """

    maps: dict[Path, Path] = dataclasses.field(default_factory=dict)
    unreadable: dict[Path, str] = dataclasses.field(default_factory=dict)
    objects: dict[Path, int] = dataclasses.field(default_factory=dict)
    gates: dict[Path, float] | None = None
    removed: list[Path] = dataclasses.field(default_factory=list)
    things: dict[Path, int] = dataclasses.field(default_factory=dict)
    unfinished_shards: list[int] = dataclasses.field(default_factory=list)


def proposals_for(
    jobs: Sequence[Job], path: StrPath | None, threshold: float, sentiments: StrPath | None
) -> "ProposalFile | None":
    """Reads the proposals for these photographs, if any are given."""
    if not path:
        if sentiments:
            raise InputError(f"{sentiments}: a table of sentiments needs its proposals too")
        return None
    names = {job.name: job.image for job in jobs}
    return proposal_files.read_proposals(path, names, threshold, sentiments)


@dataclasses.dataclass(frozen=True)
class Runner:
    """One run.

    Attributes:
        predictor: Its model.
        proposals: Its photographs' objects, if the user gave any.
        explain: Makes the predictions for a batch.
        render: Makes a photograph's files.
        lists_objects: Whether it writes `objects.csv`.
    """

    predictor: Predictor
    proposals: "ProposalFile | None"
    explain: Callable[[Sequence[Scene]], Sequence[Prediction]]
    render: Callable[[Job, Prediction], Rendered]
    lists_objects: bool

    def run(
        self, jobs: Sequence[Job], folder: OutputFolder, options: dict[str, Any], progress: bool
    ) -> Written:
        """Does every job. `options` are for the record, which also gets the model's own."""
        predictor, model = self.predictor, self.predictor.model
        options = {"model": predictor.name, **options, "precision": predictor.precision}
        options["centre_bias"] = predictor.centre_bias
        if self.proposals:
            predictor.check_can_use(self.proposals)
            for what, names in self.proposals.left_out.items():
                folder.leave_out(what, names)
        has_gates = self.proposals and model.uses_objects
        written = Written(gates={} if has_gates else None, removed=folder.removed)
        model_sha256 = sha256(find_model(predictor.name) / DESCRIPTION_FILE)
        with (
            contextlib.closing(folder),
            contextlib.closing(self._stored(jobs, folder, written)) as steps,
            folder.filling(model, model_sha256, options, method=predictor.trunk.method),
        ):
            label = folder.command.split()[-1]
            for _ in tqdm(steps, label, len(jobs), unit="image", disable=not progress):
                pass
        for error in written.unreadable.values():
            warn_of_data(error)
        return _in_order(written, jobs)

    def _stored(
        self, jobs: Sequence[Job], folder: OutputFolder, written: Written
    ) -> Generator[None, None, None]:
        """Takes a step for each job, once its outcome is in `folder` and `written`."""
        images_in_flight = _PIXELS_IN_FLIGHT // max([1, *(job.pixels for job in jobs)])
        batch_size = min(self.predictor.trunk.batch_size, images_in_flight)
        workers = min(default_workers(), max(1, images_in_flight // batch_size))
        if batch_size > 1:  # Each shape in a batch would be padded to a batch of its own.
            jobs = sorted(jobs, key=self._batching_order)
        work = functools.partial(self._work, folder)
        outcomes = map_batches(work, jobs, batch_size=batch_size, workers=workers)
        with contextlib.closing(outcomes):
            for job, outcome in zip(jobs, outcomes, strict=True):
                if isinstance(outcome, InputError):
                    written.unreadable[job.image] = str(outcome)
                    folder.leave_out(str(job.image), str(outcome))
                else:
                    folder.add(outcome)
                    _note(written, outcome)
                yield

    def _batching_order(self, job: Job) -> tuple[Size, int]:
        shape = self.predictor.trunk.config.input_size(job.size if job.pixels else None)
        return shape, job.pixels

    def _work(self, folder: OutputFolder, jobs: list[Job]) -> list[Result | InputError]:
        outcomes: dict[Job, Result | InputError] = {}
        sources, scenes = {}, []
        for job in jobs:
            try:
                sources[job], scene = self._read(job)
                scenes.append(scene)
            except InputError as error:
                outcomes[job] = error
        for (job, source), prediction in zip(sources.items(), self.explain(scenes), strict=True):
            outcomes[job] = self._result(folder, job, source, prediction)
        return [outcomes[job] for job in jobs]

    def _read(self, job: Job) -> tuple[SourceImage, Scene]:
        picture = read_upright(job.image)
        if not job.outputs:  # So nothing has checked what its map would replace.
            raise InputError(f"{job.image}: could not be read when the run began")
        check_length((picture.height, picture.width), job.image)
        source = SourceImage(str(job.image.absolute()), sha256(job.image), fingerprint(picture))
        photograph = np.asarray(picture)
        objects = self.proposals.for_image(job.name, photograph.shape[:2]) if self.proposals else []
        return source, (photograph, objects)

    def _result(
        self, folder: OutputFolder, job: Job, source: SourceImage, prediction: Prediction
    ) -> Result:
        contents, rows = self.render(job, prediction)
        files = [folder.hold(*output) for output in zip(job.outputs, contents, strict=True)]
        objects = None
        if self.lists_objects:
            from easal_jax.prediction.object_table import packed_rows  # Polars is slow to import.

            rows[OBJECTS_FILE] = packed_rows(job.name, prediction)
            objects = len(prediction.objects)
        gate = prediction.gate if self.proposals else None
        passed_over = passed_over_in(prediction.objects)
        things = None if self.predictor.centre_bias else len(prediction.things)
        return Result(job, source, files, rows, objects, passed_over, gate, things)


def _note(written: Written, result: Result) -> None:
    image = result.job.image
    written.maps[image] = result.job.outputs[0]
    if result.objects is not None:
        written.objects[image] = result.objects
    if result.things is not None:
        written.things[image] = result.things
    if written.gates is not None and result.gate is not None:
        written.gates[image] = result.gate


def _in_order(written: Written, jobs: Sequence[Job]) -> Written:
    """As the images were given, and not as they were batched."""

    def ordered(by_image: dict[Path, Any]) -> dict[Path, Any]:
        return {job.image: by_image[job.image] for job in jobs if job.image in by_image}

    return dataclasses.replace(
        written,
        maps=ordered(written.maps),
        objects=ordered(written.objects),
        things=ordered(written.things),
        gates=written.gates and ordered(written.gates),
    )
