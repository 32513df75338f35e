"""The scanpath network: from a history to a mixture for the next fixation, and one for durations.

The next fixation's density is a mixture of two kinds of part:

- For each node of a grid, the static density near that node. Its weight is the static mass there
  times `exp(preference)`, where a small network gives the preference at each node.
- A few logistic bumps beside the current fixation, for saccades too short for the grid.
"""

import dataclasses
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from easal_jax.model.scanpaths.inputs import MEMORY, SLOPES, SURROUNDINGS, GazeHistory, Nodes
from easal_jax.model.weights import Params

_BUMPS = 4
_DURATION_PARTS = 3
_NARROWEST_BUMP = 0.04  # In degrees: about a pixel in OSIE.
_TYPICAL_LOG_MS = np.log(200.0).item()
_NEAR, _AROUND = 1.0, 3.0  # In degrees.
_SOFTENING = 0.1  # In square degrees. It gives a saccade of no length a logarithm.
# Beyond these, there was too little to learn from, so they count as the largest.
_LONGEST_SACCADE = 40.0
_LATEST_COUNT = 12


@dataclasses.dataclass(frozen=True)
class ScanpathConfig:
    """The widths of the layers that run at each node, and of those that run once a history."""

    node_widths: tuple[int, ...] = (32, 16)
    history_widths: tuple[int, ...] = (32, 32)


class Outlook(NamedTuple):
    """What follows each history.

    Attributes:
        preference: [batch, nodes].
        bump_logit: [batch, bumps], on the scale of `preference + log_mass`.
        bump_offset: [batch, bumps, 2], in degrees from the current fixation.
        bump_scale: [batch, bumps, 2], in degrees.
        duration_logit: [batch, parts]. The current fixation's log milliseconds are logistic too.
        duration_centre: [batch, parts].
        duration_scale: [batch, parts].
    """

    preference: Any
    bump_logit: Any
    bump_offset: Any
    bump_scale: Any
    duration_logit: Any
    duration_centre: Any
    duration_scale: Any


class ScanpathNetwork(nn.Module):
    """Gives an `Outlook`."""

    config: ScanpathConfig

    @nn.compact
    def __call__(self, nodes: Nodes, history: GazeHistory) -> Outlook:
        state = _history_features(history)
        for index, width in enumerate(self.config.history_widths):
            state = nn.silu(nn.Dense(width, precision="highest", name=f"history{index}")(state))

        def head(name: str, *shape: int) -> Array:
            small = nn.initializers.normal(0.01)
            return nn.DenseGeneral(shape, kernel_init=small, precision="highest", name=name)(state)

        by_age = self.param("by_age", nn.initializers.ones, (2, MEMORY - 2))
        hidden = _node_features(nodes, history, by_age)
        for index, width in enumerate(self.config.node_widths):
            bias = head(f"node_bias{index}", width).T[..., None]
            hidden = nn.relu(self._mix(f"node{index}", hidden, width) + bias)

        # The parts of each mixture start out unlike each other, or they would stay alike.
        bump_scales = np.geomspace(0.08, 0.6, _BUMPS, dtype=np.float32)[None, :, None]
        duration_scales = np.geomspace(0.15, 0.4, _DURATION_PARTS, dtype=np.float32)[None]
        return Outlook(
            preference=self._mix("preference", hidden, 1)[0],
            bump_logit=head("bump_logit", _BUMPS) - 3,
            bump_offset=head("bump_offset", _BUMPS, 2),
            bump_scale=_NARROWEST_BUMP + bump_scales * jnp.exp(head("bump_scale", _BUMPS, 2)),
            duration_logit=head("duration_logit", _DURATION_PARTS),
            duration_centre=_TYPICAL_LOG_MS + head("duration_centre", _DURATION_PARTS),
            duration_scale=duration_scales * jnp.exp(head("duration_scale", _DURATION_PARTS)),
        )

    def _mix(self, name: str, features: Array, width: int) -> Array:
        """A dense layer on the first axis. With nodes last, all other work is on long rows."""
        kernel = self.param(name, nn.initializers.lecun_normal(1, 0), (width, len(features)))
        return jnp.einsum("wf,fbn->wbn", kernel, features, precision="highest")


def init_scanpath_network(config: ScanpathConfig, key: Array) -> Params:
    """Random parameters."""
    nodes = Nodes(jnp.zeros((2, 1, 1)), jnp.zeros((SURROUNDINGS, 1, 1)), jnp.zeros((1, 1)))
    history = GazeHistory(
        recent=jnp.zeros((1, MEMORY, 2)),
        count=jnp.zeros(1, jnp.int32),
        surroundings=jnp.zeros((1, 2, SURROUNDINGS + SLOPES)),
        concentration=jnp.zeros(1),
    )
    return dict(ScanpathNetwork(config).init(key, nodes, history)["params"])


@jax.jit(static_argnames="config")
def apply_network(
    config: ScanpathConfig, params: Params, nodes: Nodes, history: GazeHistory
) -> Outlook:
    """The network as a pure function."""
    return Outlook(*ScanpathNetwork(config).apply({"params": params}, nodes, history))


@jax.jit(static_argnames="config")
def look_ahead(
    config: ScanpathConfig, params: Params, nodes: Nodes, history: GazeHistory, used: int
) -> Outlook:
    """`apply_network` on one image's nodes, for the first `used` histories. The rest is padding."""
    batch = len(history.count)
    # One history's layers fit in a CPU's cache, which halves the time.
    size = 1 if jax.default_backend() == "cpu" else batch
    groups = jax.tree.map(lambda rows: rows.reshape(-1, size, *rows.shape[1:]), history)

    def of_group(index: Array) -> Outlook:
        group = jax.tree.map(lambda rows: rows[index], groups)
        return Outlook(*apply_network(config, params, nodes, group))

    def fill(index: Array, outlooks: Outlook) -> Outlook:
        pairs = zip(outlooks, of_group(index), strict=True)
        return Outlook(*(whole.at[index].set(part) for whole, part in pairs))

    parts = jax.eval_shape(of_group, 0)
    empty = Outlook(*(jnp.zeros((batch // size, *part.shape), part.dtype) for part in parts))
    outlooks = jax.lax.fori_loop(0, (used + size - 1) // size, fill, empty)
    return Outlook(*(whole.reshape(batch, *whole.shape[2:]) for whole in outlooks))


def _history_features(history: GazeHistory) -> Array:
    """[batch, features]."""
    recent, is_known = history.recent, _is_known(history)
    count = jnp.minimum(history.count, _LATEST_COUNT).astype(jnp.float32)
    across, down = jnp.moveaxis(recent[:, :-1] - recent[:, 1:], -1, 0)
    log_lengths = jnp.log(_length(across, down)) * is_known[:, :-1]
    from_current = jnp.square(recent[:, 1:] - recent[:, :1]).sum(axis=-1)
    features = [
        jax.nn.one_hot(history.count, 3),
        count / _LATEST_COUNT,
        history.concentration / 2,
        history.surroundings.reshape(len(recent), -1),
        *_direction(across[:, :2], down[:, :2]),
        log_lengths[:, :2] / 2,
        log_lengths.sum(axis=1) / jnp.maximum(count, 1) / 2,
        (_nearness(from_current, _NEAR) * is_known[:, 1:]).sum(axis=1),
        (_nearness(from_current, _AROUND) * is_known[:, 1:]).sum(axis=1) / 2,
    ]
    return jnp.column_stack(features)


def _node_features(nodes: Nodes, history: GazeHistory, by_age: Array) -> Array:
    """[features, batch, nodes]. `by_age` weighs the older fixations, at each of two scales."""
    recent, is_known = history.recent, _is_known(history)

    def offset_from(age: int) -> Array:
        return nodes.position - recent[:, age].T[..., None]

    def nearness_to(age: int, reach: float) -> Array:
        across, down = offset_from(age)
        return _nearness(across**2 + down**2, reach) * is_known[:, age, None]

    def nearness_to_older(weights: Array, reach: float) -> Array:
        terms = (weight * nearness_to(age, reach) for age, weight in enumerate(weights, start=2))
        return jnp.log1p(jnp.abs(sum(terms)))

    across, down = offset_from(0)
    length = _length(across, down)
    rightward, downward = _direction(across, down)
    last_rightward, last_downward = _direction(*(recent[:, 0] - recent[:, 1]).T[..., None])
    features = [
        jnp.log(length) - 1.5,
        length / 10 - 1,
        rightward,
        downward,
        jnp.abs(rightward),
        jnp.abs(downward),
        _nearness(down**2, _NEAR),
        rightward * last_rightward + downward * last_downward,
        jnp.abs(rightward * last_downward - downward * last_rightward),
        2 * nearness_to(1, _NEAR),
        2 * nearness_to(1, _AROUND),
        2 * nearness_to_older(by_age[0], _NEAR),
        nearness_to_older(by_age[1], _AROUND),
        *nodes.surroundings,
    ]
    return jnp.stack(jnp.broadcast_arrays(*features))


def _is_known(history: GazeHistory) -> Array:
    """[batch, MEMORY]: 1 for a fixation that was made."""
    return (jnp.arange(MEMORY)[None] < history.count[:, None]).astype(jnp.float32)


def _length(across: Array, down: Array) -> Array:
    return jnp.minimum(jnp.sqrt(across**2 + down**2 + _SOFTENING), _LONGEST_SACCADE)


def _direction(across: Array, down: Array) -> tuple[Array, Array]:
    """A unit vector, which fades to 0 for the shortest saccades."""
    scale = jax.lax.rsqrt(across**2 + down**2 + _SOFTENING)
    return across * scale, down * scale


def _nearness(squared_distance: Array, reach: float) -> Array:
    """1 at no distance, and about a half at `reach`."""
    return jnp.square(1 / (1 + squared_distance / (2 * reach**2)))
