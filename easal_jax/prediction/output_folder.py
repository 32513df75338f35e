"""Fills a folder image by image, so that its record is true of its files at every moment.

Results wait, and are committed in groups. A commit removes the files that it replaces,
then writes the record, and only then puts the new files in place. A kill can thus leave a record of
a few files that are absent, but never a file under another run's record. Commits take turns
through a lock and start from what is on disk, so several runs may fill one folder at once.
"""

import contextlib
import copy
import os
import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from _affect_jax import __version__
from _affect_jax.errors import InputError
from _affect_jax.storage.files import atomic_output
from _affect_jax.storage.provenance import sha256
from easal_jax.base.defaults import OBJECTS_FILE, SHARES_FILE
from easal_jax.base.jobs import OVERLAY_SUFFIX, Job
from easal_jax.model.folder import StoredModel
from easal_jax.prediction.folder_lock import locked_folder
from easal_jax.prediction.held_file import HeldFile
from easal_jax.prediction.map_record import MapRecord, Run, SourceImage
from easal_jax.prediction.ownership import Ownership
from easal_jax.proposals.proposal import PASSED_OVER

# A commit rewrites the whole record. Working this many times as long between two keeps it cheap.
_WORK_PER_COMMIT = 100
# Further files wait on disk. To commit sooner would take time as the square of their number.
_MOST_WAITING_BYTES = 128 * 2**20


class Result(NamedTuple):
    """What a run made of one image.

    Attributes:
        job: The image.
        source: Its identity.
        files: The job's outputs.
        rows: Its packed rows in each table, by the table's file name.
        objects: How many it has, or None if the run does not list them.
        passed_over: The numbers of those that were too many to rate.
        gate: How far its objects opened the gate, or None if the run has no proposals.
        things: How many were found in it as a display, or None if none were looked for.
    """

    job: Job
    source: SourceImage
    files: Sequence[HeldFile]
    rows: dict[str, str]
    objects: int | None
    passed_over: Sequence[int]
    gate: float | None
    things: int | None = None


class OutputFolder:
    """The `--out` of one run. Making it refuses, before any work, whatever must not be replaced.

    Attributes:
        command: Who writes into it.
        removed: The overlays that went with the maps that this run replaced.
        finished_shards: Those of this run's job array, as of its last commit.
    """

    def __init__(
        self,
        command: str,
        out: Path,
        jobs: Sequence[Job],
        tables: Collection[str],
        other_inputs: Sequence[Path],
    ) -> None:
        self.command, self._out, self._tables = command, out, tables
        self._other_inputs = other_inputs
        self._waiting: list[Result] = []
        self._waiting_bytes = 0
        self._held: set[HeldFile] = set()
        self._to_come = len(jobs)
        self._left_out: dict[str, Any] = {}
        self._next_commit = self._last_cost = 0.0
        self.removed: list[Path] = []
        self.finished_shards: dict[str, Run] = {}
        outputs = [path for job in jobs for path in job.outputs]
        inputs = [*(job.image for job in jobs), *other_inputs]
        Ownership(MapRecord(out, command)).check(outputs, inputs)
        if out.is_dir():
            with locked_folder(out):  # Another run may be between its record and its tables.
                self._check(MapRecord(out, command), (), other_inputs)

    @contextlib.contextmanager
    def filling(
        self, model: StoredModel, model_sha256: str, options: dict[str, Any], **details: Any
    ) -> Iterator[None]:
        """Records the run that `add`s to the folder in this block, however that ends."""
        self._model = model
        self._started: Run = {
            "version": __version__,
            "options": options,
            "input_sha256": {str(path): sha256(path) for path in self._other_inputs},
            "left_out": {},
            "run_id": uuid.uuid4().hex,
            "model_sha256": model_sha256,
            **details,
            "outputs": [],
            "output_sha256": {},
            "sources": {},
            "gates": None,
        }
        try:
            yield
        except BaseException:
            if self._waiting:
                self._commit(finished=False)
            raise
        self._commit(finished=True)

    def hold(self, path: Path, content: bytes) -> HeldFile:
        """Keeps a file for a `Result`. Safe in threads."""
        file = HeldFile(path, content)
        self._held.add(file)
        if self._waiting_bytes > _MOST_WAITING_BYTES:
            file.stage()
        return file

    def close(self) -> None:
        """Discards what was held and never committed. No thread may be at work."""
        while self._held:
            self._held.pop().discard()

    def add(self, result: Result) -> None:
        """Takes an image's files, and commits those that wait if it is time to."""
        self._waiting.append(result)
        if result.passed_over:
            self._left_out.setdefault(PASSED_OVER, {})[result.job.name] = result.passed_over
        self._waiting_bytes += sum(file.bytes_in_memory for file in result.files)
        self._to_come -= 1
        if self._to_come and time.monotonic() >= self._next_commit:  # The end commits the last.
            self._commit(finished=False)

    def leave_out(self, what: str, why: object) -> None:
        """Notes it for the record."""
        self._left_out[what] = why

    def _check(self, record: MapRecord, outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
        ownership, objects = Ownership(record), self._out / OBJECTS_FILE
        is_ours = OBJECTS_FILE in self._tables and OBJECTS_FILE in record.tables
        if (
            is_ours
            and objects.is_file()
            and objects.stat().st_size
            and not ownership.is_own(objects)
        ):
            raise InputError(
                f"{objects}: was edited, and may have a corrected sentiment, which would be lost. "
                "Choose another output folder. With --proposals, give this table as --sentiments"
            )
        tables = [self._out / name for name in self._tables]
        ownership.check([*outputs, *tables, record.path], inputs)

    def _commit(self, finished: bool) -> None:
        results, self._waiting, self._waiting_bytes = self._waiting, [], 0
        files = [file for result in results for file in result.files]
        hashes = {self._name(file.path): file.sha256 for file in files}
        for file in files:
            file.stage()
        costs: list[float] = []
        # Leaving this block puts the tables in place.
        with locked_folder(self._out), contextlib.ExitStack() as tables:
            with _timed(costs):
                record = MapRecord(self._out, self.command)
            self._check(record, [file.path for file in files], ())  # The work may have taken hours.
            stale = self._stale_overlays(record, results)
            with _timed(costs):
                self._stage_tables(tables, record, results)
                record.forget({*hashes, *map(self._name, stale)})
            self._add_to_run(record, results, hashes)["finished"] = finished
            for file in files:
                file.remove_earlier()
            for overlay in stale:
                Path(os.path.realpath(overlay)).unlink(missing_ok=True)
            with _timed(costs):
                record.write()
            for file in files:
                file.publish()
                file.discard()
        self._held.difference_update(files)
        self.removed += stale
        self.finished_shards = record.finished_shards()
        # The lesser of two leaves out what is paid only once, such as imports.
        self._next_commit = time.monotonic() + _WORK_PER_COMMIT * min(sum(costs), self._last_cost)
        self._last_cost = sum(costs)

    def _stale_overlays(self, record: MapRecord, results: Sequence[Result]) -> list[Path]:
        """Those of these images, unless they show a map in the other format, which stays."""
        ownership, runs = Ownership(record), record.run_by_output()
        stale = []
        for job in (result.job for result in results):
            overlay = self._out / f"{job.name}{OVERLAY_SUFFIX}"
            if overlay in job.outputs or not overlay.is_file():
                continue
            drawn_by = runs.get(self._name(overlay))
            shown = f"{job.name}.{drawn_by['options']['format']}" if drawn_by else ""
            stays = (
                drawn_by and runs.get(shown) is drawn_by and self._out / shown not in job.outputs
            )
            if not stays and ownership.is_own(overlay):
                stale.append(overlay)
        return stale

    def _stage_tables(
        self, staged: contextlib.ExitStack, record: MapRecord, results: Sequence[Result]
    ) -> None:
        """A table that this run does not write still loses the rows of the maps it replaces."""
        for name in (OBJECTS_FILE, SHARES_FILE) if results else ():
            path = self._out / name
            is_own = path.is_file() and Ownership(record).is_own(path)
            if not is_own and name not in self._tables:
                continue
            from easal_jax.prediction.image_tables import write_rows  # Polars is slow to import.

            partial = staged.enter_context(atomic_output(path))
            rows = {result.job.name: result.rows.get(name) for result in results}
            write_rows(partial, name, rows, earlier=path if is_own else None)
            # A kill may leave the earlier table in place.
            record.tables[name] = [sha256(partial), *([sha256(path)] if is_own else [])]

    def _add_to_run(
        self, record: MapRecord, results: Sequence[Result], hashes: dict[str, str]
    ) -> Run:
        run = record.continue_run(copy.deepcopy(self._started))
        record.trained_on[run["model_sha256"]] = self._model.all_trained_on
        record.fingerprints |= self._model.all_fingerprints
        run["left_out"] = self._left_out
        run["outputs"] += hashes
        run["output_sha256"] |= hashes
        gates = {}
        for result in results:
            name = self._name(result.job.outputs[0])
            run["input_sha256"][str(result.job.image)] = result.source.sha256
            run["sources"][name] = result.source._asdict()
            if result.gate is not None:
                gates[name] = result.gate
        if gates:
            run["gates"] = (run["gates"] or {}) | gates
        return run

    def _name(self, path: Path) -> str:
        return "/".join(path.parts[len(self._out.parts) :])  # `relative_to` is slow.


@contextlib.contextmanager
def _timed(costs: list[float]) -> Iterator[None]:
    """For the steps of a commit that grow with the whole folder, and not with what is new."""
    began = time.thread_time()
    yield
    costs.append(time.thread_time() - began)
