"""Times bt_jax beside its peers, in one run, and compares their answers.

    python benchmarks/bt_speed.py [PART...] [--shrink=N] [--repeats=N]

Without parts it runs small, solver, command and leaderboard. The others are arena, which needs
arena-rank (see bt_arena_peer.py), today, estimators, and scale, which needs 5 GB of disk.
--shrink divides every size, for a rehearsal.
"""

import argparse
import dataclasses
import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import evalica
import numpy as np
import pandas as pd
import polars as pl
from bt_peer import pairs_of
from bt_timing import Timing, in_turns, time_call, time_process

import bt_jax

HERE = Path(__file__).parent
OURS = [sys.executable, "-m", "bt_jax"]


@dataclasses.dataclass(frozen=True)
class Bench:
    """A scratch folder, and the flags."""

    folder: Path
    shrink: int
    repeats: int

    def simulated(self, images: int) -> Path:
        path = self.folder / f"{images}.csv"
        if not path.exists():
            time_process(*OURS, "simulate", f"--images={images}", "--seed=1", f"--out={path}")
        return path

    def fit(self, log: Path, *flags: str) -> Timing:
        return time_process(*OURS, "fit", log, *flags, f"--out={self._fresh('ours.csv')}")

    def peer(self, script: str, log: Path) -> Timing:
        return time_process(sys.executable, HERE / script, log, self._fresh("theirs.csv"))

    def answers(self) -> pl.DataFrame:
        """Both sides' latest results, which must have the same rows."""
        names = {"image": pl.String, "word": pl.String}
        ours, theirs = (
            pl.read_csv(self.folder / name, schema_overrides=names)
            for name in ("ours.csv", "theirs.csv")
        )
        both = ours.join(theirs, on=list(names), suffix="_peer")
        assert len(both) == len(ours) == len(theirs)
        return both

    def race(self, log: Path, flag: str, script: str) -> pl.DataFrame:
        """Prints how `fit` with this flag does beside a peer, and returns their `answers`."""
        sides = [lambda: self.fit(log, flag), lambda: self.peer(script, log)]
        ours, theirs = in_turns(sides, self.repeats)
        both = self.answers()
        difference = (both["score"] - both["score_peer"]).abs().max()
        print(f"  bt_jax fit {flag}: {ours}\n  {script}: {theirs}")
        print(f"  {ours.speed_beside(theirs)}; the scores differ by at most {difference:.0e}")
        return both

    def _fresh(self, name: str) -> Path:
        (self.folder / name).unlink(missing_ok=True)
        return self.folder / name


def games(items: int, count: int) -> pl.DataFrame:
    """Random pairs of items whose skills are standard normal."""
    rng = np.random.default_rng(1)
    skill, left = rng.standard_normal(items), rng.integers(items, size=count)
    right = (left + rng.integers(1, items, size=count)) % items
    winner = np.where(rng.logistic(size=count) < skill[left] - skill[right], "left", "right")
    return pl.DataFrame({"left": left, "right": right, "winner": winner})


def small(bench: Bench) -> None:
    log = bench.simulated(60)
    print(f"60 images of 32 trials\n  bt_jax fit, first run: {bench.fit(log)}")
    print(f"  bt_jax fit, with standard errors: {bench.fit(log)}")
    bench.race(log, "--nostderr", "bt_fair_peer.py")


def solver(bench: Bench) -> None:
    script = [sys.executable, str(HERE / "bt_solver.py"), str(10_000 // bench.shrink)]
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    subprocess.run([*one_core, *script], check=True)
    subprocess.run(script, check=True)


def command(bench: Bench) -> None:
    images = 100_000 // bench.shrink
    bench.fit(bench.simulated(60))  # It compiles the programs for any number of images.
    log = bench.simulated(images)
    print(f"{images:,} images of 32 trials\n  bt_jax fit, with standard errors: {bench.fit(log)}")
    bench.race(log, "--nostderr", "bt_fair_peer.py")


def leaderboard(bench: Bench) -> None:
    items, count, log = 5000 // bench.shrink, 500_000 // bench.shrink, bench.folder / "games.csv"
    games(items, count).write_csv(log)
    print(f"{items:,} items, {count:,} games\n  first run: {bench.fit(log, '--nostderr')}")
    bench.race(log, "--nostderr", "bt_fair_peer.py")


def arena(bench: Bench) -> None:
    """Plain maximum likelihood with standard errors, since arena-rank has no prior."""
    log, sides = bench.folder / "battles.csv", {"left": "model_a", "right": "model_b"}
    for items, count in ((200, 1_000_000), (2000, 400_000)):
        items, count = items // bench.shrink, count // bench.shrink
        battles = games(items, count).rename(sides)
        battles.with_columns(pl.col("winner").replace(sides)).write_csv(log)
        first_runs = bench.fit(log, "--prior_sd=inf"), bench.peer("bt_arena_peer.py", log)
        print(f"{items:,} items, {count:,} games\n  first runs: {'; '.join(map(str, first_runs))}")
        both = bench.race(log, "--prior_sd=inf", "bt_arena_peer.py")
        gap = (both["stderr"] / both["stderr_peer"] - 1).abs()
        print(f"  the errors differ by {gap.median():.1%} at the median, {gap.max():.1%} at most")


def today(bench: Bench) -> None:
    """What users run today. evalica has no prior, so it does not solve the same problem."""
    images = 10_000 // bench.shrink
    log = bench.simulated(images)
    bench.fit(bench.simulated(60))
    ours, theirs = bench.fit(log), bench.peer("bt_peer.py", log)
    print(f"{images:,} images of 32 trials\n  bt_jax fit: {ours}")
    print(f"  pandas and evalica: {theirs}; {ours.speed_beside(theirs)}")
    at_the_cap = []
    for _, rows in pd.read_csv(bench.simulated(200), keep_default_na=False).groupby("image"):
        winners, losers = pairs_of(rows["shown"].tolist(), rows["chosen"].tolist())
        result = evalica.bradley_terry(winners, losers, [evalica.Winner.X] * len(winners))
        at_the_cap.append(result.iterations >= result.limit)
    print(f"  evalica stops at its cap of steps for {np.mean(at_the_cap):.0%} of 200 images")


def estimators(bench: Bench) -> None:
    log = bt_jax.simulate(10_000 // bench.shrink, 32, seed=1).log
    print(f"{len(log.images):,} images of 32 trials, in memory, with standard errors")
    for prior in ("independent", "learned"):
        for model in ("bt", "paper", "luce"):
            options = bt_jax.Options(model, prior)
            bt_jax.estimate(bt_jax.simulate(10).log, options)
            timing = time_call(functools.partial(bt_jax.estimate, log, options))
            print(f"  {model}, {prior}: {timing}")


def scale(bench: Bench) -> None:
    for images in (size // bench.shrink for size in (10_000, 100_000, 1_000_000)):
        print(f"{images:,} images of 32 trials: {bench.fit(bench.simulated(images))}")


if __name__ == "__main__":
    usual, others = (small, solver, command, leaderboard), (arena, today, estimators, scale)
    parts = {part.__name__: part for part in (*usual, *others)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[part.__name__ for part in usual])
    parser.add_argument("--shrink", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(f"Unless a part says otherwise, every side may use all {os.cpu_count()} cores.")
    with tempfile.TemporaryDirectory() as scratch:
        # A first run really is one, and every side that uses JAX keeps its compiled programs.
        os.environ["AFFECT_JAX_CACHE"] = scratch
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(Path(scratch, "compiled"))
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        for name in arguments.parts:
            parts[name](Bench(Path(scratch), arguments.shrink, arguments.repeats))
