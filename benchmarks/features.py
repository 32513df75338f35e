"""Times every feature as a command and as a Python call, on a small and a large input.

    python benchmarks/features.py [ROW_OR_GROUP...] [--minutes=N] [--folder=out/features]

The groups are `easal_jax`, which is the default; `slow`, its features that fit models; `bt_jax`;
and `help`. A row is first one Python process, which imports, calls twice on the small input and
once on the large one; then the command on each. Every figure is one run. Rows share their compiled
programs, and nothing else: each run starts without outputs or cached features.

Results go to the folder as they come, so the same command goes on where it stopped, tries failed
rows again, and prints the table. Delete the folder to start afresh. It needs the `dev` extra and
the weights from `easal_jax download --detector=facebook/detr-resnet-50`.
"""

import json
import math
import os
import shlex
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any

import feature_rows
import feature_rows_bt
from absl import app, flags
from feature_calls import forget_results
from feature_rows import Row
from processes import Usage, measure

import bt_jax.__main__
import easal_jax.__main__
from _affect_jax.storage.files import write_json

_FOLDER = flags.DEFINE_string("folder", "out/features", "For the inputs and the results.")
_MINUTES = flags.DEFINE_float("minutes", math.inf, "Start no new row after this long.")
_REHEARSE = flags.DEFINE_bool("rehearse", False, "Only check each call, on its small input.")
_TIMEOUT = flags.DEFINE_float("timeout", 900, "The seconds after which a process has failed.")

HERE = Path(__file__).absolute().parent
HELP = "help"
ROWS = feature_rows.ROWS | feature_rows_bt.ROWS
GROUPS = {
    "easal_jax": [name for name, row in feature_rows.ROWS.items() if not row.slow],
    "slow": [name for name, row in feature_rows.ROWS.items() if row.slow],
    "bt_jax": list(feature_rows_bt.ROWS),
}
Cells = dict[str, Any]
_HEADER = "Feature", "Inputs", "Command", "Its CPU time", "Python call", "GB"


class Bench:
    """Runs rows, with their inputs and their cache below a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.cache = folder, folder / "cache"

    def time_row(self, row: Row) -> Cells:
        small, large = (self._input(row, size) for size in row.sizes)
        # The first call compiles, for the commands too.
        cells = self._calls(row, small, small, large)
        return cells | {"commands": [self._command(row, folder) for folder in (small, large)]}

    def rehearse(self, row: Row) -> Cells:
        return self._calls(row, self._input(row, row.sizes[0]))

    def time_help(self) -> Cells:
        """Every command's `--help`, and importing JAX."""
        seconds = {
            f"{package.__name__} {name}": self._python("-m", package.__name__, name, "--help")[0]
            for package in (easal_jax, bt_jax)
            for name in package.__main__.COMMANDS
        }
        return {"seconds": seconds, "jax": self._python("-c", "import jax").seconds}

    def _input(self, row: Row, size: int) -> Path:
        folder = self.folder / f"{row.write.__name__}_{size}"
        if not folder.exists():
            partial = Path(tempfile.mkdtemp(dir=self.folder))
            row.write(partial, size)
            partial.rename(folder)
        return folder

    def _calls(self, row: Row, *folders: Path) -> Cells:
        result = self.folder / "calls.json"
        usage = self._python(HERE / "feature_calls.py", result, row.imports, row.call, *folders)
        return json.loads(result.read_text()) | {"cpu_seconds": usage.cpu_seconds}

    def _command(self, row: Row, folder: Path) -> Usage:
        words = ["-m", *(word.format(here=HERE) for word in shlex.split(row.command))]
        script = ["-c", f"{row.imports}\n{row.call}"]
        forget_results(folder, self.cache)
        return self._python(*(words if row.command else script), cwd=folder)

    def _python(self, *arguments: object, cwd: Path | None = None) -> Usage:
        environment = os.environ | {
            "AFFECT_JAX_CACHE": str(self.cache),
            # The commands set these themselves; docs/jax.md tells users of the library to.
            "JAX_COMPILATION_CACHE_DIR": str(self.cache / "compiled"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        options = {"timeout": _TIMEOUT.value, "cwd": cwd, "env": environment}
        return measure(sys.executable, *arguments, **options)


def table_line(name: str, cells: Cells) -> list[str]:
    """Each figure is a pair: for the small input, and for the large."""
    row = ROWS[name]
    small, large = (Usage(*usage) for usage in cells["commands"])
    _, small_call, large_call = cells["calls"]
    return [
        name if row.command else f"{name}, as a script",
        "{:,} and {:,} {}".format(*row.sizes, row.unit),
        f"{small.seconds:.1f}, {large.seconds:.1f}",
        f"{small.cpu_seconds:.1f}, {large.cpu_seconds:.1f}",
        f"{small_call:.2f}, {large_call:.2f}",
        f"{small.gigabytes:.1f}, {large.gigabytes:.1f}",
    ]


def print_results(names: list[str], results: dict[str, Cells]) -> None:
    timed = {name: results[name] for name in names if "commands" in results.get(name, {})}
    lines = [table_line(name, cells) for name, cells in timed.items()]
    for line in (_HEADER, ["---"] * len(_HEADER), *lines):
        print(f"| {' | '.join(line)} |")
    first = [f"{name} {cells['import'] + cells['calls'][0]:.1f}" for name, cells in timed.items()]
    print(f"\nSeconds to import and make the first call, which may compile: {', '.join(first)}.")
    if seconds := results.get(HELP, {}).get("seconds"):
        slowest = max(seconds, key=seconds.get)
        print(
            f"\n`--help` takes {min(seconds.values()):.2f} to {seconds[slowest]:.2f} s "
            f"(`{slowest}`). Importing JAX takes {results[HELP]['jax']:.2f} s."
        )


def fault_of(name: str, cells: Cells | None) -> str | None:
    if cells is None:
        return "not run"
    if "commands" in cells and cells["compiled"] and ROWS[name].fixed_shapes:
        return "compiled again for the large input"
    return cells.get("error")


def attempt(bench: Bench, name: str) -> Cells:
    try:
        if name == HELP:
            return bench.time_help()
        return bench.rehearse(ROWS[name]) if _REHEARSE.value else bench.time_row(ROWS[name])
    except Exception as error:
        traceback.print_exc()
        return {"error": f"failed: {(str(error) or repr(error)).splitlines()[-1]}"}


def main(argv: list[str]) -> int:
    names = [name for word in argv[1:] or ["easal_jax"] for name in GROUPS.get(word, [word])]
    if unknown := set(names) - {HELP, *ROWS}:
        raise app.UsageError(f"no row {min(unknown)}; there are {', '.join([*GROUPS, *ROWS])}")
    folder = Path(_FOLDER.value).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / ("rehearsal.json" if _REHEARSE.value else "results.json")
    results = json.loads(file.read_text()) if file.exists() else {}
    deadline = time.monotonic() + 60 * _MINUTES.value
    for name in names:
        start = time.monotonic()
        if start < deadline and (name not in results or "error" in results[name]):
            results[name] = attempt(Bench(folder), name)
            write_json(file, results)
            print(f"{name}: {time.monotonic() - start:.0f} s", file=sys.stderr)
    if not _REHEARSE.value:
        print_results(names, results)
    faults = {name: fault for name in names if (fault := fault_of(name, results.get(name)))}
    for name, fault in faults.items():
        print(f"{name}: {fault}")
    return 1 if faults else 0


if __name__ == "__main__":
    app.run(main)
