"""Gives objects their sentiment: negative, neutral or positive."""

from typing import TYPE_CHECKING

from _affect_jax.lazy import lazy_exports

if TYPE_CHECKING:
    from easal_jax.sentiment.classifier import StoredClassifier as StoredClassifier
    from easal_jax.sentiment.config import default_config as default_config
    from easal_jax.sentiment.folder import read_classifier as read_classifier
    from easal_jax.sentiment.run import train_on_records as train_on_records
    from easal_jax.sentiment.run import train_sentiment as train_sentiment

__getattr__ = lazy_exports(
    __name__,
    {
        "StoredClassifier": "classifier",
        "default_config": "config",
        "read_classifier": "folder",
        "train_on_records": "run",
        "train_sentiment": "run",
    },
)
