"""Cutting long images, and joining their parts' densities."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from easal_jax import InputError
from easal_jax.model.centre_bias import spread_bias
from easal_jax.model.parts import Parts, Seen, plan_parts
from easal_jax.model.trunks.dinov2 import DINOv2Config

pytestmark = pytest.mark.usefixtures("quick_compilation")

TRUNK = DINOv2Config((322, 434), keep_proportions=True)
GRID = (24, 32)
PREFERENCE = np.float32(-0.3 * np.add.outer(*(np.linspace(-1, 1, n) ** 2 for n in (9, 11))))


@pytest.mark.parametrize("shape", [(600, 800), (1080, 1920), (1920, 1080), (768, 1366), (2, 50)])
def test_ordinary_shapes_are_seen_whole(shape):
    assert plan_parts(TRUNK, shape) is None


def test_parts_take_over_gradually_up_to_a_limit():
    shares = [plan_parts(TRUNK, (1000, width)).share for width in range(1801, 2300)]
    assert shares[0] < 0.01 and shares[-1] == 1
    assert 0 <= np.diff(shares).min() <= np.diff(shares).max() < 0.01
    assert plan_parts(TRUNK, (600, 8000)).count == 19
    assert plan_parts(DINOv2Config((140, 560)), (600, 2400)) is None  # That is its usual shape.
    with pytest.raises(InputError, match="10,100x100 pixels, it is more than 100 times"):
        plan_parts(TRUNK, (100, 10_100))


@given(st.integers(100, 600), st.floats(1.82, 100), st.booleans())
def test_parts_cover_the_image_and_are_hardly_stretched(breadth, length, is_page):
    shape = (int(length * breadth), breadth)[:: 1 if is_page else -1]
    parts = plan_parts(TRUNK, shape)
    spans = [window[parts.axis] for window in parts.windows(shape)]
    assert (spans[0].start, spans[-1].stop) == (0, max(shape))
    assert [span.stop for span in spans[:-2]] == [span.start for span in spans[2:]]
    rows, columns = parts.joined(parts.size)
    assert 0.83 < (rows / columns) / (shape[0] / shape[1]) < 1.2


@pytest.mark.parametrize("axis", [0, 1])
def test_a_preference_for_the_centre_leaves_no_ripple_and_a_blank_gets_little(axis):
    parts = Parts(axis, 7, GRID, 1.0)
    liked = np.exp(np.asarray(spread_bias(PREFERENCE, GRID)))
    densities = np.stack([liked / liked.sum()] * parts.count)

    def along(log_pulls):
        joined = np.asarray(parts.join(Seen(densities, np.float32(log_pulls)), PREFERENCE, None))
        assert joined.shape == parts.joined(GRID)
        assert joined.sum() == pytest.approx(1, abs=1e-5)
        return joined.sum(axis=1 - axis)

    even, half = along([7] * 7), GRID[axis] // 2
    np.testing.assert_allclose(even[half - 1 : 1 - half], even[half], rtol=1e-4)
    assert even[0] < even[half] / 3

    dull = along([7, 7, 2, 2, 2, 7, 6.5])
    assert dull[4 * half] < 0.1 * dull[half] < 0.11 * dull[-half]
    assert abs(np.diff(dull[half:-half])).max() < 0.2 * dull.max()


@pytest.mark.parametrize("axis", [0, 1])
def test_features_are_joined_where_they_were_cut(axis):
    parts = Parts(axis, 4, GRID, 1.0)
    image = np.random.default_rng(0).integers(0, 256, (*parts.joined(GRID), 3), np.uint8)
    np.testing.assert_array_equal(parts.join_features(parts.cut(image)), image)
