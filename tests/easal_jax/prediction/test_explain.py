"""`easal_jax explain`, and the picture that it draws."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib import cbook
from PIL import Image, ImageColor

import easal_jax
from _affect_jax.running.cli import dispatch
from easal_jax import Prediction, Proposal
from easal_jax.__main__ import COMMANDS
from easal_jax.base.sentiments import SENTIMENT_COLOURS, SENTIMENTS
from easal_jax.model.classifiers.affect.network import AffectNetwork
from easal_jax.prediction.drawing.labels import MOST_LABELS
from easal_jax.prediction.drawing.pen import Pen
from easal_jax.proposals.proposal import PASSED_OVER
from tests.easal_jax.proposals.models import box_mask

SHAPE = (600, 800)


@pytest.fixture
def explain(workspace, tiny_affect_run, tiny_siglip_weights, capsys):
    def run(arguments, status=0):
        flags = ["--model=model", f"--affect={tiny_affect_run.folder.parent}"]
        flags += [f"--weights={tiny_siglip_weights}", *arguments.split()]
        found, printed = dispatch("easal_jax", COMMANDS, ["explain", *flags]), capsys.readouterr()
        assert found == status, printed.err
        return printed.err + printed.out

    return run


@pytest.fixture
def texts(monkeypatch):
    """All that is written on pictures."""
    written, write = [], Pen.write

    def note(pen, x, y, text, *arguments, **options):
        written.append(text)
        return write(pen, x, y, text, *arguments, **options)

    monkeypatch.setattr(Pen, "write", note)
    return written


def test_it_finds_rates_and_draws_regions(explain, spot_image, texts):
    Image.fromarray(spot_image(0.3, 0.7)).save("in/spot.png")
    Path("in/broken.png").write_text("no picture")
    assert "broken.png: not an image" in explain("in --out=in/out", status=1)
    names = sorted(path.name for path in Path("in/out").iterdir())
    assert names == [
        "a.explained.jpg",
        "b.explained.jpg",
        "objects.csv",
        "run.json",
        "spot.explained.jpg",
    ]
    spot = pl.read_csv("in/out/objects.csv").filter(image="spot").row(0, named=True)
    assert spot["left"] < 0.7 * 128 < spot["left"] + spot["width"]
    assert spot["top"] < 0.3 * 96 < spot["top"] + spot["height"]
    assert 1 <= spot["valence"] <= 7 and 1 <= spot["arousal"] <= 7 and spot["gate"] == 0
    assert f"{spot['attention']:.0%} {spot['sentiment']}{'?' * spot['unsure']}" in texts
    assert sum(text.startswith(("Valence", "Arousal")) for text in texts) == 6
    assert "Wrote 3 pictures" in explain("in --out=in/out", status=1)


def test_proposals_take_the_regions_place_and_no_file_of_a_users_goes(explain):
    boxes = [{"bbox": [2, 2, 30, 20], "sentiment": "negative"}, {"bbox": [40, 9, 20, 30]}]
    Path("p.json").write_text(json.dumps([{"image_id": "a", **box} for box in boxes]))
    explain("in --out=out --proposals=p.json")
    given, rated = pl.read_csv("out/objects.csv").to_dicts()
    assert (given["source"], given["valence"], given["width"]) == ("given: negative", None, 30)
    assert rated["source"].startswith("model-labelled") and rated["valence"]
    Image.new("RGB", (4, 4)).save("out/b.explained.jpg")
    assert "b.explained.jpg: would be overwritten" in explain("in --out=out", status=1)


def test_objects_that_are_too_many_to_rate_are_named_and_stay_unsure(explain, monkeypatch):
    monkeypatch.setattr(AffectNetwork, "most_objects", 2)
    boxes = [{"image_id": "a", "bbox": [2, 2, width, 20]} for width in (10, 40, 20, 30)]
    Path("p.json").write_text(json.dumps(boxes))
    printed = explain("in --out=out --proposals=p.json")
    assert "a: only the 2 largest of its 4 objects" in printed and "#0, #2" in printed
    assert json.loads(Path("out/run.json").read_text())["left_out"][PASSED_OVER] == {"a": [0, 2]}

    first = pl.read_csv("out/objects.csv")
    corrected = first.with_columns(sentiment=first["sentiment"].scatter(0, "negative"))
    corrected.write_csv("corrected.csv", null_value="NA")
    explain("in --out=again --proposals=p.json --sentiments=corrected.csv")
    second, kept = pl.read_csv("again/objects.csv"), ["source", "valence", "arousal", "unsure"]
    assert second[kept].row(0) == ("given: negative", None, None, False)
    assert second[kept][1:].equals(first[kept][1:]) and second["unsure"][2]


def prediction(objects, shape=SHAPE):
    density = np.full(shape, 1 / np.prod(shape), np.float32)
    return Prediction(np.zeros((*shape, 3), np.uint8), density, tuple(objects))


def test_an_unsure_outline_is_dashed():
    sure, unsure = (Proposal(box_mask((x, 200, 200, 200), SHAPE), "negative") for x in (50, 500))
    unsure.unsure = True
    picture = np.asarray(prediction([sure, unsure]).picture())
    is_blue = (picture == ImageColor.getrgb(SENTIMENT_COLOURS["negative"])).all(axis=-1)
    assert is_blue[200:400, 51].mean() > 0.9 and 0.4 < is_blue[200:400, 501].mean() < 0.6


def test_sentiments_differ_without_colour():
    signs = set()
    for sentiment in SENTIMENTS:
        pen = Pen(Image.new("RGB", (20, 20)), 16)
        pen.badge(2, 10, sentiment)
        signs.add((np.asarray(pen.picture) == 255).all(axis=-1).tobytes())
    assert len(signs) == 3


def test_of_many_objects_those_with_most_gaze_are_labelled(texts):
    objects = [Proposal(box_mask((20 * n, 9 * n, 10 + n, 40), SHAPE), "neutral") for n in range(30)]
    prediction([*objects, Proposal(np.zeros(SHAPE, bool))]).picture()
    tags = [text for text in texts if text.startswith("#")]
    assert tags == [f"#{29 - place}" for place in range(MOST_LABELS)]
    assert any(text.startswith("Of 31 objects") for text in texts)


@pytest.mark.parametrize("shape", [(1, 1), (3, 5000), (5000, 3), (2400, 1800)])
def test_a_picture_of_any_shape_has_a_readable_size(shape):
    picture = prediction([Proposal(np.ones(shape, bool), "positive")], shape).picture()
    # A long image keeps its length, where shrinking would leave nothing to see across it.
    height, width = shape if min(shape) < 400 < max(shape) else (0, 0)
    assert 700 <= picture.width <= max(1600, width)
    assert height < picture.height < max(1900, height + 300)


def test_the_shipped_models_explain_a_portrait_as_affect_rates_it(monkeypatch):
    for module in ("torch", "transformers"):
        monkeypatch.setitem(sys.modules, module, None)  # Importing it now fails.
    portrait = cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
    found = easal_jax.load_explainer().explain(portrait)
    assert found.objects[0].mask[180:250, 220:300].all()  # Her eyes and nose.
    assert found.attention.sum() > 0.5 and all(one.valence for one in found.objects)
    assert found.rating.valence == pytest.approx(easal_jax.load_affect().rate(portrait).valence)


def test_it_needs_no_pytorch():
    script = "import sys, easal_jax.prediction.explain_files"
    subprocess.run(
        [sys.executable, "-c", f"{script}; assert 'torch' not in sys.modules"], check=True
    )
