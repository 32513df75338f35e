"""The `run.json` of a folder of maps, which several runs and models may have filled.

The last run's fields stand at the top, and `earlier_runs` holds those whose outputs still stand.
Each output belongs to exactly one run.
"""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from _affect_jax.errors import InputError
from _affect_jax.storage.formats import Description, Migrations, upgraded
from _affect_jax.storage.provenance import find_record, record_inside, write_record
from easal_jax.base.defaults import OBJECTS_FILE

PREDICT = "easal_jax predict"
# What a run holds for each of its outputs.
_BY_OUTPUT = ("output_sha256", "sources", "gates")
# What the whole folder has once.
_SHARED = ("format_version", "command", "earlier_runs", "trained_on", "fingerprints", "tables")

Run = dict[str, Any]


class SourceImage(NamedTuple):
    """The image that a map was made from. Version 1 kept no fingerprint."""

    image: str
    sha256: str
    fingerprint: str | None


class MapRecord:
    """A folder's record, or an empty one if `command` has written none there.

    Attributes:
        runs: The oldest first. An output of version 1 has None for its hash.
        trained_on: By each model's hash, the images that it was trained on.
        fingerprints: Those of these images, by their SHA-256.
        tables: The hashes that each table of the folder may have; none for one of version 1.
    """

    def __init__(self, folder: Path, command: str = PREDICT) -> None:
        self.path, self.command = record_inside(folder), command
        stored = _read(self.path, command)
        last = {name: value for name, value in stored.items() if name not in _SHARED}
        self.runs: list[Run] = [*stored["earlier_runs"], last] if stored else []
        self.trained_on: dict[str, dict[str, dict[str, str]]] = stored.get("trained_on", {})
        self.fingerprints: dict[str, str] = stored.get("fingerprints", {})
        self.tables: dict[str, list[str]] = stored.get("tables", {})

    def run_by_output(self) -> dict[str, Run]:
        """The run that wrote each file, by its path below the folder."""
        return {name: run for run in self.runs for name in run["outputs"]}

    def forget(self, outputs: Collection[str]) -> None:
        """Takes these files from the runs that wrote them."""
        for run in self.runs:
            run["outputs"] = [name for name in run["outputs"] if name not in outputs]
            for field in filter(run.get, _BY_OUTPUT):
                run[field] = {name: one for name, one in run[field].items() if name not in outputs}

    def continue_run(self, started: Run) -> Run:
        """Makes the run with this `run_id` the last one, adding it if it is new, and returns it."""
        same = (run for run in self.runs if run.get("run_id") == started["run_id"])
        run = next(same, started)
        others = (one for one in self.runs if one is not run)
        # A shard may have no image that can be read, and is finished all the same.
        self.runs = [*(one for one in others if one["outputs"] or _are_siblings(one, run)), run]
        return run

    def finished_shards(self) -> dict[str, Run]:
        """By their I/N, those of the job array that the last run belongs to, if there is one."""
        last = self.runs[-1]
        array = [run for run in self.runs if run is last or _are_siblings(run, last)]
        latest = {run["options"].get("shard"): run for run in array}
        return {shard: run for shard, run in latest.items() if shard and run.get("finished")}

    def write(self) -> None:
        """Replaces the file in one step."""
        *earlier, last = self.runs
        trained_on = {
            run["model_sha256"]: self.trained_on[run["model_sha256"]] for run in self.runs
        }
        details = dict(last)
        write_record(
            self.path,
            command=self.command,
            input_hashes=details.pop("input_sha256"),
            **details,
            earlier_runs=earlier,
            tables=self.tables,
            trained_on=trained_on,
            fingerprints=self.fingerprints,
        )


def records_covering(folder: Path) -> list[MapRecord]:
    """The record of each `--out` that filled `folder`, from above or below it; the oldest first."""
    folder, found = folder.resolve(), []
    below = (path.parent for path in folder.rglob(record_inside(folder).name))
    for out in (*folder.parents, *below):
        record = MapRecord(out)
        if any((out / name).is_relative_to(folder) for name in record.run_by_output()):
            found.append(record)
    return sorted(found, key=lambda record: record.path.stat().st_mtime)


def _are_siblings(one: Run, other: Run) -> bool:
    """Whether they are two shards of one job. Each node may pick its own precision."""
    shards = {run["options"].get("shard") for run in (one, other)} - {None}
    if len(shards) < 2 or one["model_sha256"] != other["model_sha256"]:
        return False
    names = one["options"].keys() - {"shard", "precision"}
    return all(str(one["options"][name]) == str(other["options"].get(name)) for name in names)


def _read(path: Path, command: str) -> Description:
    stored = find_record(path)
    if stored.get("command") != command:
        return {}
    try:
        stored = upgraded(stored, _MIGRATIONS, path)
        for run in (*stored["earlier_runs"], stored):
            _check_run(run, stored["trained_on"])
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: is damaged ({error}); make the maps again elsewhere") from error
    return stored


def _check_run(run: Run, trained_on: Mapping[str, Any]) -> None:
    needed = {"options", "input_sha256", "left_out", "outputs", "output_sha256", "sources"}
    if missing := needed - run.keys():
        raise LookupError(f"it has no {min(missing)}")
    if run["model_sha256"] not in trained_on:
        raise LookupError("it lacks a model's training images")


def _to_version_2(stored: Description) -> Description:
    runs = [*stored["earlier_runs"], stored]
    had_proposals = any(run["options"].get("proposals") for run in runs)
    tables: dict[str, list[str]] = {OBJECTS_FILE: []} if had_proposals else {}
    *earlier, last = map(_run_to_version_2, runs)
    return last | {"earlier_runs": earlier, "tables": tables, "fingerprints": {}}


def _run_to_version_2(run: Run) -> Run:
    """Version 1 lists inputs and outputs apart. A map has the name of its image."""
    images_by_stem: dict[str, list[str]] = {}
    tables = {str(Path(run["options"].get(name) or "")) for name in ("proposals", "sentiments")}
    for image in run["input_sha256"]:
        if image not in tables:
            images_by_stem.setdefault(Path(image).stem, []).append(image)
    sources = {}
    for name in run["outputs"]:
        ending = Path(name).with_suffix("").parts
        fitting = [
            image
            for image in images_by_stem.get(Path(name).stem, ())
            if Path(image).with_suffix("").parts[-len(ending) :] == ending
        ]
        if fitting:  # Of `in/a.jpg` and `in/sub/a.jpg`, the map `a.png` is of the first.
            image = min(fitting, key=lambda one: len(Path(one).parts))
            sources[name] = SourceImage(image, run["input_sha256"][image], None)._asdict()
    kept = {name: value for name, value in run.items() if name not in ("format_version", "command")}
    return kept | {"output_sha256": dict.fromkeys(run["outputs"]), "sources": sources}


_MIGRATIONS: Migrations = [_to_version_2]
