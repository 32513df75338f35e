"""A model as one `jax.export` program, with its weights inside."""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from _affect_jax.errors import InputError
from easal_jax.base.images import Size
from easal_jax.base.sentiments import SENTIMENTS
from easal_jax.model.config import ModelConfig
from easal_jax.model.density import read_out
from easal_jax.model.easal import EASal
from easal_jax.model.fusion import Scene
from easal_jax.model.log_density import density_in_parts
from easal_jax.model.parts import Parts, plan_parts
from easal_jax.model.weights import Params

PLATFORMS = ("cpu", "cuda", "tpu")


class Program(NamedTuple):
    """A program's arguments, in order, and the parts that it cuts a long image into."""

    inputs: dict[str, jax.ShapeDtypeStruct]
    parts: Parts | None = None


def plan_program(config: ModelConfig, shape: Size | None, with_objects: bool) -> Program:
    """That for photographs of (height, width). Long ones are taken at their own size."""
    if not shape or not (parts := plan_parts(config.trunk, shape)):
        return Program(program_inputs(config, shape, with_objects))
    if with_objects:
        raise InputError(
            f"images of {shape[1]}x{shape[0]} are predicted in parts, and an exported program "
            "that does so takes no objects"
        )
    return Program({"image": jax.ShapeDtypeStruct((*shape, 3), np.uint8)}, parts)


def program_inputs(
    config: ModelConfig, shape: Size | None, with_objects: bool
) -> dict[str, jax.ShapeDtypeStruct]:
    """The arguments, in order, of a program that sees photographs of (height, width) whole."""
    inputs = {"image": jax.ShapeDtypeStruct((*config.trunk.input_size(shape), 3), np.uint8)}
    if with_objects:
        masks = *config.trunk.grid(shape), len(SENTIMENTS)
        inputs["masks"] = jax.ShapeDtypeStruct(masks, np.float32)
        inputs["counts"] = jax.ShapeDtypeStruct((2,), np.float32)
    return inputs


def serialise_program(
    config: ModelConfig, params: Params, neutral_bias: np.ndarray | None, program: Program
) -> bytearray:
    """The float32 program from its inputs to the density at the image's size."""
    network = EASal(config, "direct")

    def on_grid(image: Array, *objects: Array) -> Array:
        if program.parts:
            return density_in_parts(network, params, neutral_bias, program.parts, image)
        scene = Scene(*(part[None] for part in objects)) if objects else None
        _, intermediates = network.apply({"params": params}, image[None], scene)
        grids: Array = read_out(config.readout, params["readout"], intermediates["features"], scene)
        return grids[0]

    def density(image: Array, *objects: Array) -> Array:
        resized = jax.image.resize(on_grid(image, *objects), image.shape[:2], "linear")
        return resized / resized.sum()

    exporter = jax.export.export(jax.jit(density), platforms=PLATFORMS)
    return exporter(*program.inputs.values()).serialize()
