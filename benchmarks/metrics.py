"""The seven metrics other than EMD beside pysaliency's, on the same maps of OSIE, in one run.

    python benchmarks/metrics.py OSIE_FOLDER [IMAGES]

Both sides read each map from a file. The first comparison is the whole job, fixation maps and
centre prior included. The second spares pysaliency the time that it takes to make those two, and
still charges it to us. We are timed with compilation, from an empty cache, and then without.
"""

import os
import sys
import tempfile
import time
import types
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage

from easal_jax.analysis import evaluate
from easal_jax.analysis.blur import fixation_map
from easal_jax.datasets import Dataset, Record, load_dataset

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.easal_jax.analysis.oracle import patched_pysaliency

METRICS = ("nss", "kl", "ig", "auc_judd", "sauc", "cc", "sim")


def write_maps(dataset: Dataset, folder: Path) -> None:
    """Stand-ins for a model's densities: two observers' fixations, widely blurred, with noise."""
    generator = np.random.default_rng(0)
    for record in dataset:
        points = record.fixations.points[record.fixations.observer < 2]
        noise = generator.random(record.shape, np.float32) * 1e-7
        np.save(folder / record.name, fixation_map(points, record.shape, 40.0) + noise)


class Peer:
    """pysaliency's metric functions, without the hashing and caching of its model classes."""

    def __init__(
        self,
        pysaliency: types.ModuleType,
        dataset: Dataset,
        bandwidth: float,
        fallback_share: float,
    ) -> None:
        self.pysaliency = pysaliency
        self.dataset, self.bandwidth, self.share = dataset, bandwidth, fallback_share
        self.points = np.concatenate([record.fixations.points for record in dataset])
        self.image = np.repeat(np.arange(len(dataset)), [len(one.fixations) for one in dataset])

    def ground_truth(self, index: int, record: Record) -> tuple[np.ndarray, np.ndarray]:
        """What `FixationMap` and `CrossvalidatedBaselineModel` compute."""

        def blurred(points: np.ndarray, sigma: object) -> np.ndarray:
            counts = np.zeros(record.shape)
            self.pysaliency.numba_utils.fill_fixation_map(counts, points)
            return ndimage.gaussian_filter(counts, sigma)

        prior = blurred(self.points[self.image != index], np.multiply(record.shape, self.bandwidth))
        prior = (1 - self.share) * prior / prior.sum() + self.share / prior.size
        return blurred(record.fixations.points, self.dataset.sigma), prior

    def score(
        self, index: int, record: Record, folder: Path, target: np.ndarray, prior: np.ndarray
    ) -> list[float]:
        metrics, roc = self.pysaliency.metrics, self.pysaliency.roc.general_roc
        saliency = np.load(folder / f"{record.name}.npy").astype(float)
        at = record.fixations.row, record.fixations.column
        density = metrics.convert_saliency_map_to_density(saliency)
        return [
            metrics.NSS(saliency, at[1], at[0]).mean(),
            metrics.MIT_KLDiv(saliency, target),
            np.log2(density[at] / prior[at]).mean(),
            roc(saliency[at], saliency.ravel())[0],
            roc(saliency[at], saliency[tuple(self.points[self.image != index].T)])[0],
            metrics.CC(saliency, target),
            metrics.SIM(saliency, target),
        ]


def timed(function: Callable, *arguments: object, **options: object) -> tuple[float, object]:
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def main(source: str, images: str = "700") -> None:
    dataset = load_dataset("osie", source)
    dataset = dataset.subset(dataset.records[: int(images)])
    with tempfile.TemporaryDirectory() as scratch, patched_pysaliency() as pysaliency:
        os.environ["AFFECT_JAX_CACHE"], folder = scratch, Path(scratch)
        write_maps(dataset, folder)
        options = {"models": {"maps": folder}, "metrics": METRICS, "baselines": False}
        cold, _ = timed(evaluate, dataset, **options)
        warm, ours = timed(evaluate, dataset, **options)

        np.seterr(divide="ignore")  # pysaliency takes the log of the fixation map's zeros.
        peer = Peer(pysaliency, dataset, **ours.smoothing["centre prior"])
        first = dataset.records[0]
        peer.score(0, first, folder, *peer.ground_truth(0, first))  # Numba compiles, untimed.
        preparing, scoring, theirs = 0.0, 0.0, []
        for index, record in enumerate(dataset):
            seconds, truth = timed(peer.ground_truth, index, record)
            preparing += seconds
            seconds, scores = timed(peer.score, index, record, folder, *truth)
            scoring += seconds
            theirs.append(scores)

    print(f"easal_jax, {len(dataset)} maps: {cold:.1f} s with compilation, {warm:.1f} s without")
    for job, seconds in {"whole job": preparing + scoring, "scoring alone": scoring}.items():
        print(
            f"pysaliency, {job}: {seconds:.1f} s, {seconds / cold:.1f}x and {seconds / warm:.1f}x"
        )
    gaps = np.abs(ours.scores.select(METRICS).to_numpy() - theirs).max(axis=0)
    print("Largest difference on any image:", *map("{} {:.0e}".format, METRICS, gaps))


if __name__ == "__main__":
    main(*sys.argv[1:])
