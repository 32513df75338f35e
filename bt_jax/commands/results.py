"""A command's result files: checked before any work, and published with their run records."""

import math
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from _affect_jax.storage.outputs import Outputs
from _affect_jax.storage.provenance import sha256

if TYPE_CHECKING:
    import polars as pl

    from bt_jax.logs.record import Log


class Results:
    """The files that one run of a command writes. Each is named by its kind, such as "degrees".

    Attributes:
        outputs: The guard. Write inside `with results.outputs:`, which clears up after a failure.
    """

    def __init__(
        self,
        command: str,
        flag_values: flags.FlagValues,
        inputs: Iterable[str | None],
        tables: Mapping[str, str | None],
        others: Mapping[str, str | None] | None = None,
    ) -> None:
        from _affect_jax.tables import check_table_suffix

        for path in tables.values():
            if path is not None:
                check_table_suffix(path)
        self._flag_values = flag_values
        self._inputs = [path for path in inputs if path]
        path_by_kind = {**(others or {}), **tables}
        self._is_wanted = any(path_by_kind.values())
        self._hashing: Future[dict[str, str]] | None = None
        self.outputs = Outputs.files(f"bt_jax {command}", path_by_kind, self._inputs)

    def hash_inputs_meanwhile(self, log: "Log") -> None:
        """Starts on the hashes for the record, while the first steps of a fit leave a core idle."""
        if self._is_wanted:
            pool = ThreadPoolExecutor(1)
            self._hashing = pool.submit(self._input_hashes, log.sha256)
            pool.shutdown(wait=False)

    def write_table(self, path: str, frames: "pl.DataFrame | Iterable[pl.DataFrame]") -> None:
        """Stages a table, or its blocks."""
        from _affect_jax.tables import write_table

        self.outputs.write(path, lambda partial: write_table(partial, frames))

    def publish(
        self,
        log: "Log | None" = None,
        left_out: Mapping[str, Any] | None = None,
        hashes: Mapping[str, str] | None = None,
        **details: Any,
    ) -> None:
        """Puts the staged files in place, each with a record of the run.

        Args:
            log: The log that was read. The record says what reading it left out or merged.
            left_out: What else was left out, by reason.
            hashes: These stand in for the hashes of the input files that they name.
            **details: More fields for the record.
        """
        from bt_jax.logs.notices import recorded_changes

        if not self._is_wanted:
            return
        hashes, left_out = dict(hashes or {}), dict(left_out or {})
        if log is not None:
            hashes |= log.sha256
            left_out = {"rows": log.left_out, **left_out}
            details = recorded_changes(log) | details
        options = {
            name: str(value) if value == math.inf else value
            for name, value in self._flag_values.flag_values_dict().items()
        }
        input_hashes = self._hashing.result() if self._hashing else self._input_hashes(hashes)
        self.outputs.publish(
            options=options, input_hashes=input_hashes, left_out=left_out, **details
        )

    def _input_hashes(self, known: Mapping[str, str]) -> dict[str, str]:
        files = [path for path in self._inputs if Path(path).is_file()]
        return {path: known.get(path) or sha256(path) for path in files}
