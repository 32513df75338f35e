"""Displays, which are predicted thing by thing, and long images, which are predicted in parts."""

import io

import jax
import numpy as np
import pytest
from PIL import Image, ImageDraw

import easal_jax
from _affect_jax.running.cli import dispatch
from easal_jax import InputError, Predictor, Proposal
from easal_jax.__main__ import COMMANDS
from easal_jax.prediction.pieces.boxes import Box
from easal_jax.prediction.pieces.finding import find_layout
from tests.easal_jax.proposals.models import box_mask, tiny_model, write_tiny_model

pytestmark = pytest.mark.usefixtures("quick_compilation")

SCREEN, PICTURE = (360, 480), (120, 160)


@pytest.fixture(scope="module")
def photos(repository):
    files = sorted((repository / "data/photos").glob("*.jpg"))
    return [np.asarray(Image.open(file).convert("RGB").resize(PICTURE[::-1])) for file in files]


@pytest.fixture(scope="module")
def plain(tiny_weights):
    return Predictor("tiny", tiny_model(tiny_weights), tiny_weights, "direct")


@pytest.fixture(scope="module")
def neutral(tiny_weights):
    return Predictor("tiny", tiny_model(tiny_weights), tiny_weights, "direct", centre_bias=False)


def display(pictures, grid, gap=40, background=128):
    """The screen, and its pictures' boxes."""
    screen = np.full((*SCREEN, 3), background, np.uint8)
    step = np.add(PICTURE, gap)
    first = (SCREEN - step * grid + gap) // 2
    corners = [first + step * place for place in np.ndindex(grid)]
    boxes = [Box(*corner.tolist(), *(corner + PICTURE).tolist()) for corner in corners]
    for box, picture in zip(boxes, pictures, strict=True):
        screen[box.window] = picture
    return screen, boxes


def with_cross(screen):
    screen[179:181, 232:248] = screen[172:188, 239:241] = 255
    return screen


@pytest.mark.parametrize("background", [0, 128, 255, (20, 60, 200)])
@pytest.mark.parametrize(("grid", "gap"), [((1, 2), 40), ((2, 1), 3), ((2, 2), 0), ((1, 3), 0)])
def test_pictures_are_found_apart_or_touching(photos, grid, gap, background):
    screen, boxes = display([photos[1]] * np.prod(grid), grid, gap, background)
    assert find_layout(screen).things == tuple(boxes)


def test_compression_noise_a_cross_and_words(photos):
    screen, boxes = display(photos[:2], (1, 2))
    picture = Image.fromarray(with_cross(screen))
    ImageDraw.Draw(picture).text((200, 300), "Press any key", fill="black", font_size=14)
    picture.save(file := io.BytesIO(), "JPEG", quality=80)
    noise = np.random.default_rng(0).normal(0, 1.5, screen.shape).round()
    for changed in (Image.open(file), (picture + noise).clip(0, 255).astype(np.uint8)):
        *pictures, cross, words = find_layout(np.asarray(changed)).things
        np.testing.assert_allclose(sorted(pictures, key=lambda box: box.left), boxes, atol=6)
        np.testing.assert_allclose(cross, (172, 232, 188, 248), atol=3)
        assert words.shape[1] > 80


def test_photographs_skies_and_single_pictures_are_no_displays(photos):
    sky = np.linspace((60, 120, 220), (200, 220, 250), 120).astype(np.uint8)[:, None].repeat(160, 1)
    alone, _ = display(photos[:1], (1, 1))
    for image in (*photos, sky, alone, with_cross(alone.copy()), alone[:9], alone[:1, :1]):
        assert find_layout(image) is None


@pytest.mark.parametrize("grid", [(1, 2), (2, 1), (2, 2)])
def test_copies_share_the_gaze_equally(plain, neutral, photos, grid):
    screen, boxes = display([photos[0]] * np.prod(grid), grid)
    found = neutral.explain(with_cross(screen))
    assert set(boxes) < set(found.things) and not plain.explain(screen).things
    assert found.density.sum() == pytest.approx(1, abs=1e-5) and found.density.min() > 0
    shares = [found.density[box.window].sum() for box in boxes]
    np.testing.assert_allclose(shares, shares[0], rtol=1e-3)
    assert sum(shares) > 0.7
    cross = found.density[170:190, 230:250]
    assert cross[:10].sum() == pytest.approx(cross[10:].sum(), rel=0.1)


def test_pictures_keep_their_shares_and_objects_when_they_swap(neutral, photos):
    shares = []
    for order, grid in [((0, 1), (1, 2)), ((1, 0), (2, 1))]:
        screen, boxes = display([photos[at] for at in order], grid)
        first = boxes[order.index(0)]
        face = Proposal(box_mask((first.left + 40, first.top + 20, 60, 50), SCREEN), "positive")
        without, given = (neutral.predict(screen, objects) for objects in ([], [face]))
        shares.append([without[first.window].sum(), given[first.window].sum()])
        assert given[face.mask].sum() > 1.05 * without[face.mask].sum()
        assert abs(without[boxes[0].window].sum() - without[boxes[1].window].sum()) > 0.005
    np.testing.assert_allclose(*shares, rtol=1e-3)


def test_each_spot_of_a_page_is_found_where_it_lies(tiny_run, tiny_weights, spot_image):
    page = np.concatenate([spot_image(0.4, column) for column in (0.3, 0.7, 0.5, 0.3)])
    model = easal_jax.load(tiny_run.folder, weights=tiny_weights)
    prediction, features = model.predict_with_features(page)
    on_spots = prediction.density * (page[..., 0] == 255)
    assert on_spots.reshape(4, -1).sum(axis=1).min() > 0.1  # Each covers 0.005 of the page.
    assert features.shape[:2] == (24, 8)


def test_an_object_changes_only_its_own_parts_of_a_panorama(plain, photos):
    panorama = np.hstack(photos)
    mask = box_mask((560, 30, 60, 60), panorama.shape[:2])
    found = plain.explain(panorama, [Proposal(mask, "positive")])
    change = found.density / plain.predict(panorama)
    assert found.gate == pytest.approx(np.tanh(1.1))
    assert change[mask].mean() > 1.1
    np.testing.assert_allclose(change[:, :300], change[0, 0], rtol=0.03)


def test_the_pure_function_and_an_export_use_the_same_parts(plain, photos, tiny_weights, tmp_path):
    panorama = np.hstack(photos)[:, :240]  # At 2:1, both the parts and the whole count.
    expected = plain.predict(panorama)
    assert abs(np.exp(plain.log_density(panorama[None])[0]) - expected).sum() < 0.005

    folder = write_tiny_model(tmp_path / "model", tiny_weights)
    options = {"model": folder, "stablehlo": True, "shapes": [(120, 240)], "weights": tiny_weights}
    (file,) = easal_jax.export(tmp_path / "out", **options).programs
    exported = jax.export.deserialize(bytearray(file.read_bytes())).call(panorama)
    assert abs(exported - expected).sum() < 0.005
    with pytest.raises(InputError, match="takes no objects"):
        easal_jax.export(tmp_path / "other", with_objects=True, **options)


@pytest.mark.usefixtures("workspace")
def test_the_command_says_what_it_took_apart_and_refuses_the_too_long(photos, capsys):
    Image.fromarray(with_cross(display(photos[:2], (1, 2))[0])).save("in/a.jpg")
    Image.fromarray(photos[0]).save("in/b.jpg")
    Image.new("RGB", (40, 4001)).save("in/c.png")
    command = ["predict", "in", "--out=out", "--model=model", "--nocentre_bias"]
    assert dispatch("easal_jax", COMMANDS, command) == 1
    printed = capsys.readouterr()
    assert "Took 1 display apart, with 3 things in each." in printed.out
    assert "removed only on average: b.jpg." in printed.out
    assert "c.png: at 40x4,001 pixels, it is more than 100 times" in printed.err
