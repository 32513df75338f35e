"""Measures the estimators against the truth.

    python benchmarks/bt_accuracy.py [efficiency] [errors] [clickers] [points] [real]

`real` needs the public logs in `$AFFECT_JAX_DATA/rankings`.
"""

import os
import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import bt_jax
from bt_jax.logs.record import TIE

SEED = 1
WORLDS = [(1000, 0.7, 1), (1000, 0.8, 1), (1000, 0.9, 1), (60, 0.7, 5)]
ESTIMATORS = [
    (model, prior) for prior in ("independent", "learned") for model in ("paper", "bt", "luce")
]


def spearmans(scores: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The mean over images of the rank correlation within each, and that over all rows."""
    both = scores.round(6), truth.round(6)
    within = stats.pearsonr(*(stats.rankdata(each, axis=1) for each in both), axis=1)
    return within.statistic.mean(), stats.spearmanr(*both, axis=None).statistic


def efficiency() -> None:
    arms = [
        ("paper", "independent", 32, "paper"),
        ("bt", "independent", 32, "paper"),
        ("bt", "independent", 16, "paper"),
        ("luce", "independent", 16, "paper"),
        *(("luce", "learned", trials, "paper") for trials in (16, 18)),
        *(("luce", "learned", trials, "adaptive") for trials in (12, 16)),
    ]
    print(
        "Spearman with the truth within an image (and over all rows), "
        "for (images, within_petal, studies):",
        *WORLDS,
    )
    for model, prior, trials, selection in arms:
        row = []
        for images, within_petal, studies in WORLDS:
            results = []
            for seed in range(SEED, SEED + studies):
                study = bt_jax.simulate(
                    images, trials, seed=seed, selection=selection, within_petal=within_petal
                )
                fitted = bt_jax.estimate(study.log, bt_jax.Options(model, prior, stderr=False))
                results.append(spearmans(fitted.score.reshape(images, -1), study.truth))
            row.append("{:.3f} ({:.3f})".format(*np.mean(results, axis=0)))
        print(f"  {model}, {prior}, {trials} trials, {selection} selection:", *row)


def errors() -> None:
    """Repeats the study of each of 40 images 50 times."""
    truth = np.repeat(bt_jax.simulate(40, 1, seed=SEED).truth, 50, axis=0)
    logs = {
        n: bt_jax.simulate(len(truth), n, seed=SEED + 1, truth=truth).log for n in (1, 5, 32, 200)
    }
    print("Mean stderr over true spread (root mean square ratio; coverage), and the least stderr:")
    for model, prior in ESTIMATORS:
        row = []
        for trials in (32, 200):
            fitted = bt_jax.estimate(logs[trials], bt_jax.Options(model, prior))
            score, stderr = (each.reshape(40, 50, -1) for each in (fitted.score, fitted.stderr))
            spread = score.std(1, ddof=1)
            squares = np.sqrt((stderr**2).mean() / (spread**2).mean())
            covered = (abs(score - score.mean(1, keepdims=True)) < 1.96 * stderr).mean()
            row.append(
                f"{trials}: {stderr.mean() / spread.mean():.2f} ({squares:.2f}; {covered:.0%})"
            )
        for trials in (1, 5):
            least = bt_jax.fit(logs[trials], model=model, prior=prior)["stderr"].min()
            row.append(f"{trials}: at least {least:.2f}")
        print(f"  {model}, {prior}:", ", ".join(row))


def clickers() -> None:
    for trials in (20, 50):
        crowd = bt_jax.Crowd(random_share=0.1, trials_a_player=trials)
        study = bt_jax.simulate(1000, 32, seed=SEED, crowd=crowd)
        table = bt_jax.player_agreement(study.log)
        is_random = table["player"].is_in(study.random_players)
        found, wronged = (table["suspect"].filter(mask).mean() for mask in (is_random, ~is_random))
        print(
            f"{trials} trials a player: {found:.0%} of random clickers marked, "
            f"{wronged:.1%} of the others"
        )


def points() -> None:
    rng, crowd, shown, games = np.random.default_rng(SEED), bt_jax.Crowd(), "abcdef", 20_000
    for name, level in (("a usual image", 0.2), ("an image that no word fits", -2)):
        felt = level + rng.standard_normal((games, 6))
        answers = []
        for _ in range(2):
            orders, lengths = crowd.answer(
                felt, rng.normal(crowd.threshold, crowd.threshold_sd, games), rng
            )
            answers.append(
                [[shown[i] for i in o[:n]] for o, n in zip(orders, lengths, strict=True)]
            )
        styles = {"honest": answers[0], "always none": [[]] * games, "always all": [shown] * games}
        means = {
            style: round(
                float(np.mean(list(map(bt_jax.points, [shown] * games, mine, answers[1])))), 1
            )
            for style, mine in styles.items()
        }
        print(f"Points against an honest opponent on {name}: {means}")


def held_out_accuracy(log: bt_jax.Log, options: bt_jax.Options, folds: int = 5) -> float:
    """The share of held-out trials' pairs that the scores order rightly. Ties are left out."""
    fold, outcomes = np.random.default_rng(SEED).permutation(len(log)) % folds, []
    for held in range(folds):
        table = bt_jax.estimate(log.take(fold != held), options).table()
        score = {
            (image, word): s for image, word, s in table.select("image", "word", "score").rows()
        }
        for trial in np.flatnonzero((fold == held) & (log.form != TIE)):
            words = log.vocabulary.gather(log.words[slice(*log.first_word[trial : trial + 2])])
            scores = np.array([score.get((log.images[int(log.image[trial])], w), 0) for w in words])
            for rank in range(log.chosen[trial]):
                outcomes.extend((1 + np.sign(scores[rank] - scores[rank + 1 :])) / 2)
    return float(np.mean(outcomes))


def real() -> None:
    folder = Path(os.environ["AFFECT_JAX_DATA"], "rankings")
    headlines, cities = (
        bt_jax.read_log(folder / f"{name}.csv") for name in ("headlines", "cities")
    )
    models = bt_jax.read_log(folder / "llmfao.csv", columns={"image": "prompt"})
    gold = pl.read_csv(folder / "headlines_gold.csv")
    order = (folder / "cities_true_order.txt").read_text().splitlines()
    print(
        "Spearman: headlines, all rows and within one; cities. Held-out pairs: those, and LLMFAO."
    )
    for model, prior in ESTIMATORS:
        options = bt_jax.Options(model, prior, stderr=False)
        both = bt_jax.estimate(headlines, options).table().join(gold, on=["image", "word"])
        spearman = pl.corr("score", "gold", method="spearman")
        ranked = bt_jax.estimate(cities, options).table()
        row = [
            both.select(spearman).item(),
            both.group_by("image").agg(r=spearman)["r"].fill_nan(None).mean(),
            stats.spearmanr(ranked["rank"], [order.index(city) for city in ranked["word"]])[0],
            *(held_out_accuracy(log, options) for log in (headlines, cities, models)),
        ]
        print(f"  {model}, {prior}:", *(f"{value:.3f}" for value in row))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (efficiency, errors, clickers, points, real)}
    for part in sys.argv[1:] or parts:
        parts[part]()
