"""A trained sentiment classifier, as it is stored and as it is used."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from easal_jax.datasets.record import Patch
from easal_jax.images import resize
from easal_jax.model.config import TrunkConfig
from easal_jax.model.weights import read_tree
from easal_jax.sentiments import SENTIMENTS


@dataclasses.dataclass(frozen=True)
class StoredClassifier:
    """A classifier of objects.

    Attributes:
        kind: `head` reads the pretrained trunk's features, pooled under each object.
        params: Its weights.
        trained_on: For each dataset, the SHA-256 of each training image, by name.
        trunk: The trunk whose features it reads, if any.
        trunk_digest: Identifies that trunk's pretrained weights.
    """

    kind: str
    params: dict[str, Any]
    trained_on: dict[str, dict[str, str]]
    trunk: TrunkConfig | None = None
    trunk_digest: str | None = None

    def describe(self) -> dict[str, Any]:
        """Everything but the weights, for JSON."""
        trunk = self.trunk and dataclasses.asdict(self.trunk)
        fields = {"kind": self.kind, "trunk": trunk, "trunk_digest": self.trunk_digest}
        return fields | {"trained_on": self.trained_on}

    @classmethod
    def read(cls, description: Mapping[str, Any], weights: Path) -> "StoredClassifier":
        """The inverse of `describe`, with the weights from their safetensors file."""
        trunk = TrunkConfig.from_dict(description["trunk"])
        classes = len(SENTIMENTS)
        expected = {"kernel": np.empty((trunk.channels, classes)), "bias": np.empty(classes)}
        params, trained_on = read_tree(weights, expected), dict(description["trained_on"])
        return cls(description["kind"], params, trained_on, trunk, description["trunk_digest"])

    def classify(
        self, photograph: np.ndarray, objects: Sequence[Patch], features: np.ndarray | None
    ) -> np.ndarray:
        """Each object's probabilities [objects, 3], in the order of `SENTIMENTS`.

        Args:
            photograph: HxWx3 uint8.
            objects: Where they lie on it.
            features: Its [rows, columns, channels] from `trunk`, or None if that is None.
        """
        assert features is not None
        pooled = np.zeros((len(objects), features.shape[-1]), np.float32)
        for row, patch in zip(pooled, objects, strict=True):
            mask = np.zeros(photograph.shape[:2], np.float32)
            mask[patch.window] = patch.mask
            weights = resize(mask, features.shape[:2])
            row[:] = np.tensordot(weights, features, 2) / max(weights.sum(), 1e-9)
        logits = pooled @ self.params["kernel"] + self.params["bias"]
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)
