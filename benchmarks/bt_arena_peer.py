"""One group of pairs by arena-rank, the package behind the Arena leaderboard, with its intervals.

    pip install jaxtyping && pip install --no-deps arena-rank  # It pins an older JAX.
    python benchmarks/bt_arena_peer.py LOG OUT

It solves the problem of `bt_jax fit --prior_sd=inf`, and writes scores and errors on that scale.
"""

import sys

import numpy as np
import pandas as pd
from arena_rank.models.bradley_terry import BradleyTerry
from arena_rank.utils.data_utils import PairDataset

# Its default adds 1e-5 for every battle to the curvature, which narrows a large group's intervals.
HESSIAN_REGULARIZATION = 1e-11

if __name__ == "__main__":
    battles = pd.read_csv(sys.argv[1], usecols=["model_a", "model_b", "winner"], dtype=str)
    dataset = PairDataset.from_pandas(battles)
    model = BradleyTerry(dataset.n_competitors, hessian_reg=HESSIAN_REGULARIZATION)
    found = model.compute_ratings_and_cis(dataset)
    ratings = np.asarray(found["ratings"])
    table = {
        "image": "all",
        "word": found["competitors"],
        "score": (ratings - ratings.mean()) / model.alpha,
        "stderr": np.sqrt(found["variances"]) / model.alpha,
    }
    pd.DataFrame(table).to_csv(sys.argv[2], index=False)
