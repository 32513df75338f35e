"""The fair peer: what an expert would write without bt_jax, in Polars and batched NumPy.

    python benchmarks/bt_fair_peer.py LOG OUT

It solves the problem of `bt_jax fit --nostderr`, Bradley-Terry with a normal prior, to the same
tolerance and on all cores. It checks nothing in the log, and gives no presence.
"""

import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

PRECISION = 1 / 2.0**2
TOLERANCE = 1e-6
WORDS_A_TRIAL = 6
IMAGES_A_BATCH = 100


def newton(wins: np.ndarray) -> np.ndarray:
    """[images, words] scores, from wins [images, words, words]."""
    meetings = wins + wins.swapaxes(1, 2)
    won, played = wins.sum(2), meetings.sum(2)
    scores = np.log((won + 1) / (played - won + 1))
    diagonal = np.arange(wins.shape[1])
    while True:
        strength = np.exp(scores)
        chance = strength[:, :, None] / (strength[:, :, None] + strength[:, None])
        expected = meetings * chance
        gradient = won - expected.sum(2) - PRECISION * scores
        if np.abs(gradient).max() < TOLERANCE:
            return scores
        hessian = expected * (chance - 1)
        hessian[:, diagonal, diagonal] = PRECISION - hessian.sum(2)
        scores += np.linalg.solve(hessian, gradient[..., None])[..., 0]


def count_wins(image: np.ndarray, shown: np.ndarray, chosen: np.ndarray, words: int) -> np.ndarray:
    """From one batch's trials, sorted by image. `shown` and `chosen` are [6, trials]."""
    rank = np.full(shown.shape, WORDS_A_TRIAL, np.int8)
    for place, word in enumerate(chosen):
        rank[shown == word] = place
    first, second = np.triu_indices(WORDS_A_TRIAL, 1)
    first_wins = rank[first] < rank[second]
    winner = np.where(first_wins, shown[first], shown[second])
    loser = np.where(first_wins, shown[second], shown[first])
    cell = ((image - image[0]) * words + winner) * words + loser
    images = image[-1] - image[0] + 1
    counts = np.bincount(cell[rank[first] != rank[second]], minlength=images * words * words)
    return counts.reshape(images, words, words).astype(float)


def solve(
    image: np.ndarray, shown: np.ndarray, chosen: np.ndarray, threads: int | None
) -> np.ndarray:
    """[images, words] scores, from all trials in any order."""
    order = np.argsort(image, kind="stable")
    words, images = int(shown.max()) + 1, int(image.max()) + 1
    bounds = image[order].searchsorted([*range(0, images, IMAGES_A_BATCH), images])

    def batch(span: tuple[int, int]) -> np.ndarray:
        rows = order[slice(*span)]
        return newton(count_wins(image[rows], shown[:, rows], chosen[:, rows], words))

    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(batch, itertools.pairwise(bounds))))


def read_trials(log: pl.LazyFrame) -> tuple[pl.Series, pl.Series, tuple[np.ndarray, ...]]:
    """The images, the words, and the arguments of `solve`."""
    images, words = pl.Categories.random(), pl.Categories.random()
    lists = {name: pl.col(name).str.splitn("|", WORDS_A_TRIAL) for name in ("shown", "chosen")}
    frame = log.select(
        pl.col("image").cast(pl.Categorical(images)),
        *(
            cells.struct[place].cast(pl.Categorical(words)).alias(f"{name}{place}")
            for name, cells in lists.items()
            for place in range(WORDS_A_TRIAL)
        ),
    ).collect(engine="streaming")
    codes = frame.drop("image").select(pl.all().to_physical().cast(pl.Int8).fill_null(-1))
    shown, chosen = np.split(codes.to_numpy().T, 2)
    image = frame["image"].to_physical().cast(pl.Int32).to_numpy()
    return images.to_series(), words.to_series(), (image, shown, chosen)


def fit_rankings(log: pl.LazyFrame) -> pl.DataFrame:
    images, words, (image, shown, chosen) = read_trials(log)
    scores = solve(image, shown, chosen, os.cpu_count())
    cells = image * len(words)
    counts = {
        name: sum(np.bincount((cells + row)[row >= 0], minlength=scores.size) for row in rows)
        for name, rows in (("shown", shown), ("chosen", chosen))
    }
    strength = np.exp(scores) * (counts["shown"].reshape(scores.shape) > 0)
    image, word = np.indices(scores.shape).reshape(2, -1)
    table = {
        "image": images.gather(image),
        "word": words.gather(word),
        "score": scores.ravel().round(7),
        "degree": (strength / strength.sum(1, keepdims=True)).ravel(),
    }
    return pl.DataFrame(table | counts).filter(pl.col("shown") > 0)


def fit_pairs(log: pl.LazyFrame) -> pl.DataFrame:
    """One large group, by Newton's method with conjugate gradients on a sparse Hessian."""
    from scipy import sparse
    from scipy.sparse.linalg import cg

    words, is_left = pl.Categories.random(), pl.col("winner") == "left"
    games = log.select(
        won=pl.when(is_left).then("left").otherwise("right").cast(pl.Categorical(words)),
        lost=pl.when(is_left).then("right").otherwise("left").cast(pl.Categorical(words)),
    ).collect()
    won, lost = (column.to_physical().to_numpy() for column in games)
    size = len(words.to_series())
    wins = sparse.csr_array((np.ones(len(won)), (won, lost)), (size, size))
    winner = np.repeat(np.arange(size), np.diff(wins.indptr))
    scores, links, upsets = np.zeros(size), wins.copy(), wins.copy()
    while True:
        upset = 1 / (1 + np.exp(scores[winner] - scores[wins.indices]))
        upsets.data = wins.data * upset
        gradient = upsets.sum(1) - upsets.sum(0) - PRECISION * scores
        if np.abs(gradient).max() < TOLERANCE:
            return pl.DataFrame({"image": "all", "word": words.to_series(), "score": scores})
        links.data = upsets.data * (1 - upset)
        diagonal = links.sum(0) + links.sum(1) + PRECISION
        hessian = sparse.diags_array(diagonal) - links - links.T
        scores += cg(hessian, gradient, rtol=1e-3, M=sparse.diags_array(1 / diagonal))[0]


if __name__ == "__main__":
    source = pl.scan_csv(sys.argv[1], infer_schema=False)
    fit = fit_pairs if "winner" in source.collect_schema() else fit_rankings
    fit(source).write_csv(sys.argv[2])
