"""Times `evaluate`, `attention` and `regions` as whole commands, and ten times the maps.

    python benchmarks/analysis_commands.py OSIE_FOLDER EMOD_FOLDER

The larger run is a study made of ten copies of OSIE. Compiled programs are cached by a first run.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl
import processes
from metrics import METRICS, write_maps

from easal_jax.datasets import Dataset, load_dataset


def measure(label: str, *arguments: str) -> None:
    seconds, gigabytes, _ = processes.measure(sys.executable, "-m", "easal_jax", *arguments)
    print(f"{label}: {seconds:.1f} s, {gigabytes * 1000:.0f} MB")


def write_copies(dataset: Dataset, maps: Path, study: Path, copies: int) -> None:
    tables = []
    for folder in ("images", "maps"):
        (study / folder).mkdir(parents=True)
    for copy in range(copies):
        for record in dataset:
            name, fixations = f"{record.name}_{copy}", record.fixations
            (study / f"images/{name}.jpg").symlink_to(record.image.absolute())
            (study / f"maps/{name}.npy").symlink_to(maps / f"{record.name}.npy")
            columns = {"observer": fixations.observer, "x": fixations.column, "y": fixations.row}
            tables.append(pl.DataFrame(columns).with_columns(image=pl.lit(name)))
    pl.concat(tables).write_csv(study / "fixations.csv")


def main(osie: str, emod: str) -> None:
    dataset = load_dataset("osie", osie)
    seven = f"--metrics={','.join(METRICS)}", "--nobaselines"
    with tempfile.TemporaryDirectory() as scratch:
        maps = Path(scratch)
        write_maps(dataset, maps)
        measure("attention", "attention", "--dataset=emod", f"--source={emod}", f"--out={maps}/a")
        measure("regions", "regions", "--dataset=emod", f"--source={emod}", f"--out={maps}/r")
        for label in ("evaluate, first run", "evaluate"):
            measure(label, "evaluate", "--dataset=osie", f"--source={osie}", f"--maps={maps}")
        for copies in (1, 10):
            write_copies(dataset, maps, study := maps / str(copies), copies)
            flags = "--dataset=folder", f"--source={study}", "--sigma=24", f"--maps={study}/maps"
            measure(f"seven metrics, {copies * len(dataset)} maps", "evaluate", *flags, *seven)


if __name__ == "__main__":
    main(*sys.argv[1:])
