import itertools

import jax
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from easal_jax.model import conv
from easal_jax.model.method import fastest_method


def random_block(height, width, channels, batch=1):
    random = np.random.default_rng([height, width])
    images = random.normal(size=(batch, height, width, channels[0])).astype(np.float32)
    layers = [
        (
            random.normal(0, np.sqrt(2 / (9 * inputs)), (3, 3, inputs, outputs)).astype(np.float32),
            random.normal(0, 0.5, outputs).astype(np.float32),
        )
        for inputs, outputs in itertools.pairwise(channels)
    ]
    return images, layers


def pytorch_block(images, layers, pool):
    maps = torch.tensor(images).double().permute(0, 3, 1, 2)
    for kernel, bias in layers:
        weight = torch.tensor(kernel).double().permute(3, 2, 0, 1)
        maps = torch.conv2d(maps, weight, torch.tensor(bias).double(), padding=1).relu()
    if pool:
        maps = torch.max_pool2d(maps, 2, ceil_mode=True)
    return maps.permute(0, 2, 3, 1).numpy()


block = jax.jit(conv.conv_block, static_argnames=("pool", "method"))


@settings(max_examples=10)
@given(st.integers(1, 30), st.integers(1, 30), st.sampled_from([3, 5]), st.booleans())
def test_winograd_matches_pytorch_at_any_size(height, width, channels, pool):
    images, layers = random_block(height, width, (channels, 4, 6))
    ours = block(images, layers, pool=pool, method="tiled")
    np.testing.assert_allclose(ours, pytorch_block(images, layers, pool), atol=2e-4)


@pytest.mark.parametrize("method", ["tiled", "direct"])
@pytest.mark.parametrize("pool", [False, True])
def test_several_bands_odd_sides_and_a_batch(method, pool):
    images, layers = random_block(157, 203, (3, 4, 5, 4), batch=2)
    prepared = [(conv.prepare_kernel(kernel, method), bias) for kernel, bias in layers]
    ours = block(images, prepared, pool=pool, method=method)
    np.testing.assert_allclose(ours, pytorch_block(images, layers, pool), atol=2e-4)


def test_bfloat16_is_as_close_as_its_precision_allows():
    images, layers = random_block(20, 21, (3, 8, 8))
    ours = block(images, layers, pool=True, method="direct_bfloat16")
    assert ours.dtype == jax.numpy.bfloat16
    expected = pytorch_block(images, layers, pool=True)
    np.testing.assert_allclose(np.float32(ours), expected, atol=0.02 * expected.max())


def test_winograd_gradients_match_the_direct_ones():
    images, layers = random_block(13, 9, (4, 4))

    def gradients(method):
        def total(images, layers):
            return (block(images, layers, pool=True, method=method) ** 2).mean()

        return jax.tree.leaves(jax.jit(jax.grad(total, (0, 1)))(images, layers))

    for ours, direct in zip(gradients("tiled"), gradients("direct"), strict=True):
        np.testing.assert_allclose(ours, direct, atol=1e-4)


@pytest.mark.parametrize(
    ("backend", "method"),
    [("cpu", "tiled"), ("gpu", "direct_bfloat16"), ("tpu", "direct_bfloat16")],
)
def test_the_method_follows_the_device(monkeypatch, backend, method):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    assert fastest_method() == method
