"""Times bt_jax beside its peers, in one run.

    python benchmarks/bt_speed.py [solver] [command] [small] [leaderboard] [estimators] [scale]

Without arguments it runs all but `scale`, which needs 5 GB of disk.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import evalica
import numpy as np
import pandas as pd
import polars as pl
from bt_peer import pairs_of
from processes import measure

import bt_jax

OURS = [sys.executable, "-m", "bt_jax"]
PEER = [sys.executable, str(Path(__file__).with_name("bt_peer.py"))]


def seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """The median time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def run(*command: object, repeats: int = 1) -> tuple[float, float]:
    """A whole process's median seconds, and its peak memory in GB."""
    runs = [measure(*command) for _ in range(repeats)]
    return statistics.median(each.seconds for each in runs), runs[-1].gigabytes


def simulated(folder: Path, images: int) -> Path:
    path = folder / f"{images}.csv"
    if not path.exists():
        run(*OURS, "simulate", f"--images={images}", "--seed=1", f"--out={path}")
    return path


def solver(folder: Path) -> None:
    """From trials in memory to scores. evalica's pairs are cut, and numbered, before its clock."""
    log = bt_jax.simulate(10_000, 32, seed=1).log
    number = {word: i for i, word in enumerate(log.vocabulary)}
    groups = []
    for _, rows in log.to_frame().fill_null("").group_by("image"):
        pairs = pairs_of(rows["shown"].to_list(), rows["chosen"].to_list())
        winners, losers = ([number[word] for word in words] for words in pairs)
        groups.append((winners, losers, [evalica.Winner.X] * len(winners)))
    index, options = pd.Index(range(len(number))), bt_jax.Options(stderr=False)
    bt_jax.estimate(log, options)
    ours = seconds(lambda: bt_jax.estimate(log, options), 9)
    print(f"solver, 10,000 images of 32 trials: bt_jax {ours * 100:.1f} us an image")
    for name, keywords in (("evalica", {}), ("evalica with a ready index", {"index": index})):
        theirs = seconds(lambda k=keywords: [evalica.bradley_terry(*g, **k) for g in groups], 1)
        print(f"  {name}: {theirs * 100:.0f} us, {theirs / ours:.1f}x")


def compare(name: str, log: Path, peers: list[str], repeats: int, peer_repeats: int) -> None:
    out = log.with_name("out.csv")
    first, _ = run(*OURS, "fit", log, f"--out={out}")
    ours, memory = run(*OURS, "fit", log, f"--out={out}", repeats=repeats)
    bare, _ = run(*OURS, "fit", log, f"--out={out}", "--nostderr", repeats=repeats)
    print(
        f"{name}: bt_jax {ours:.2f} s, {memory:.2f} GB; "
        f"first run {first:.2f} s; --nostderr {bare:.2f} s"
    )
    for peer in peers:
        theirs, memory = run(*PEER, peer, log, out, repeats=peer_repeats)
        print(f"  pandas and {peer}: {theirs:.2f} s, {memory:.2f} GB, {theirs / ours:.2f}x")


def command(folder: Path) -> None:
    compare("100,000 images of 32 trials", simulated(folder, 100_000), ["evalica"], 3, 1)


def small(folder: Path) -> None:
    print(f"--help: {run(*OURS, 'fit', '--help', repeats=5)[0]:.2f} s")
    compare("60 images", simulated(folder, 60), ["choix", "evalica"], 5, 5)


def leaderboard(folder: Path) -> None:
    rng, items, games = np.random.default_rng(1), 5000, 500_000
    skill, left = rng.standard_normal(items), rng.integers(items, size=games)
    right = (left + rng.integers(1, items, size=games)) % items
    winner = np.where(rng.logistic(size=games) < skill[left] - skill[right], "left", "right")
    pl.DataFrame({"left": left, "right": right, "winner": winner}).write_csv(folder / "games.csv")
    compare("5,000 items, 500,000 games", folder / "games.csv", ["evalica"], 3, 3)


def estimators(folder: Path) -> None:
    log = bt_jax.simulate(10_000, 32, seed=1).log
    print("10,000 images of 32 trials, in memory, with standard errors:")
    for prior in ("independent", "learned"):
        for model in ("bt", "paper", "luce"):
            options = bt_jax.Options(model, prior)
            bt_jax.estimate(bt_jax.simulate(10).log, options)
            print(
                f"  {model}, {prior}: {seconds(lambda o=options: bt_jax.estimate(log, o), 1):.2f} s"
            )


def scale(folder: Path) -> None:
    for images in (10_000, 100_000, 1_000_000):
        time_taken, memory = run(*OURS, "fit", simulated(folder, images), f"--out={folder}/out.csv")
        print(f"{images:,} images of 32 trials: {time_taken:.1f} s, {memory:.2f} GB")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (small, solver, command, leaderboard, estimators, scale)
    }
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["AFFECT_JAX_CACHE"] = scratch  # So that a first run really is one.
        for part in sys.argv[1:] or list(parts)[:-1]:
            parts[part](Path(scratch))
