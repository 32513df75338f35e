"""Training and adapting see a long image in the parts that prediction sees."""

import numpy as np
import pytest
from PIL import Image

from easal_jax import Predictor
from easal_jax.datasets import Dataset, Fixations, LabelledObject, Record
from easal_jax.datasets.record import Patch
from easal_jax.model.trunks import load_pretrained
from easal_jax.proposals.proposal import labelled_proposals
from easal_jax.training.config import default_config
from easal_jax.training.gaze.data import Data
from easal_jax.training.gaze.objects import Objects
from easal_jax.training.gaze.pipeline import Batches
from easal_jax.training.gaze.scoring import Maps
from easal_jax.training.gaze.start import Start
from easal_jax.training.gaze.supply import Supply
from easal_jax.training.mesh import BatchLayout
from tests.easal_jax.proposals.models import TRUNK, tiny_model

pytestmark = pytest.mark.usefixtures("quick_compilation")


def test_a_page_is_learned_and_scored_in_parts(tiny_weights, spot_image, tmp_path):
    page = np.concatenate([spot_image(0.25, column) for column in (0.3, 0.5, 0.7, 0.2)])
    Image.fromarray(page).save(tmp_path / "page.png")
    gaze = Fixations(column=np.array([90]), row=np.array([216]))  # On the third spot.
    patch = Patch(200, 74, np.ones((32, 32), bool))
    spot = LabelledObject("", "positive", page.shape[:2], lambda: patch)
    record = Record("page", tmp_path / "page.png", *page.shape[:2], gaze, (spot,))
    dataset, model, config = (
        Dataset("pages", 4, (record,)),
        tiny_model(tiny_weights),
        default_config(),
    )
    config.update(method="direct", batch_size=4)

    start = Start(model, load_pretrained(TRUNK, tiny_weights).params, [])
    data = Data(dataset, {"page": "a hash"}, "", Objects(dataset, config.data, 0))
    (example,) = Supply(start, config, None, cached=True, progress=False).examples(data, dataset)
    assert len({part.features for part in example.parts}) == 7

    # Only the two parts that hold the fixation are learned from.
    draws = Batches([example], TRUNK, config, BatchLayout(4, 1), training=False).draws(0)
    for draw, row in zip(draws, (72, 24), strict=True):
        part = draw.example
        assert part.record.fixations.points.tolist() == [[row, 90]]
        assert part.record.pixels()[row, 90, 0] == 255
        assert part.scene.masks[row // 16, 90 // 16].max() > 0.9
        assert part.target.argmax() == np.ravel_multi_index((row // 16, 90 // 16), TRUNK.grid())

    scored = Maps(model.config, {"readout": model.readout}, config).density(example, True)
    predictor = Predictor("tiny", model, tiny_weights, "direct")
    assert abs(scored - predictor.predict(page, labelled_proposals(record))).sum() < 0.005
