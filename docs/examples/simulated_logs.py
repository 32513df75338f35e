"""Writes two logs that the guides to bt_jax work through. Everyone in them is simulated.

    python docs/examples/simulated_logs.py

moods.csv: calm and anxious players label the same images. The anxious ones feel more fear.
essays.csv: experts and novices say which of two essays is better. The novices overrate one essay.
"""

import numpy as np
import polars as pl

import bt_jax
from bt_jax.rules.plutchik import WORDS

IMAGES = 60
TRIALS_AN_IMAGE = 32
MORE_FEAR = {"calm": 0.0, "anxious": 1.0}
ESSAYS = 12
JUDGES_A_GROUP = 15
PAIRS_A_JUDGE = 20
OVERRATED_ESSAY = 4
OVERRATING = {"expert": 0.0, "novice": 2.0}


def moods() -> pl.DataFrame:
    """A log of the game, in which each player is in one condition."""
    feelings = bt_jax.simulate(IMAGES, trials=1).truth
    is_fear = np.array(WORDS) == "fear"
    logs = []
    for seed, (condition, more_fear) in enumerate(MORE_FEAR.items(), 1):
        truth = feelings + more_fear * is_fear
        log = bt_jax.simulate(IMAGES, TRIALS_AN_IMAGE, seed=seed, truth=truth).log.to_frame()
        player = f"{condition}_" + pl.col("player")
        logs.append(log.with_columns(player=player, condition=pl.lit(condition)))
    return pl.concat(logs)


def essays() -> pl.DataFrame:
    """Verdicts on random pairs, in which the better essay usually wins."""
    rng = np.random.default_rng(0)
    quality = rng.standard_normal(ESSAYS)
    verdicts = []
    for expertise, overrating in OVERRATING.items():
        apparent_quality = quality.copy()
        apparent_quality[OVERRATED_ESSAY] += overrating
        for judge, _ in np.ndindex(JUDGES_A_GROUP, PAIRS_A_JUDGE):
            pair = rng.choice(ESSAYS, 2, replace=False)
            impressions = apparent_quality[pair] + rng.gumbel(size=2)
            winner, loser = (f"essay{essay:02}" for essay in pair[np.argsort(-impressions)])
            verdicts.append((f"{expertise}{judge:02}", expertise, winner, loser))
    return pl.DataFrame(verdicts, ["judge", "expertise", "winner", "loser"], orient="row")


if __name__ == "__main__":
    moods().write_csv("moods.csv")
    essays().write_csv("essays.csv")
