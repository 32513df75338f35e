"""The weights that a run starts from: pretrained or random, and any of an earlier model's."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from _affect_jax.errors import InputError, name_some
from easal_jax.model.config import ModelConfig
from easal_jax.model.folder import DESCRIPTION_FILE, StoredModel, find_model, read_model
from easal_jax.model.low_rank import fresh_updates
from easal_jax.model.readout import init_readout
from easal_jax.model.trunks import load_pretrained
from easal_jax.model.weights import Params, Weights, flatten, merge_params, unflatten
from easal_jax.training.engine.workdir import Workdir
from easal_jax.training.gaze.optimizer import check_patterns, matches


class Start(NamedTuple):
    """A model before training, the pretrained trunk under it, and what the user should know."""

    model: StoredModel
    pretrained: Params
    notes: list[str]

    @property
    def params(self) -> Params:
        """The whole network's, with any low-rank updates still apart from their kernels."""
        trunk = merge_params(self.pretrained, self.model.trunk)
        return {"trunk": trunk, "readout": self.model.readout}


def find_earlier(name: str) -> Path:
    """The model folder that `init_from` means: a finished run's, a shipped one, or itself."""
    workdir = Workdir(name)
    if Path(name, DESCRIPTION_FILE).is_file() or not workdir.holds_run:
        return find_model(name)
    workdir.refuse_scanpaths()
    if workdir.task != "saliency":
        raise InputError(f"{name}: trains a sentiment classifier; give it as data.classifier")
    if not (workdir.model / DESCRIPTION_FILE).is_file():
        raise InputError(f"{name}: this run has not finished, so init_from cannot start from it")
    return workdir.model


def make_start(model: ModelConfig, config: ConfigDict, weights: Weights) -> Start:
    """Fresh weights, under whichever of those of `config.init_from` have a place."""
    earlier = read_model(find_earlier(config.init_from)) if config.init_from else None
    if earlier and (name := earlier.config.trunk.name) != model.trunk.name:
        raise InputError(f"{config.init_from}: has the trunk {name}, not {model.trunk.name}")
    key = jax.random.key(config.seed)
    pretrained: Params = {}
    trunk, digest = {}, None
    is_pretrained = bool(earlier.trunk_digest) if earlier else config.pretrained
    if is_pretrained:
        pretrained, digest, file = load_pretrained(model.trunk, weights)
        if earlier and digest != earlier.trunk_digest:
            raise InputError(f"{file}: not the trunk weights that {config.init_from} builds on")
    else:
        images = np.zeros((1, *model.trunk.input_size(), 3), np.uint8)
        variables = jax.jit(model.trunk.module("direct").init)(key, images)
        trunk = jax.device_get(variables["params"])
    trunk = merge_params(trunk, fresh_updates(pretrained or trunk, model.trunk_rank, config.seed))
    readout = jax.device_get(jax.jit(init_readout, static_argnums=0)(model, key))
    start = Start(StoredModel(model, readout, digest, {}, trunk), pretrained, [])
    if not earlier:
        return start
    if earlier.config.trunk_rank not in (0, model.trunk_rank):
        earlier = _with_updates_in_kernels(earlier, weights)
    return _carry_over(start, earlier, config)


def _with_updates_in_kernels(model: StoredModel, weights: Weights) -> StoredModel:
    """For a run that has no place for the updates, and may load fewer blocks than they cover."""
    pretrained = load_pretrained(model.config.trunk, weights).params if model.trunk_digest else {}
    return dataclasses.replace(model, trunk=model.trunk_params(pretrained))


def _carry_over(start: Start, earlier: StoredModel, config: ConfigDict) -> Start:
    places = flatten(start.params)
    check_patterns("afresh", config.afresh, list(places), "parameter")

    def unless_afresh(model: StoredModel) -> dict[str, Any]:
        leaves = flatten({"trunk": model.trunk, "readout": model.readout})
        return {path: leaf for path, leaf in leaves.items() if not matches(path, config.afresh)}

    offered = unless_afresh(earlier)
    carried = {
        path: leaf
        for path, leaf in offered.items()
        if path in places and places[path].shape == leaf.shape
    }
    lists = {
        f"Not carried over from {config.init_from}": offered.keys() - carried.keys(),
        "Started afresh": unless_afresh(start.model).keys() - carried.keys(),
    }
    notes = [f"{why}: {name_some(sorted(paths), 100)}." for why, paths in lists.items() if paths]
    fresh = {"trunk": start.model.trunk, "readout": start.model.readout}
    params = merge_params(fresh, unflatten(carried))
    model = dataclasses.replace(
        start.model,
        readout=params["readout"],
        trunk=params.get("trunk", {}),
        trained_on=earlier.all_trained_on,
        fingerprints=earlier.all_fingerprints,
        classifier=earlier.classifier if start.model.config.readout.sentiment else None,
    )
    return Start(model, start.pretrained, notes)


def with_trained(start: StoredModel, params: Params) -> StoredModel:
    """The model that a run began with, under the parameters that it trained."""
    return dataclasses.replace(
        start,
        trunk=merge_params(start.trunk, params.get("trunk", {})),
        readout=merge_params(start.readout, params.get("readout", {})),
    )
