"""Pillow is the oracle for both quicker ways to resize."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from easal_jax.base.images import resize
from easal_jax.model import resizing

sizes = st.tuples(st.integers(1, 300), st.integers(1, 300))


@given(sizes, sizes)
def test_products_give_pillows_values(before, after):
    grid = np.random.default_rng(0).random(before, np.float32) ** 9
    ours = resizing.resize_by_products(grid, after)
    np.testing.assert_allclose(ours, resize(grid, after), rtol=2e-6, atol=1e-12)
    assert ours.flags.c_contiguous


def test_one_program_gives_pillows_pixels_for_every_size(monkeypatch):
    shapes = [(84, 126), (83, 50), (1, 1), (9, 125), (28, 42), (85, 40)]
    monkeypatch.setattr(resizing, "_MOST_CANVAS_PIXELS", 84 * 126)  # The last one does not fit.
    random = np.random.default_rng(0)
    photographs = [random.integers(256, size=(*shape, 3), dtype=np.uint8) for shape in shapes]
    expected = [resize(photograph, (28, 42)) for photograph in photographs]
    ours = resizing.resize_on_device(photographs, (28, 42), rows=8)
    np.testing.assert_array_equal(ours[:6], expected)


@given(st.tuples(st.integers(1, 40), st.integers(31, 60)))
def test_ties_are_rounded_as_pillow_rounds_them(shape):
    photograph = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    (ours,) = resizing.resize_on_device([photograph], (20, 30), rows=1)
    np.testing.assert_array_equal(ours, resize(photograph, (20, 30)))
