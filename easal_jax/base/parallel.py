"""Spreads per-image work over the cores, in order and in bounded memory."""

import contextlib
import os
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence

from _affect_jax.running.parallel import Item, Result, ordered_map

# Each image in flight on a CPU holds about 0.4 GB.
MAX_WORKERS = 16
# An item waits for others of its kind while so many batches' worth go by.
_BATCHES_OF_PATIENCE = 16


def default_workers() -> int:
    """The cores that this process may use, which under Slurm are fewer than the machine's."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_WORKERS)


def map_batches(
    function: Callable[[list[Item]], Sequence[Result]],
    items: Iterable[Item],
    *,
    batch_size: int,
    workers: int,
    kind: Callable[[Item], Hashable] = lambda _: None,
) -> Generator[Result, None, None]:
    """Yields one result an item, in order, with `function` running on `workers` batches at once.

    The items of a batch are of one `kind`, such as the shape that a network sees them in.
    """

    def work(batch: dict[int, Item]) -> dict[int, Result]:
        return dict(zip(batch, function(list(batch.values())), strict=True))

    early: dict[int, Result] = {}
    due = 0
    with contextlib.closing(ordered_map(work, _batches(items, batch_size, kind), workers)) as done:
        for results in done:
            early |= results
            while due in early:
                yield early.pop(due)
                due += 1


def _batches(
    items: Iterable[Item], size: int, kind: Callable[[Item], Hashable]
) -> Iterator[dict[int, Item]]:
    """Each has its items by their positions."""
    unfilled: dict[Hashable, dict[int, Item]] = {}
    for position, item in enumerate(items):
        unfilled.setdefault(kind(item) if size > 1 else None, {})[position] = item
        for name, batch in list(unfilled.items()):
            if len(batch) == size or position - min(batch) >= _BATCHES_OF_PATIENCE * size:
                yield unfilled.pop(name)
    yield from unfilled.values()
