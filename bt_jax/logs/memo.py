"""Remembers the numbers of texts, which is quicker than looking each up in Polars' categories."""

import functools
from collections.abc import Callable

import numpy as np
import polars as pl

_SLOTS = 1 << 20
# For fewer texts at once, setting up the slots would take longer than the work.
_FEWEST_TEXTS = 4096


class TextMemo:
    """A cache of one whole number a text, of bounded size, that is asked for many texts at once.

    A text is known by its 64-bit hash. The chance that any two of a million different texts
    share one is 3 in 100 million.
    """

    def numbers(self, texts: pl.Series, work_out: Callable[[pl.Series], np.ndarray]) -> np.ndarray:
        """Each text's number. `work_out` is given the texts that are new, or were forgotten."""
        if len(texts) < _FEWEST_TEXTS:
            return work_out(texts)
        known_hashes, known_numbers = self._entries
        hashes = texts.hash().to_numpy().view(np.int64)
        slots = hashes & (_SLOTS - 1)
        numbers = known_numbers.take(slots)
        is_new = known_hashes.take(slots) != hashes
        if len(new := np.flatnonzero(is_new)):
            numbers[new] = work_out(texts.filter(is_new))
            known_hashes[slots[new]] = hashes[new]
            known_numbers[slots[new]] = numbers[new]
        return numbers

    @functools.cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray]:
        hashes = np.zeros(_SLOTS, np.int64)
        hashes[0] = 1  # No empty slot holds a hash that belongs in it.
        return hashes, np.zeros(_SLOTS, np.uint32)
