"""PrefLib's orders, strict or with ties, complete or not: `.soc`, `.soi`, `.toc` and `.toi`.

    # ALTERNATIVE NAME 1: Mean Girls
    68: 2,{1,4},3

Before 2022 a file listed its alternatives as `1,Mean Girls`, and wrote `68,2,{1,4},3`.
"""

import collections
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from _affect_jax.errors import InputError
from _affect_jax.storage.text_files import read_text
from _affect_jax.tables import LINE, Table
from bt_jax.logs.forms.base import Answers, Form, Reading, refuse_long_trials
from bt_jax.logs.names import word_key
from bt_jax.logs.record import FORCED, narrowed

_NAME = re.compile(r"#\s*ALTERNATIVE\s+NAME\s+(\d+)\s*:(.*)")
_VOTERS = re.compile(r"#\s*NUMBER\s+VOTERS\s*:\s*(\d+)\s*")
_RANK = r"(?:\d+|\{(?:\d+(?:,\d+)*)?\})"
_ORDER = re.compile(rf"(\d+)[:,]({_RANK}(?:,{_RANK})*)?")
_SCHEMA: dict[str, Any] = {
    LINE: pl.Int64,
    "count": pl.String,
    "shown": pl.String,
    "tied": pl.String,
    "chosen": pl.Int64,
    "has_repeat": pl.Boolean,
}


def read_file(path: Any, reading: Reading) -> Iterable[Table]:
    """One row an order."""
    numbered = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    lines = {number: line for number, line in numbered if line}
    names, voters, orders = _parts(path, lines)
    rows = []
    for number, line in orders.items():
        if not (order := _ORDER.fullmatch("".join(line.split()))):
            raise InputError(f"{path}, line {number}: is not an order, such as 68: 2,{{1,4}},3")
        ranks = [re.findall(r"\d+", rank) for rank in re.findall(_RANK, order[2] or "")]
        if strangers := [each for rank in ranks for each in rank if each not in names]:
            raise InputError(f"{path}, line {number}: no alternative is numbered {strangers[0]}")
        rows.append((number, order[1], *_trial(ranks, names, reading.settings.unranked == "last")))
    total = sum(int(row[1]) for row in rows)
    if voters is not None and total != voters:
        raise InputError(
            f"{path}: has orders by {total:,} voters, but its header says {voters:,}, "
            "so it may be truncated. If it is whole, correct the header"
        )
    # Polars takes far longer over Python's lists than over text that it splits itself.
    frame = pl.DataFrame(rows, schema=_SCHEMA, orient="row").with_columns(
        pl.col("shown").str.split(",").list.eval(pl.element().replace(names)),
        pl.col("tied").str.split(",").list.eval(pl.element() == "True"),
    )
    return [Table(str(path), frame)]


def read_orders(table: Table, reading: Reading) -> Answers:
    """An order with one rank says nothing."""
    is_flat = table.rows["chosen"] == 0
    reading.mended.add(table, table.rows["has_repeat"] & ~is_flat, "a repeated item counts once")
    table = reading.left_out.without(table, is_flat, "ranks no item above another")
    words, shown = reading.vocabulary.encode_lists(table.rows["shown"])
    refuse_long_trials(table, shown)
    tied = table.rows["tied"].explode(empty_as_null=False).to_numpy()
    return Answers(
        shown=narrowed(shown),
        chosen=narrowed(table.rows["chosen"].to_numpy()),
        form=np.full(len(shown), FORCED, np.uint8),
        words=narrowed(words),
        tied=tied if tied.any() else None,
        rows=np.flatnonzero(~is_flat.to_numpy()),
    )


def _trial(
    ranks: list[list[str]], names: dict[str, str], unranked_are_last: bool
) -> tuple[str, str, int, bool]:
    """The cells `shown`, `tied`, `chosen` and `has_repeat` of one order. Lists have commas."""
    listed = sum(map(len, ranks))
    rank_of: dict[str, int] = {}
    for rank, alternatives in enumerate(ranks):
        rank_of |= {each: rank for each in alternatives if each not in rank_of}
    has_repeat = len(rank_of) < listed
    if unranked_are_last:
        rank_of |= {each: len(ranks) for each in names if each not in rank_of}
    order = list(rank_of.values())
    # Those in the last rank were never picked, so their tie needs no mark.
    chosen = order.index(order[-1]) if order else 0
    tied = [0 < slot < chosen and rank == order[slot - 1] for slot, rank in enumerate(order)]
    return ",".join(rank_of), ",".join(map(str, tied)), chosen, has_repeat


def _parts(path: Any, lines: dict[int, str]) -> tuple[dict[str, str], int | None, dict[int, str]]:
    """The alternatives' names by number, how many voters there should be, and the orders."""
    texts = list(lines.values())
    if texts and texts[0].isdecimal():
        size = int(texts[0])
        named = [line.partition(",")[::2] for line in texts[1 : size + 1]]
        voters, orders = None, dict(list(lines.items())[size + 2 :])
    else:
        named = [(match[1], match[2]) for line in texts if (match := _NAME.fullmatch(line))]
        stated = (int(match[1]) for line in texts if (match := _VOTERS.fullmatch(line)))
        voters = next(stated, None)
        orders = {number: line for number, line in lines.items() if not line.startswith("#")}
    if not named:
        raise InputError(f"{path}: names no alternatives, as in # ALTERNATIVE NAME 1: Mean Girls")
    return _distinct({number.strip(): name.strip() for number, name in named}), voters, orders


def _distinct(names: dict[str, str]) -> dict[str, str]:
    """Alternatives that share a name, as write-in candidates do, also get their numbers."""
    uses = collections.Counter(map(word_key, names.values()))
    return {
        number: name if name and uses[word_key(name)] == 1 else f"{name} ({number})".strip()
        for number, name in names.items()
    }


FORM = Form(
    "PrefLib's orders",
    read_orders,
    suffixes=(".soc", ".soi", ".toc", ".toi"),
    own_tables=read_file,
)
