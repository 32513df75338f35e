"""The predictor, given proposals."""

import dataclasses

import jax
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from easal_jax import InputError, Predictor, Proposal
from easal_jax.base.sentiments import SENTIMENTS
from easal_jax.model.classifiers.crops import CropNetwork
from easal_jax.model.classifiers.googlenet import GoogLeNetConfig
from easal_jax.model.classifiers.googlenet_weights import convert, random_arrays
from easal_jax.model.density import read_out, resize_density
from easal_jax.model.easal import EASal
from easal_jax.model.frozen_trunk import FrozenTrunk
from easal_jax.model.method import method_for
from easal_jax.model.pretrained import assign_weights
from easal_jax.model.trunks import load_pretrained
from easal_jax.model.trunks.dinov2 import DINOv2Config
from easal_jax.prediction.overlay import border
from easal_jax.proposals import make_scene
from easal_jax.sentiment import StoredClassifier
from tests.easal_jax.proposals.models import TRUNK, box_mask, tiny_model

pytestmark = pytest.mark.usefixtures("quick_compilation")

SHAPE = (96, 128)
IMAGE = np.random.default_rng(0).integers(0, 256, (*SHAPE, 3), np.uint8)
MASKS = [box_mask(box, SHAPE) for box in [(8, 8, 40, 30), (70, 40, 50, 50)]]
OBJECTS = [Proposal(MASKS[0], "positive"), Proposal(MASKS[1])]


@pytest.fixture(scope="module")
def make(tiny_weights):
    def make(changes=None, centre_bias=True, **readout):
        model = dataclasses.replace(tiny_model(tiny_weights, **readout), **changes or {})
        return Predictor("tiny", model, tiny_weights, "direct", centre_bias)

    return make


@pytest.fixture(scope="module")
def plain(make):
    return make()


@pytest.fixture
def passes(monkeypatch):
    """The trunks that have run."""
    ran, run = [], FrozenTrunk.__call__
    monkeypatch.setattr(FrozenTrunk, "__call__", lambda *call: ran.append(call[0]) or run(*call))
    return ran


def test_objects_get_sentiments_attention_and_a_gate_in_one_pass(plain, passes):
    found = plain.explain(IMAGE, OBJECTS)
    assert len(passes) == 1
    given, guessed = found.objects
    features = plain.trunk.features([IMAGE])[0]
    (expected,) = plain.model.classifier.classify(IMAGE, [OBJECTS[1].patch], features)
    np.testing.assert_allclose(guessed.probabilities, expected)
    assert (guessed.sentiment, guessed.model_labelled) == (SENTIMENTS[expected.argmax()], True)
    assert (given.sentiment, given.model_labelled, OBJECTS[1].sentiment) == (
        "positive",
        False,
        None,
    )
    np.testing.assert_allclose(found.attention, [found.density[m].sum() for m in MASKS], 1e-5)
    types = len({"positive", guessed.sentiment})
    assert found.gate == pytest.approx(np.tanh(1.5 * types - 0.8), rel=1e-5)
    assert found.attention[0] > plain.predict(IMAGE)[MASKS[0]].sum()


def test_any_number_of_objects_compiles_nothing_and_many_shut_the_gate(plain, caplog):
    plain.explain(IMAGE, OBJECTS)
    with jax.log_compiles():
        crowded = plain.explain(IMAGE, [Proposal(MASKS[1])] * 9)
    assert "Compiling" not in caplog.text
    assert crowded.gate == 0
    np.testing.assert_allclose(crowded.density, plain.predict(IMAGE), rtol=1e-5)


def test_early_fusion_is_the_whole_networks(make, plain, tiny_weights):
    early = make(fusion="early")
    found = early.explain(IMAGE, OBJECTS)
    unfused = plain.explain(IMAGE, OBJECTS).objects[1]
    np.testing.assert_allclose(found.objects[1].probabilities, unfused.probabilities)

    scene = jax.tree.map(lambda part: part[None], make_scene(found.objects, SHAPE, TRUNK.grid()))
    params = {"trunk": load_pretrained(TRUNK, tiny_weights).params, "readout": early.model.readout}
    network = jax.jit(EASal(early.model.config, "direct").apply)
    features = network({"params": params}, IMAGE[None], scene)[1]["features"]
    grid = read_out(early.model.config.readout, early.model.readout, features, scene)
    np.testing.assert_allclose(found.density, resize_density(np.asarray(grid)[0], SHAPE), 1e-3)
    assert abs(found.density - early.predict(IMAGE)).sum() > 0.01


def test_a_fine_tuned_trunk_leaves_the_classifier_its_own(make, plain, passes):
    tuned = make({"trunk": {"fine": {"conv5_3": {"bias": np.arange(16, dtype=np.float32)}}}})
    tuned.explain(IMAGE, OBJECTS[:1])
    assert passes == [tuned.trunk]
    found = tuned.explain(IMAGE, OBJECTS).objects[1]
    assert len(set(passes)) == 2
    expected = plain.label_batch([(IMAGE, OBJECTS)])[0][1]
    np.testing.assert_allclose(found.probabilities, expected.probabilities, rtol=1e-5)


def test_a_padded_batch_keeps_each_image_with_its_objects(make, plain):
    batched = make()
    batched.trunk.batch_size = 4
    scenes = [(IMAGE[::-1], []), (IMAGE, OBJECTS), (IMAGE[:, ::-1], OBJECTS[1:])]
    for scene, found in zip(scenes, batched.explain_many(scenes), strict=True):
        alone = plain.explain(*scene)
        np.testing.assert_allclose(found.density, alone.density, rtol=1e-3)
        assert found.gate == pytest.approx(alone.gate)


def test_models_that_lack_a_branch_or_a_classifier(make):
    bare = make({"classifier": None}, sentiment=False)
    found = bare.explain(IMAGE, OBJECTS)
    assert (found.gate, found.objects[1].sentiment) == (0, None)
    np.testing.assert_array_equal(found.density, bare.predict(IMAGE))
    np.testing.assert_array_equal(found.density, bare.predict(IMAGE, OBJECTS))
    with pytest.raises(InputError, match="no sentiment, and tiny has no sentiment classifier"):
        make({"classifier": None}).predict(IMAGE, OBJECTS)
    with pytest.raises(InputError, match=r"proposal 1: its mask is \(128, 96\)"):
        bare.explain(IMAGE, [Proposal(MASKS[0].T)])


def test_what_is_no_proposal_is_refused(plain):
    with pytest.raises(InputError, match="proposal 1: is a dict, not a Proposal"):
        plain.predict(IMAGE, [{"bbox": [0, 0, 5, 5]}])
    with pytest.raises(InputError, match="must be boolean"):
        Proposal(0.1 + 0.8 * MASKS[0])
    np.testing.assert_array_equal(Proposal(255.0 * MASKS[0]).mask, MASKS[0])


@pytest.mark.parametrize(("shape", "parts"), [((300, 170), 0), ((60, 700), 17)])
def test_masks_stay_on_their_objects_where_proportions_are_kept(
    tiny_dinov2, tiny_dinov2_weights, passes, shape, parts
):
    trunk = dataclasses.replace(tiny_dinov2, image_size=(252, 336), keep_proportions=True)
    model = tiny_model(tiny_dinov2_weights, trunk, fusion="late")
    # A positive mask adds to the logits, whatever the features.
    fusion = model.readout["fusion"] | {"modulation": np.float32([[0, 2], [0, 0], [0, 0]])}
    model = dataclasses.replace(model, readout=model.readout | {"fusion": fusion})
    dinov2 = Predictor("tiny", model, tiny_dinov2_weights, "direct")
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    rows, columns = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    mask = (abs(rows - 0.3) < 0.15) & (abs(columns - 0.7) < 0.15)

    _, guessed = dinov2.explain(image, [Proposal(mask, "neutral"), Proposal(mask)]).objects
    assert len(passes) == 1 + parts
    (expected,) = model.classifier.classify(image, [guessed.patch], *dinov2.trunk.features([image]))
    np.testing.assert_allclose(guessed.probabilities, expected)
    raised, flat = (dinov2.predict(image, [Proposal(mask, one)]) for one in ("positive", "neutral"))
    gain = np.log(raised / flat)
    centre = ndimage.center_of_mass(gain > (gain.max() + gain.min()) / 2)
    np.testing.assert_allclose(np.divide(centre, shape), [0.3, 0.7], atol=0.02)


def test_googlenet_labels_each_objects_own_crop(make, passes):
    network = GoogLeNetConfig(crop_size=32, blocks=1)
    variables = convert(network, random_arrays(network, seed=0))
    kernel = np.random.default_rng(0).normal(0, 0.1, (network.channels, 3))
    variables["params"]["fc"]["kernel"] = kernel.astype(np.float32)
    classifier = StoredClassifier(CropNetwork(network), variables, {})
    objects = [Proposal(mask) for mask in MASKS]
    found = make({"classifier": classifier}).explain(IMAGE, objects)
    assert len(passes) == 1 and found.gate > 0
    expected = [classifier.classify(IMAGE, [one.patch], None)[0] for one in objects]
    assert not np.allclose(*expected)
    np.testing.assert_allclose([one.probabilities for one in found.objects], expected)


def test_the_centre_bias_is_one_factor_for_every_image(make, plain):
    flat = make(centre_bias=False)
    first, second = (np.log(plain.predict(x) / flat.predict(x)) for x in (IMAGE, 255 - IMAGE))
    assert first.std() > 0.1
    assert (first - second).std() < 0.01


@pytest.mark.parametrize(
    ("backend", "methods"),
    [("cpu", ["tiled", "tiled"]), ("gpu", ["direct_bfloat16", "direct"])],
)
def test_precision_picks_the_method(monkeypatch, backend, methods):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    found = list(map(method_for, [None, "float32", "bfloat16"]))
    assert found == [*methods, "direct_bfloat16"]


def test_each_trunk_takes_the_weights_that_fit_it(tiny_weights, tmp_path):
    vgg, trunk = tiny_model(tiny_weights), DINOv2Config(width=6, depth=1, layers=(1,))
    dinov2 = dataclasses.replace(vgg, config=dataclasses.replace(vgg.config, trunk=trunk))
    arrays = {name: np.zeros(shape, "f4") for name, shape in trunk.weight_shapes().items()}
    safetensors.numpy.save_file(arrays, other := tmp_path / "d.safetensors")
    assert assign_weights(tiny_weights, [dinov2, vgg]) == {"vgg16": tiny_weights}
    both = assign_weights([other, tiny_weights], [vgg, dinov2])
    assert both == {"vgg16": tiny_weights, "dinov2": other}
    with pytest.raises(InputError, match="one weights file for each trunk"):
        assign_weights([other, tiny_weights], [vgg])


@given(st.integers(0, 100), st.integers(1, 9))
def test_a_border_is_what_erosion_removes(seed, width):
    mask = np.random.default_rng(seed).random((40, 33)) < 0.997
    eroded = ndimage.binary_erosion(mask, np.ones((3, 3)), iterations=width)
    np.testing.assert_array_equal(border(mask, width), mask & ~eroded)
