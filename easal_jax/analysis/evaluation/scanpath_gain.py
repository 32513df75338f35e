"""How much better a model predicts each fixation when it knows the observer's earlier ones."""

from collections.abc import Mapping

import numpy as np

from _affect_jax.storage.files import StrPath
from easal_jax.analysis.evaluation.contestants import Contestant
from easal_jax.analysis.evaluation.result import GAINS
from easal_jax.datasets.record import Dataset, Record
from easal_jax.datasets.scanpaths import scanpaths_of
from easal_jax.model.scanpaths.folder import StoredScanpaths, load_scanpath_model
from easal_jax.model.training_images import find_training_images
from easal_jax.prediction.scanpaths.viewer import Viewer


def image_gains(record: Record, density: np.ndarray, network: StoredScanpaths) -> dict[str, float]:
    """The mean of each of `GAINS` that the record has fixations for, in bits a fixation.

    First fixations are apart: they follow no other, and depend on how the study began its trials.
    """
    scanpaths = scanpaths_of(record)
    gains = Viewer(density, scanpath_model=network).gains(one.pixels for one in scanpaths)
    later = [gain for own in gains for gain in own[1:]]
    first = [own[0] for own, one in zip(gains, scanpaths, strict=True) if one.has_first]
    parts = zip(GAINS, (later, first), strict=True)
    return {name: float(np.mean(part)) for name, part in parts if part}


class GainScorer:
    """Measures the gain on the images that the scanpath network was not trained on.

    Attributes:
        network: The scanpath network.
        trained_on: The names of the dataset's other images.
    """

    def __init__(
        self, dataset: Dataset, contestants: Mapping[str, Contestant], network: StrPath | None
    ) -> None:
        self.network = load_scanpath_model(network)
        self.trained_on: set[str] = set()
        seen = self.network.trained_on
        # Recognising pictures is slow, and those that a contestant saw are out already.
        if not any(one.was_trained_on_all(seen) for one in contestants.values()):
            fingerprints = self.network.fingerprints
            self.trained_on = find_training_images(
                dataset.name, dataset.records, seen, fingerprints
            )

    def score(self, record: Record, density: np.ndarray) -> dict[str, float]:
        """As `image_gains`. `density` has the record's shape."""
        return {} if record.name in self.trained_on else image_gains(record, density, self.network)
