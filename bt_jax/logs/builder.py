"""Collects blocks of rows, of any forms, into one `Log`."""

import collections
from typing import Any

import numpy as np
import polars as pl

from _affect_jax.errors import InputError, name_some
from _affect_jax.tables import Table
from bt_jax.logs.forms.base import Answers, Reading
from bt_jax.logs.names import Names, name_key
from bt_jax.logs.offers import OrderWatch
from bt_jax.logs.recognition import FormBlock
from bt_jax.logs.record import RANKING, TICKS, Log, narrowed
from bt_jax.logs.row_filters import SPLIT, read_counts, with_fitted_status, without_players

ONLY_IMAGE = "all"
_GAME_COLUMNS = {"response_ms", "deal", "opponent"}


class LogBuilder:
    """Takes blocks, and then gives their log.

    Attributes:
        trials: How many it has so far.
        order: Whether the rankings follow the order shown.
    """

    def __init__(self, reading: Reading) -> None:
        self.trials = 0
        self.order = OrderWatch()
        self._reading, self._settings = reading, reading.settings
        self._names = {name: Names() for name in ("image", "player", "condition")}
        self._parts: dict[str, list[np.ndarray]] = collections.defaultdict(list)
        self._ties: dict[int, np.ndarray] = {}
        self._conditions: set[str] = set()
        self._excluded_keys: set[str] = set()
        self._notes: dict[str, None] = {}

    def add(self, block: FormBlock) -> None:
        """Checks some rows, and keeps their trials."""
        table, count = self._fitted_rows(block.table)
        answers = block.form.read(table, self._reading)
        rows = slice(None) if answers.rows is None else answers.rows
        count = count[rows] if answers.weight is None else count[rows] * answers.weight
        if len(count):
            answers = self._as_stated(block, answers, count)
            self._keep(table.rows if answers.rows is None else table.rows[rows], answers, count)
            from_game = _GAME_COLUMNS.issubset(table.ignored)
            self._parts["from_game"].append(np.full(len(count), from_game))
        if block.player_column or not block.form.is_ours:
            self._notes[_how_it_was_read(block)] = None

    def finish(self, sources: str) -> tuple[Log, np.ndarray]:
        """The log, and which of its trials the game wrote. `sources` names its files."""
        left_out, mended = self._reading.left_out, self._reading.mended
        if not self.trials:
            reasons = (f"; rows left out: {n:,} ({why})" for why, n in left_out.counts.items())
            raise InputError(f"{sources}: has no trials{''.join(reasons)}")
        excluded = self._settings.excluded_players
        if excluded and not self._excluded_keys:
            raise InputError(
                f"{sources}: has none of the players to exclude: {name_some(excluded)}"
            )

        fields: dict[str, Any] = {"merged_names": []}
        for name, names in self._names.items():
            fields[f"{name}s"], numbers, merged = names.in_order()
            fields[name] = self._joined(name, numbers)
            fields["merged_names"] += merged
        present = [np.flatnonzero(np.bincount(words)) for words in self._parts["words"]]
        used = np.unique(np.concatenate(present))
        fields["vocabulary"], numbers, fields["merged"] = self._reading.vocabulary.in_order(used)
        if self._ties:
            blocks = enumerate(self._parts["words"])
            ties = [self._ties.get(index, np.zeros(len(words), bool)) for index, words in blocks]
            fields["tied"] = np.concatenate(ties)
        fields["words"] = self._joined("words", numbers)
        fields |= {name: np.concatenate(parts) for name, parts in self._parts.items()}
        from_game = fields.pop("from_game")
        log = Log(
            **fields,
            left_out=dict(left_out.counts),
            mended=dict(mended.counts),
            lines=left_out.places | mended.places,
            absent_players=sorted({p for p in excluded if name_key(p) not in self._excluded_keys}),
            condition_column=self._settings.by or "condition",
            pooled_conditions=sorted(self._conditions) if len(self._conditions) > 1 else [],
            notes=list(self._notes),
        )
        return log, from_game

    def _fitted_rows(self, table: Table) -> tuple[Table, np.ndarray]:
        """Leaves out the rows that are no evidence, and reads the counts of the others."""
        left_out, by = self._reading.left_out, self._settings.by
        if by and SPLIT not in table.rows:
            raise InputError(f"{table.source}: has no column {by} to split by")
        table, found = without_players(table, self._settings.excluded_players, left_out)
        self._excluded_keys |= found
        table = with_fitted_status(table, self._settings, left_out)
        count = np.ones(len(table.rows), np.uint8)
        if "count" in table.rows:
            counts = read_counts(table, "count", empty=1)
            table = left_out.without(table, counts == 0, "count 0")
            count = counts.filter(counts > 0).to_numpy()
        if "image" in table.rows:
            table.refuse(pl.col("image").is_null(), "image is empty")
        if by:
            table.refuse(pl.col(SPLIT).is_null(), f"{by} is empty")
        return table, count

    def _as_stated(self, block: FormBlock, answers: Answers, count: np.ndarray) -> Answers:
        """Holds the answers to what the user said of them."""
        settings, is_ranking = self._settings, answers.form == RANKING
        if settings.positions and answers.position is None:
            raise InputError(
                f"{block.table.source}: has no position effect to estimate, "
                f"since {block.form.name} do not say where each word was shown"
            )
        if settings.offered in ("fixed", "at_least_one") and answers.rows is None:
            problem = f"nothing is chosen, which --offered={settings.offered} rules out"
            block.table.refuse(pl.Series(answers.chosen == 0), problem)
        if not is_ranking.all():
            if "unordered" in block.table.rows:
                self._notes["The rows marked unordered are read as ticks, in no order."] = None
            return answers
        if settings.unordered:
            self._notes["The chosen words are read as ticks, in no order."] = None
            return answers._replace(form=np.full_like(answers.form, TICKS))
        if settings.unordered is None and not _GAME_COLUMNS.issubset(block.table.ignored):
            self.order.add(answers, count)
        return answers

    def _keep(self, rows: pl.DataFrame, answers: Answers, count: np.ndarray) -> None:
        by, mapping = self._settings.by, self._settings.columns
        splits_conditions = (
            by and mapping[SPLIT].lower() == mapping.get("condition", "condition").lower()
        )
        if not splits_conditions:
            conditions = rows.get_column("condition", default=pl.Series([""]))
            self._conditions.update(map(name_key, conditions.unique().fill_null("")))
        if answers.tied is not None:
            self._ties[len(self._parts["words"])] = answers.tied
        fields = {name: getattr(answers, name) for name in ("shown", "chosen", "form", "words")}
        if self._settings.positions:
            fields["position"] = answers.position
        for name, names in self._names.items():
            column = SPLIT if by and name == "condition" else name
            if column in rows:
                fields[name] = narrowed(names.encode(rows[column]))
            else:
                constant = pl.Series([ONLY_IMAGE if name == "image" else ""])
                fields[name] = narrowed(names.encode(constant)).repeat(len(count))
        for name, values in {**fields, "count": count}.items():
            self._parts[name].append(values)
        self.trials += len(count)

    def _joined(self, name: str, numbers: np.ndarray) -> np.ndarray:
        return np.concatenate([numbers.take(part) for part in self._parts.pop(name)])


def _how_it_was_read(block: FormBlock) -> str:
    note = f"Read as {block.form.name}"
    if "image" not in block.table.rows:
        note += ", in one group"
    if block.player_column:
        note += f", with {block.player_column} as the player"
    if block.table.ignored:
        note += f". Columns not used: {name_some(block.table.ignored, 8)}"
    return note + "."
