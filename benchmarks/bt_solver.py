"""Times the fit of trials in memory, beside the fair peer's, on the cores that it is given.

    taskset -c 0 python benchmarks/bt_solver.py [IMAGES]

Ours is all of `estimate`: it also counts, checks that words are connected, and finds presence.
"""

import os
import sys

import bt_fair_peer
import numpy as np
from bt_timing import in_turns, time_call

import bt_jax


def main(images: int = 10_000) -> None:
    cores = len(os.sched_getaffinity(0))
    log, options = bt_jax.simulate(images, 32, seed=1).log, bt_jax.Options(stderr=False)
    shown = log.words.reshape(-1, 6).T.astype(np.int8)
    chosen = np.where(np.arange(6)[:, None] < log.chosen, shown, np.int8(-1))
    image = log.image.astype(np.int32)

    def fit_ours() -> np.ndarray:
        return bt_jax.estimate(log, options).score.reshape(images, -1)

    def fit_theirs() -> np.ndarray:
        return bt_fair_peer.solve(image, shown, chosen, threads=cores)

    difference = np.abs(fit_ours() - fit_theirs()).max()
    ours, theirs = in_turns([lambda: time_call(fit_ours), lambda: time_call(fit_theirs)], 5)
    print(f"The solver, {images:,} images of 32 trials; cores for each side: {cores}")
    for name, timing in (("bt_jax", ours), ("NumPy", theirs)):
        clock, processor = (seconds / images * 1e6 for seconds in timing[:2])
        print(f"  {name}: {clock:.1f} us an image, {processor:.1f} us of processor time")
    print(f"  {ours.speed_beside(theirs)}; the scores differ by at most {difference:.0e}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
