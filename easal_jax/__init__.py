"""Predicts where people look: `easal_jax.load("easal").predict("photo.jpg")`."""

from typing import TYPE_CHECKING

from _affect_jax import __version__ as __version__
from _affect_jax.errors import InputError as InputError
from _affect_jax.lazy import lazy_exports

if TYPE_CHECKING:
    from easal_jax.adaptation.run import adapt as adapt
    from easal_jax.batch import predict_files as predict_files
    from easal_jax.exporting import export as export
    from easal_jax.predictor import Prediction as Prediction
    from easal_jax.predictor import Predictor as Predictor
    from easal_jax.predictor import load as load
    from easal_jax.proposals import Proposal as Proposal
    from easal_jax.proposals import propose_files as propose_files
    from easal_jax.proposals import read_proposals as read_proposals
    from easal_jax.training.config import default_config as default_config
    from easal_jax.training.tasks import train as train

__getattr__ = lazy_exports(
    __name__,
    {
        "Prediction": "predictor",
        "Predictor": "predictor",
        "Proposal": "proposals",
        "adapt": "adaptation.run",
        "default_config": "training.config",
        "export": "exporting",
        "load": "predictor",
        "predict_files": "batch",
        "propose_files": "proposals",
        "read_proposals": "proposals",
        "train": "training.tasks",
    },
)
