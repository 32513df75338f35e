"""Spreads per-image work over the cores, in order and in bounded memory."""

import collections
import itertools
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each image in flight on a CPU holds about 0.4 GB.
MAX_WORKERS = 16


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
) -> Generator[Result, None, None]:
    """Yields one result an item, with `function` running on `workers` batches at once."""
    remaining = iter(items)
    pending: collections.deque[Future[Sequence[Result]]] = collections.deque()
    pool = ThreadPoolExecutor(workers)
    try:
        while batch := list(itertools.islice(remaining, batch_size)):
            pending.append(pool.submit(function, batch))
            if len(pending) >= 2 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
