"""Writes a checkpoint or a model as a folder that describes itself."""

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax

from _affect_jax.errors import InputError, warn_of_data
from _affect_jax.storage.files import StrPath, write_json
from _affect_jax.storage.provenance import sha256
from easal_jax.base.images import Size
from easal_jax.base.sentiments import SENTIMENTS
from easal_jax.model.config import ModelConfig
from easal_jax.model.folder import DESCRIPTION_FILE, StoredModel, find_model, read_model
from easal_jax.model.pretrained import assign_weights, checked_params
from easal_jax.model.weights import Params, Weights
from easal_jax.training.exporting.model_output import ModelOutput
from easal_jax.training.exporting.stablehlo import (
    PLATFORMS,
    Program,
    plan_program,
    program_inputs,
    serialise_program,
)

FORMAT_VERSION = 1
INPUTS_FILE = "inputs.json"
_COMMAND = "easal_jax export"
_RESIZED = "by Pillow's bilinear filter"
_MEANINGS = {
    "image": f"The upright RGB photograph as [height, width, 3], resized {_RESIZED}.",
    "masks": f"For each of {', '.join(SENTIMENTS)}: the union of the objects' masks as 0 and 1, "
    f"resized to [rows, columns] {_RESIZED}. Zeros if there are no objects.",
    "counts": "The number of objects, and the number of different sentiments among them.",
}


class Exported(NamedTuple):
    """The model's folder, the checkpoint's step if it came from one, and any StableHLO files."""

    folder: Path
    step: int | None
    programs: list[Path]


def export(
    out: StrPath,
    *,
    workdir: StrPath | None = None,
    step: int | None = None,
    model: StrPath | None = None,
    stablehlo: bool = False,
    shapes: Sequence[Size] = (),
    with_objects: bool = False,
    weights: Weights = None,
) -> Exported:
    """Writes a folder that `load` takes, replacing an earlier export there.

    Args:
        out: The folder.
        workdir: That of a training run, which may still be going.
        step: One of its checkpoints; by default the latest, or the finished model.
        model: In place of `workdir`, a shipped model's name or a model folder.
        stablehlo: Also write `jax.export` files, which hold all weights and need only JAX.
        shapes: Photographs' (height, width). Each input shape that they lead to gets a file.
        with_objects: Whether those files also take the sentiment masks and the counts.
        weights: As for `load`.
    """
    if (workdir is None) == (model is None) or (step is not None and workdir is None):
        raise InputError("give either a workdir, with or without a step, or a model")
    if (shapes or with_objects) and not stablehlo:
        raise InputError("shapes and with_objects need stablehlo")
    if any(len(shape) != 2 or min(shape) < 1 for shape in shapes):
        raise InputError("each shape must be a height and a width of at least 1")
    out = Path(out)
    name = str(workdir if model is None else model)
    if model is None:
        from easal_jax.training.exporting.source import model_in_workdir  # Slow to import.

        stored, source, step = model_in_workdir(name, step)
    else:
        source = find_model(name)
        stored = read_model(source)
    if with_objects and not stored.config.readout.sentiment:
        raise InputError(f"{name} was trained without objects, so it takes no masks")
    if with_objects and not stored.uses_objects:
        warn_of_data(f"Objects do not change the map of {name}, so its program ignores the masks.")
    programs = _plan_programs(stored.config, shapes, with_objects) if stablehlo else {}
    description = source / DESCRIPTION_FILE
    folder = ModelOutput(_COMMAND, out, stored, [INPUTS_FILE, *programs], [description])

    params = _all_params(stored, name, weights) if stablehlo else {}
    network = stored.config if stored.uses_objects else stored.config.without_sentiment()
    described = {}
    with folder.outputs as outputs:
        for file, program in programs.items():
            serialised = serialise_program(network, params, stored.neutral_bias, program)
            folder.write_bytes({file: serialised})
            described[file] = _describe_program(program.inputs, serialised)
        content = _describe_model(stored) | {"stablehlo": described}
        outputs.write(out / INPUTS_FILE, functools.partial(write_json, content=content))
        options = {
            "workdir": workdir,
            "step": step,
            "model": model,
            "stablehlo": stablehlo,
            "shapes": list(shapes),
            "with_objects": with_objects,
        }
        hashes = {str(description): sha256(description)}
        folder.publish(stored, options=options, input_hashes=hashes, left_out={})
    return Exported(out, step, [out / file for file in programs])


def _plan_programs(
    config: ModelConfig, shapes: Sequence[Size], with_objects: bool
) -> dict[str, Program]:
    """Each StableHLO file's, by its name. Several shapes may lead to one file."""
    given_or_usual: Sequence[Size | None] = shapes or (None,)
    programs = {}
    for shape in given_or_usual:
        program = plan_program(config, shape, with_objects)
        height, width, _ = program.inputs["image"].shape
        programs[f"model_{width}x{height}.stablehlo"] = program
    return programs


def _all_params(model: StoredModel, name: str, weights: Weights) -> Params:
    files = assign_weights(weights, [model])
    pretrained = checked_params(name, model.config.trunk, model.trunk_digest, files)
    return {"trunk": model.trunk_params(pretrained), "readout": model.readout}


def _describe_model(model: StoredModel) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "inputs": _describe_inputs(program_inputs(model.config, None, model.uses_objects)),
        "keeps_proportions": model.config.trunk.keep_proportions,
        "output": "The float32 density of fixations as [height, width], which sums to 1.",
    }


def _describe_program(inputs: dict[str, jax.ShapeDtypeStruct], content: bytearray) -> Any:
    return {
        "inputs": _describe_inputs(inputs),
        "platforms": PLATFORMS,
        "jax_version": jax.__version__,
        "sha256": hashlib.sha256(content).hexdigest(),
    }


def _describe_inputs(inputs: dict[str, jax.ShapeDtypeStruct]) -> list[dict[str, Any]]:
    return [
        {"name": name, "dtype": str(one.dtype), "shape": one.shape, "meaning": _MEANINGS[name]}
        for name, one in inputs.items()
    ]
