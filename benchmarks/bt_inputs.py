"""Writes the logs that bt_paths.py times. Each function takes a folder and a size."""

import functools
from pathlib import Path

import numpy as np
import polars as pl

import bt_jax

RNG = np.random.default_rng(1)
ITEMS = 200  # In the published layouts that hold one group.
VOTED_WORDS = [f"word{number}" for number in range(8)]


@functools.cache
def _study(images: int) -> pl.DataFrame:
    """32 trials an image. The images are image0, image1 and so on."""
    frame = bt_jax.simulate(images, 32).log.to_frame()
    return frame.with_columns(pl.col("image").str.replace(r"0*(\d)", "$1"))


def _written(folder: Path, frame: pl.DataFrame) -> Path:
    frame.write_csv(folder / "log.csv")
    return folder / "log.csv"


def game(folder: Path, images: int) -> Path:
    return _written(folder, _study(images))


def repeats(folder: Path, images: int) -> Path:
    """Four players give each image's trials."""
    frame = _study(images)
    return _written(folder, frame.with_columns(player=RNG.integers(4, size=len(frame))))


def conditions(folder: Path, images: int) -> Path:
    """Each player is in one of two conditions."""
    is_first = pl.col("player").rank("dense") % 2 == 0
    condition = pl.when(is_first).then(pl.lit("a")).otherwise(pl.lit("b"))
    return _written(folder, _study(images).with_columns(condition=condition))


def features(folder: Path, images: int) -> Path:
    """table.parquet has 768 features of each image. 1% have trials, or at least 100."""
    table = pl.DataFrame(RNG.standard_normal((images, 768), np.float32))
    names = pl.Series([f"image{number}" for number in range(images)])
    table.with_columns(image=names).write_parquet(folder / "table.parquet")
    return game(folder, max(images // 100, 100))


def long_trials(folder: Path, words: int) -> Path:
    """Twenty full rankings."""
    orders = ["|".join(RNG.permutation(words).astype(str)) for _ in range(20)]
    return _written(folder, pl.DataFrame({"shown": orders, "chosen": orders}))


def many_words(folder: Path, words: int) -> Path:
    """One group, in which each word is in six trials of six."""
    trials = np.concatenate([RNG.permutation(words)[: words // 6 * 6] for _ in range(6)])
    rows = [("|".join(sorted(t)), "|".join(t[:2])) for t in trials.astype(str).reshape(-1, 6)]
    return _written(folder, pl.DataFrame(rows, schema=["shown", "chosen"], orient="row"))


def _rankings(rows: int, length: int) -> np.ndarray:
    """[length, rows] different items, from 1, each column from best to worst."""
    steps = RNG.integers(1, ITEMS // length, (length, rows))
    items = (RNG.integers(ITEMS, size=rows) + steps.cumsum(0)) % ITEMS
    perceived = RNG.standard_normal(ITEMS)[items] + RNG.gumbel(size=items.shape)
    return np.take_along_axis(items, np.argsort(-perceived, axis=0), axis=0) + 1


def winner_loser(folder: Path, rows: int) -> Path:
    winner, loser = _rankings(rows, 2)
    return _written(folder, pl.DataFrame({"winner": winner, "loser": loser}))


def arena(folder: Path, rows: int) -> Path:
    """With ties, and with judges who give about ten battles each."""
    first, second = _rankings(rows, 2)
    battles = {
        "model_a": first,
        "model_b": second,
        "winner": RNG.choice(["model_a", "model_b", "tie"], rows, p=[0.7, 0.1, 0.2]),
        "judge": RNG.integers(rows // 10, size=rows),
    }
    return _written(folder, pl.DataFrame(battles))


def pair_counts(folder: Path, rows: int) -> Path:
    left, right = _rankings(rows, 2)
    wins = {"left_wins": RNG.poisson(5, rows), "right_wins": RNG.poisson(2, rows)}
    return _written(folder, pl.DataFrame({"left": left, "right": right, **wins}))


def best_worst(folder: Path, rows: int) -> Path:
    ranked = _rankings(rows, 4)
    items = {f"Item{number}": each for number, each in enumerate(np.sort(ranked, axis=0), 1)}
    return _written(folder, pl.DataFrame({**items, "BestItem": ranked[0], "WorstItem": ranked[-1]}))


def preflib(folder: Path, rows: int) -> Path:
    names = [f"# ALTERNATIVE NAME {number}: item {number}" for number in range(1, ITEMS + 1)]
    orders = [f"1: {','.join(order)}" for order in _rankings(rows, 5).T.astype(str)]
    (folder / "log.soi").write_text("\n".join([*names, *orders, ""]))
    return folder / "log.soi"


def votes(folder: Path, rows: int) -> Path:
    """A row an image, with about 16 votes."""
    counts = pl.DataFrame(RNG.poisson(2, (rows, len(VOTED_WORDS))), schema=VOTED_WORDS)
    return _written(folder, counts.with_row_index("image"))


def tick_boxes(folder: Path, rows: int) -> Path:
    """Twenty players tick each image."""
    ticks = pl.DataFrame(RNG.binomial(1, 0.3, (rows, len(VOTED_WORDS))), schema=VOTED_WORDS)
    image, player = np.divmod(np.arange(rows), 20)
    return _written(folder, ticks.with_columns(image=image, player=player))


PUBLISHED_LAYOUTS = (winner_loser, arena, pair_counts, best_worst, preflib, votes, tick_boxes)
