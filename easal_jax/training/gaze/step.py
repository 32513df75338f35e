"""The losses and the one jitted step. It needs no dataset, checkpoint or input library."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.sharding import PartitionSpec
from ml_collections import ConfigDict

from easal_jax.model.config import ModelConfig
from easal_jax.model.easal import EASal
from easal_jax.model.fusion import Scene
from easal_jax.model.low_rank import fold_updates
from easal_jax.model.method import check_method, compiler_options, fastest_method
from easal_jax.model.readout import Readout
from easal_jax.model.weights import Params, merge_params
from easal_jax.training.engine.state import TrainState
from easal_jax.training.gaze.habits import HABITS, with_habits
from easal_jax.training.gaze.optimizer import hold_gate, make_optimizer
from easal_jax.training.mesh import AXIS, BatchLayout


class Batch(NamedTuple):
    """Images of one shape, in `BatchLayout.rows` rows.

    Attributes:
        inputs: uint8 images, or the float16 features of a frozen trunk.
        scene: None for a network without a sentiment branch.
        targets: [rows, *output_grid], each summing to 1.
        weights: 1 for an image, and 0 for a row that only pads.
        datasets: Each image's place among the datasets. It counts only if there are `HABITS`.
    """

    inputs: Any
    scene: Scene | None
    targets: Any
    weights: Any
    datasets: Any = None


class Totals(NamedTuple):
    """Sums over images, which the step returns as one array."""

    loss: float
    images: float
    gate: float
    images_with_objects: float


def fixation_loss(log_density: Array, targets: jax.typing.ArrayLike) -> Array:
    """`-sum(target * log(density / uniform))` over [..., rows, columns]: nats a fixation.

    A uniform density scores 0, and anything better scores below it.
    """
    _check_grids(log_density, targets)
    cells = log_density.shape[-2] * log_density.shape[-1]
    return -((log_density + jnp.log(float(cells))) * targets).sum(axis=(-2, -1))


def kl_loss(log_density: Array, targets: jax.typing.ArrayLike) -> Array:
    """`sum(target * log(target / density))` over [..., rows, columns], in nats."""
    _check_grids(log_density, targets)
    return (jax.scipy.special.xlogy(targets, targets) - log_density * targets).sum(axis=(-2, -1))


def _check_grids(log_density: Array, targets: Any) -> None:
    chex.assert_shape(log_density, (..., None, None))
    chex.assert_equal_shape([log_density, targets])


def apply_network(
    network: EASal, params: Params, inputs: Array, scene: Scene | None, key: Array | None = None
) -> Any:
    """The log-density and intermediates, of images or of their features. `key` is for dropout."""
    rngs = {} if key is None else {"dropout": key}
    if inputs.dtype == jnp.uint8:
        return network.apply({"params": fold_updates(params)}, inputs, scene, rngs=rngs)
    readout = Readout(network.config.readout, network.dropout)
    return readout.apply({"params": params["readout"]}, inputs, scene, rngs=rngs)


def _dropout_by_row(rows: Array) -> AbstractContextManager[None]:
    """Draws each row's dropout from its place in the whole batch, however that is divided."""

    def intercept(method: Any, args: Any, kwargs: Any, context: Any) -> Any:
        module = context.module
        is_dropout = isinstance(module, nn.Dropout) and context.method_name == "__call__"
        if not (is_dropout and module.rate):
            return method(*args, **kwargs)
        key = module.make_rng("dropout")

        def drop(values: Array, row: Array) -> Any:
            row_key = jax.random.fold_in(key, row)
            return method(values[None], *args[1:], rng=row_key, **kwargs)[0]

        return jax.vmap(drop)(args[0], rows)

    return nn.intercept_methods(intercept)


class Trainer:
    """Trains a network on a mesh. Its results depend on neither the mesh nor `accumulate`.

    Attributes:
        layout: Where batches and weights go.
        total_steps: Those that the schedule spans.
        step: `(state, frozen, batch)` to the next state and the `Totals`. It consumes `state`.
        validate: `(params, frozen, batch)` to the `Totals` and log-densities, without dropout.
    """

    def __init__(
        self,
        model: ModelConfig,
        config: ConfigDict,
        total_steps: int,
        layout: BatchLayout | None = None,
    ) -> None:
        self.layout = layout or BatchLayout(config.batch_size, config.accumulate)
        self.total_steps = total_steps
        self._network = EASal(model, config.method or None, rematerialise=config.rematerialise)
        self._optimizer = make_optimizer(config, total_steps)
        self._loss = kl_loss if config.loss == "kl" else fixation_loss
        self._seed = config.seed
        self._dropout = config.feature_dropout
        self._accumulate = self.layout.accumulate
        self._gate_delay = int(config.gate_delay * total_steps)
        whole = self.layout.replicated
        by_row = self.layout.by_row
        method = config.method or fastest_method()
        check_method(method)
        jit = functools.partial(
            jax.jit,
            in_shardings=(whole, whole, by_row),
            out_shardings=whole,
            compiler_options=compiler_options(method),
        )
        self.step = jit(self._step, donate_argnums=0)
        self.validate = jit(self._validate)

    def first_state(self, params: Params) -> TrainState:
        """The state before training, on the host. `layout.replicate` puts it on the devices."""
        moments = jax.jit(self._optimizer.init)(params)
        return TrainState(np.zeros((), np.int32), params, jax.device_get(moments))

    def _step(self, state: TrainState, frozen: Params, batch: Batch) -> tuple[TrainState, Array]:
        def on_device(shared: Any, rows: Any) -> Any:
            params, frozen, step = shared
            key = jax.random.fold_in(jax.random.key(self._seed), step)

            def add_gradients(sums: Any, part: Any) -> tuple[Any, None]:
                differentiate = jax.grad(self._measure, has_aux=True)
                gradients, (totals, _) = differentiate(params, frozen, *part, key)
                return jax.tree.map(jnp.add, sums, (gradients, totals)), None

            zeros = jax.tree.map(jnp.zeros_like, params), jnp.zeros(len(Totals._fields))
            sums, _ = self._scan(add_gradients, zeros, rows)
            return jax.lax.psum(sums, AXIS)

        shared = state.params, frozen, state.step
        gradients, totals = self._on_devices(on_device, shared, batch, PartitionSpec())
        images = Totals(*totals).images
        gradients = jax.tree.map(lambda total: total / images, gradients)
        with jax.numpy_dtype_promotion("standard"):  # Optax mixes step counts with floats.
            updates, moments = self._optimizer.update(
                gradients, state.optimizer_state, state.params
            )
        updates = hold_gate(updates, state.step < self._gate_delay)
        params: Any = optax.apply_updates(state.params, updates)
        return TrainState(state.step + 1, params, moments), totals

    def _validate(self, params: Params, frozen: Params, batch: Batch) -> tuple[Array, Array]:
        def on_device(shared: Any, rows: Any) -> Any:
            def add_totals(sums: Array, part: Any) -> tuple[Array, Array]:
                _, (totals, log_density) = self._measure(*shared, *part)
                return sums + totals, log_density

            sums, maps = self._scan(add_totals, jnp.zeros(len(Totals._fields)), rows)
            return jax.lax.psum(sums, AXIS), maps.reshape(-1, *maps.shape[-2:])

        outputs = PartitionSpec(), PartitionSpec(AXIS)
        totals, maps = self._on_devices(on_device, (params, frozen), batch, outputs)
        return totals, maps

    def _measure(
        self, params: Params, frozen: Params, batch: Batch, rows: Array, key: Array | None = None
    ) -> tuple[Array, tuple[Array, Array]]:
        """The summed loss; and the `Totals` and log-densities. Without a key, nothing drops out."""
        network = self._network.clone(dropout=0.0 if key is None else self._dropout)
        with _dropout_by_row(rows):
            log_density, intermediates = apply_network(
                network, merge_params(frozen, params), batch.inputs, batch.scene, key
            )
        gate = intermediates["gate"]
        scored = log_density
        if key is not None:
            members = intermediates["members"]
            if HABITS in params:
                members = with_habits(params[HABITS], members, batch.datasets)
            scored = members.mean(axis=0)  # Losses are linear in it, so each learns for itself.
        losses = self._loss(scored, batch.targets)
        has_objects = jnp.zeros_like(gate)
        if batch.scene is not None:
            has_objects = jnp.sign(jnp.asarray(batch.scene.counts)[:, 0])
        chex.assert_equal_shape([losses, gate, has_objects, batch.weights])
        terms = jnp.stack([losses, jnp.ones_like(losses), gate, has_objects])
        totals = (terms * batch.weights[None]).sum(axis=1)
        return totals[0], (totals, log_density)

    def _on_devices(self, function: Callable[..., Any], shared: Any, batch: Batch, out: Any) -> Any:
        """Calls `function(shared, (batch, row numbers))` on each device, with its own rows.

        This is spelt out so that devices exchange gradients once a step, not once a micro-batch.
        """
        specs = PartitionSpec(), PartitionSpec(AXIS)
        mapped = jax.shard_map(
            function, mesh=self.layout.mesh, in_specs=specs, out_specs=out, check_vma=False
        )
        return mapped(shared, (batch, jnp.arange(self.layout.rows)))

    def _scan(self, function: Callable[[Any, Any], Any], first: Any, rows: Any) -> Any:
        """Carries sums through one device's micro-batches."""
        if self._accumulate == 1:
            return function(first, rows)
        parts = jax.tree.map(lambda part: part.reshape(self._accumulate, -1, *part.shape[1:]), rows)
        # In a loop, XLA's CPU convolutions are several times slower. A readout alone is small.
        batch, _ = rows
        unroll = batch.inputs.dtype != jnp.uint8 and jax.default_backend() == "cpu"
        return jax.lax.scan(function, first, parts, unroll=unroll)
