"""A GPU or TPU rounds the factors of every product that does not ask for the highest precision."""

import re

import jax
import jax.numpy as jnp
import pytest

from easal_jax.model.classifiers.affect.siglip import SigLIPConfig
from easal_jax.model.classifiers.googlenet import GoogLeNet, GoogLeNetConfig
from easal_jax.model.config import ModelConfig, ReadoutConfig
from easal_jax.model.density import smooth_density
from easal_jax.model.easal import EASal
from easal_jax.model.fusion import Scene
from easal_jax.model.low_rank import fold_updates
from easal_jax.model.trunks.dinov2 import DINOv2Config
from easal_jax.model.trunks.vgg import VGG16Config

DINOV2 = DINOv2Config((32, 32), width=8, heads=1, depth=1, layers=(1,))
VGG = VGG16Config((32, 32), widths=(2,) * 5)


def rounded_products(function, *arguments):
    """Those of the function and of its gradient."""
    differentiated = jax.jit(jax.grad(jax.jit(function)))
    text = differentiated.trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", text)
    assert products
    return [product for product in products if product.count("HIGHEST") != 2]


def rounded_in(module, *inputs, output=lambda result: result[0]):
    variables = jax.eval_shape(module.init, jax.random.key(0), *inputs)
    return rounded_products(lambda x: (output(module.apply(x, *inputs)) ** 2).sum(), variables)


@pytest.mark.parametrize(
    ("trunk", "fusion"), [(VGG, "intermediate"), (DINOV2, "early"), (DINOV2, "late")]
)
def test_a_gaze_model(trunk, fusion):
    readout = ReadoutConfig(fusion=fusion, dilations=(1,))
    scene = Scene(jnp.ones((1, *trunk.grid(), 3)), jnp.ones((1, 2)))
    module, images = (
        EASal(ModelConfig(trunk, readout), "direct"),
        jnp.ones((1, *trunk.input_size(), 3)),
    )
    assert not rounded_in(module, images, scene, output=lambda result: smooth_density(result[0]))


def test_the_classifiers():
    siglip = SigLIPConfig((32, 32), width=8, heads=1, depth=1).module("direct")
    assert not rounded_in(siglip, jnp.ones((1, 32, 32, 3)))
    assert not rounded_in(GoogLeNet(GoogLeNetConfig(blocks=1)), jnp.ones((1, 32, 32, 3)))


def test_low_rank_updates():
    update = {"down": jnp.ones((4, 2)), "up": jnp.ones((2, 4))}
    params = {"layer": {"kernel": jnp.ones((4, 4)), "update": update}}
    assert not rounded_products(lambda x: fold_updates(x)["layer"]["kernel"].sum(), params)
