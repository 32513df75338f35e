"""Low-rank updates of a trunk's kernels (Hu et al. 2022): fine-tuning that is small to store.

Beside a layer's `kernel` stands an `update` of two thin matrices, `down` and `up`. Their product is
added to the kernel before the trunk runs, so that prediction costs no more.
"""

import math

import numpy as np

from easal_jax.model.method import in_full_float32
from easal_jax.model.weights import Params, Shapes, flatten, unflatten

_KERNEL, _DOWN, _UP = "/kernel", "/update/down", "/update/up"


def update_shapes(trunk: Params, rank: int) -> Shapes:
    """By path, those of the updates for every kernel of `trunk`. Rank 0 has none."""
    shapes: Shapes = {}
    for path, leaf in flatten(trunk).items():
        if rank and path.endswith(_KERNEL):
            layer = path.removesuffix(_KERNEL)
            shapes[layer + _DOWN] = math.prod(leaf.shape[:-1]), rank
            shapes[layer + _UP] = rank, leaf.shape[-1]
    return shapes


def fresh_updates(trunk: Params, rank: int, seed: int) -> Params:
    """Updates that change nothing yet, since each `up` is zero."""
    random = np.random.default_rng(seed)
    updates = {}
    for path, shape in update_shapes(trunk, rank).items():
        spread = shape[0] ** -0.5 if path.endswith(_DOWN) else 0
        updates[path] = random.normal(0, spread, shape).astype(np.float32)
    return unflatten(updates)


def as_stored(trunk: Params) -> Params:
    """With the updates in float16, which halves their size."""
    leaves = flatten(trunk)
    updates = [path for path in leaves if path.endswith((_DOWN, _UP))]
    return unflatten(leaves | {path: np.asarray(leaves[path], np.float16) for path in updates})


@in_full_float32
def fold_updates(params: Params) -> Params:
    """The parameters as the modules take them, with each update added to its kernel."""
    leaves = flatten(params)
    layers = [path.removesuffix(_DOWN) for path in leaves if path.endswith(_DOWN)]
    for layer in layers:
        kernel = leaves[layer + _KERNEL]
        update = leaves.pop(layer + _DOWN) @ leaves.pop(layer + _UP)
        leaves[layer + _KERNEL] = kernel + update.reshape(kernel.shape)
    return unflatten(leaves) if layers else params
