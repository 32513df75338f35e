"""The processes and devices that share a run. Every device holds all weights and some rows."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.experimental.compilation_cache import compilation_cache
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from _affect_jax.errors import InputError

AXIS = "data"
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


def join_processes(
    cluster: Literal["slurm", "auto"] | None = None,
    *,
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    local_devices: Sequence[int] | None = None,
) -> None:
    """Joins the run's other processes. Call it before anything else uses JAX.

    Args:
        cluster: Where JAX finds the arguments that are not given: in Slurm's variables, or with
            `auto` wherever it can, which on Cloud TPU is the metadata server. None looks nowhere.
        coordinator: HOST:PORT of process 0.
        processes: Their number.
        process_id: This one's, from 0.
        local_devices: The GPUs of its host that this process takes.
    """
    on_one_host = coordinator and coordinator.rpartition(":")[0] in _LOOPBACK
    detection = None if cluster == "auto" else cluster or "deactivate"
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            local_devices,
            cluster_detection_method=detection,
            # JAX would otherwise listen on every interface.
            coordinator_bind_address=coordinator if on_one_host else None,
        )
    except ValueError as error:
        raise InputError(f"cannot join the other processes: {error}") from error
    except KeyError as error:
        raise InputError(
            f"cannot join the other processes: the variable {error} is not set; under Slurm, "
            "start the command with srun"
        ) from error


@contextlib.contextmanager
def compiling_in_step() -> Iterator[None]:
    """Keeps several GPU processes out of JAX's cache of compiled programs, for the block.

    They divide a program's autotuning, and wait 24 hours for each other's parts. Only process 0
    writes to the cache, so with one on each node it would find the program and skip its part.
    """
    if jax.process_count() == 1 or jax.default_backend() != "gpu":
        yield
        return
    was_enabled = jax.config.values["jax_enable_compilation_cache"]
    _enable_compilation_cache(False)
    try:
        yield
    finally:
        _enable_compilation_cache(was_enabled)


def _enable_compilation_cache(enabled: bool) -> None:
    jax.config.update("jax_enable_compilation_cache", enabled)
    compilation_cache.reset_cache()  # JAX reads the setting only at its first compilation.


def is_first_process() -> bool:
    """Whether this process is the one that writes files and shows progress."""
    return jax.process_index() == 0


@contextlib.contextmanager
def together() -> Iterator[None]:
    """No process goes past the block until all have run it, and if one fails, all do."""
    failed = True
    try:
        yield
        failed = False
    finally:
        if jax.process_count() > 1:
            failures = np.flatnonzero(multihost_utils.process_allgather(np.array(failed)))
            if len(failures) and not failed:
                raise InputError(f"process {failures[0]} failed; its own message says why")


class BatchLayout:
    """How a batch lies on the devices.

    Attributes:
        mesh: One axis, over all the devices of all processes.
        accumulate: The number of micro-batches. 0 stands for 1.
        rows: The batch size, rounded up so that each device has as many rows in each micro-batch.
        local_rows: Those that this process loads.
        replicated: The sharding of weights.
        by_row: The sharding of batches.
    """

    def __init__(
        self, batch_size: int, accumulate: int = 1, devices: Sequence[jax.Device] | None = None
    ) -> None:
        devices = devices or jax.devices()
        self.mesh = Mesh(np.array(devices), (AXIS,), axis_types=(AxisType.Auto,))
        self.accumulate = accumulate or 1
        unit = self.mesh.size * self.accumulate
        self.rows = math.ceil(batch_size / unit) * unit
        self.replicated = NamedSharding(self.mesh, PartitionSpec())
        self.by_row = NamedSharding(self.mesh, PartitionSpec(AXIS))
        parts = self.by_row.addressable_devices_indices_map((self.rows,)).values()
        row_slices = [part[0] for part in parts if part]
        self.local_rows = sorted(row for rows in row_slices for row in range(self.rows)[rows])

    def replicate(self, tree: Any) -> Any:
        """Puts arrays that every process holds on every device, as copies that may be donated."""
        return jax.tree.map(
            lambda leaf: jax.make_array_from_process_local_data(self.replicated, np.array(leaf)),
            tree,
        )

    def shard(self, tree: Any) -> Any:
        """Puts this process's `local_rows` on its devices."""
        return jax.tree.map(
            lambda leaf: jax.make_array_from_process_local_data(
                self.by_row, leaf, (self.rows, *leaf.shape[1:])
            ),
            tree,
        )
