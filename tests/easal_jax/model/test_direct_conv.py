import jax
import numpy as np
import pytest
import torch

from easal_jax.model.kernels.direct_conv import convolve_directly


@pytest.mark.parametrize("width", [1, 16, 23])
def test_strips_of_pixels_give_pytorchs_values_and_gradients(width):
    random = np.random.default_rng(0)
    shapes = (2, 4, width, 3), (3, 3, 3, 5), (5,)
    arrays = [random.standard_normal(shape, np.float32) for shape in shapes]
    images, kernel, bias = tensors = [torch.tensor(one, requires_grad=True) for one in arrays]
    maps = torch.conv2d(images.permute(0, 3, 1, 2), kernel.permute(3, 2, 0, 1), bias, padding=1)
    maps = maps.relu().permute(0, 2, 3, 1)
    expected = maps.detach(), *torch.autograd.grad(maps, tensors, maps)

    @jax.jit
    def ours(*arrays):
        maps, pull_back = jax.vjp(lambda *x: convolve_directly(*x, "fused_bfloat16"), *arrays)
        return maps, *pull_back(maps)

    for found, theirs in zip(ours(*arrays), expected, strict=True):
        np.testing.assert_allclose(found, theirs, rtol=1e-4, atol=1e-4)
