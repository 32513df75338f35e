"""Times calls and whole processes, by the clock and by the processor."""

import statistics
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from processes import measure


class Timing(NamedTuple):
    seconds: float
    processor_seconds: float
    gigabytes: float = 0.0

    def __str__(self) -> str:
        memory = f", {self.gigabytes:.2f} GB" if self.gigabytes else ""
        return f"{self.seconds:.2f} s, {self.processor_seconds:.2f} s of processor time{memory}"

    def speed_beside(self, peer: "Timing") -> str:
        """How many times as fast this is."""
        by_processor = peer.processor_seconds / self.processor_seconds
        return f"{peer.seconds / self.seconds:.2f}x by the clock, {by_processor:.2f}x by processor"


def time_call(function: Callable[[], object]) -> Timing:
    start, processor_start = time.perf_counter(), time.process_time()
    function()
    return Timing(time.perf_counter() - start, time.process_time() - processor_start)


def time_process(*command: object) -> Timing:
    usage = measure(*command)
    return Timing(usage.seconds, usage.cpu_seconds, usage.gigabytes)


def in_turns(sides: Iterable[Callable[[], Timing]], repeats: int) -> list[Timing]:
    """Each side's medians. The sides take turns, so that a busy spell slows them alike."""
    sides = list(sides)
    rounds = [[side() for side in sides] for _ in range(repeats)]
    return [
        Timing(*map(statistics.median, zip(*runs, strict=True)))
        for runs in zip(*rounds, strict=True)
    ]
