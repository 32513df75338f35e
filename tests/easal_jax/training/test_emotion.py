"""Training must find that only emotional objects draw gaze, and only in simple scenes."""

import json

import numpy as np
import pytest
from PIL import Image

import easal_jax
from easal_jax.analysis import metrics
from easal_jax.datasets import load_dataset

ROWS, COLUMNS, CELL = 4, 6, 14
SQUARES, FEW, MANY = 12, (2, 3, 4), (9, 10, 11)

pytestmark = pytest.mark.usefixtures("quick_compilation")


def write_scenes(source, seed):
    """Every image has 12 squares that look alike. Only the labels say which are objects.

    The first object is emotional and the rest are neutral, so there are always two sentiments.
    Among few objects everyone looks at the emotional one, and among many at any square.
    """
    (source / "images").mkdir()
    random, rows, objects = np.random.default_rng(seed), ["image,observer,x,y"], []
    for index in range(200):
        count = random.choice((FEW, MANY)[index % 2])
        cells = random.choice(ROWS * COLUMNS, SQUARES, replace=False)
        corners = CELL * np.stack([cells % COLUMNS, cells // COLUMNS], axis=1)
        pixels = np.full((ROWS * CELL, COLUMNS * CELL, 3), 40, np.uint8)
        for place, (x, y) in enumerate(corners.tolist()):
            pixels[y : y + CELL, x : x + CELL] = 160
            sentiment = "neutral" if place else random.choice(["positive", "negative"])
            labelled = {"image_id": f"{index}.png", "bbox": [x, y, CELL, CELL]}
            objects += [labelled | {"sentiment": sentiment}] * int(place < count)
        Image.fromarray(pixels).save(source / "images" / f"{index}.png")
        gaze = corners[random.integers(1 if count in FEW else SQUARES, size=24)] + CELL // 2
        rows += [f"{index}.png,{who},{x},{y}" for who, (x, y) in enumerate(gaze)]
    (source / "fixations.csv").write_text("\n".join(rows))
    (source / "objects.json").write_text(json.dumps(objects))
    return source


def train_on(source, workdir, seed=0, epochs=12, **readout):
    """The default recipe, but smaller and shorter, with targets that stay on their square."""
    config = easal_jax.default_config()
    config.model.trunk.update(name="dinov2", image_size=(ROWS * CELL, COLUMNS * CELL))
    config.model.trunk.update(width=64, heads=1, depth=1, layers=(1,))
    config.model.readout.update(fused_channels=16, dilations=(), upsampling=1, **readout)
    config.data.update(dataset="folder", source=str(source), sigma=4.0, target_sigma=0.3)
    config.update(seed=seed, pretrained=False, method="direct", epochs=epochs)
    config.data.score_splits, config.score.metrics = ("test",), ("nss",)
    return easal_jax.train(config, workdir)


def effects(run, source):
    """For few and many objects: the gate, and the factors on the two kinds' shares of attention."""
    predictor, found = easal_jax.load(run.folder, method="direct"), {FEW: [], MANY: []}
    scores = []
    for record in load_dataset("folder", source, sigma=4, split="test"):
        objects = [easal_jax.Proposal(one.mask(), one.sentiment) for one in record.objects]
        told, blind = predictor.explain(record.image, objects), predictor.predict(record.image)
        factors = told.attention / [blind[one.mask].sum() for one in objects]
        found[FEW if len(objects) in FEW else MANY].append(
            (told.gate, factors[0], factors[1:].mean())
        )
        scores.append(metrics.nss(told.density, record.fixations.points))
    assert run.scores["test"].with_objects["nss"] == pytest.approx(np.mean(scores), abs=0.01)
    return [np.array(one).T for one in found.values()]


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"), seed=0)


def test_training_finds_emotion_and_the_gate(scenes, tmp_path):
    easal = train_on(scenes, tmp_path / "easal")
    (gate, emotional, neutral), (gate_of_many, *factors_of_many) = effects(easal, scenes)
    assert emotional.min() > 1.5
    assert np.median(neutral) < 0.8  # The emotional square's neighbours get some of its blur.
    assert gate.min() > 0.2
    assert gate_of_many.mean() < 0.05
    np.testing.assert_allclose(np.mean(factors_of_many, axis=1), 1, atol=0.15)
    scores = easal.scores["test"]
    assert scores.with_objects["nss"] > scores.without_objects["nss"] + 0.5


@pytest.mark.parametrize("fusion", ["early", "late"])
def test_the_other_fusions_find_emotion(scenes, tmp_path, fusion):
    run = train_on(scenes, tmp_path, epochs=8, fusion=fusion)
    (_, emotional, neutral), _ = effects(run, scenes)
    assert emotional.min() > 1
    assert emotional.mean() > 1.25
    assert np.median(neutral) < 1
