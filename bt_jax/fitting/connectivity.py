"""Whether an image's comparisons tie all its words together."""

import functools
from collections.abc import Callable

import numpy as np

from _affect_jax.errors import name_some
from bt_jax.core.trials import Trials
from bt_jax.fitting.chunks import Chunk, Layout


def disconnected(chunk: Chunk) -> np.ndarray:
    """For each of the chunk's images, whether some words were never compared with the others."""
    links = _Links(chunk)
    return chunk.by_image(links.unlinked().max(1))


def why_no_maximum(layout: Layout, chunk: Chunk, has_none_option: bool) -> dict[int, str]:
    """The cause, for each of the chunk's images whose likelihood has no finite maximum.

    It has one when every word beats every other through some chain of wins (Ford, 1957). The
    "nothing else fits" option counts as a word: it beats the unchosen and loses to the chosen.
    """
    links = _Links(chunk)
    if has_none_option:
        offered = np.isfinite(chunk.trials.threshold)[:, None]
        beat_none = offered & links.chosen
        if chunk.trials.must_choose is not None:
            beat_none &= ~chunk.trials.must_choose[:, None] | (links.level > 0)
        above = links.unreached(links.marked(offered & links.shown & ~links.chosen), links.below)
        below = links.unreached(links.marked(beat_none), links.above)
        causes = [(below, "never chosen: {}"), (above, "always chosen: {}")]
    else:
        first = links.first_word()
        wins = links.marked(links.above(links.shown))
        loses = links.marked(links.below(links.shown))
        several = links.is_word & (links.is_word.sum(1, keepdims=True) > 1)
        causes = [
            (several & ~wins & ~loses, "never compared: {}"),
            (several & ~wins, "never wins: {}"),
            (several & ~loses, "never loses: {}"),
            (links.unlinked(), "never compared with the rest: {}"),
            (links.unreached(first, links.above), "never beat the rest: {}"),
            (links.unreached(first, links.below), "never lose to the rest: {}"),
        ]
    found: dict[int, str] = {}
    for culprits, cause in causes:
        by_image = chunk.by_image(culprits)
        for index in np.flatnonzero(by_image.any(1)):
            image = int(chunk.images[index])
            if image not in found:
                words = layout.word[layout.first_cell[image] + np.flatnonzero(by_image[index])]
                found[image] = cause.format(
                    name_some(layout.log.vocabulary.gather(words).to_list(), 3)
                )
    return found


class _Links:
    """A chunk's wins as a graph. Sets of words are [S, V, B] masks; places in trials, [S, K, N]."""

    def __init__(self, chunk: Chunk) -> None:
        self._trials: Trials = chunk.trials
        self._position = chunk.slots.position
        self.is_word = chunk.shown > 0
        self.slots = chunk.word_slots
        self.shown = chunk.slots.is_shown
        self.chosen = chunk.is_chosen

    @functools.cached_property
    def level(self) -> np.ndarray:
        """A word beats those of a higher level."""
        if self._trials.level is not None:
            return np.asarray(self._trials.level)
        return np.minimum(self._position, np.asarray(self._trials.chosen)[:, None])

    @functools.cached_property
    def _is_tied(self) -> np.ndarray:
        """The words that were called equal to another, and so both beat it and lose to it."""
        follows = self.shown & (self.level < self._position)
        follows &= self.level < np.asarray(self._trials.chosen)[:, None]
        if self._trials.is_unordered is not None:
            follows &= ~np.asarray(self._trials.is_unordered)[:, None]
        return follows | np.roll(follows, -1, axis=1)

    @functools.cached_property
    def _compares(self) -> np.ndarray:
        """[S, 1, N] whether a trial compares any words. Then it links them all."""
        if self._trials.level is None:
            return self.chosen[:, :1]
        return (self.shown & ((self.level > 0) | self._is_tied)).any(1, keepdims=True)

    def below(self, hit: np.ndarray) -> np.ndarray:
        """The places that lose to any of these."""
        best = np.where(hit, self.level, len(self._position)).min(1, keepdims=True)
        return self.shown & ((self.level > best) | (self._is_tied & (self.level == best)))

    def above(self, hit: np.ndarray) -> np.ndarray:
        """The places that beat any of these."""
        worst = np.where(hit, self.level, -1).max(1, keepdims=True)
        return self.shown & ((self.level < worst) | (self._is_tied & (self.level == worst)))

    def first_word(self) -> np.ndarray:
        rows = np.arange(self.is_word.shape[1])[:, None]
        return self.is_word & (rows == self.is_word.argmax(1, keepdims=True))

    def marked(self, entries: np.ndarray) -> np.ndarray:
        """The words that are at any of these [S, K, N] places in trials."""
        words = np.zeros(self.is_word.size, bool)
        words[self.slots.compress(entries.ravel())] = True
        return words.reshape(self.is_word.shape)

    def unreached(
        self, reached: np.ndarray, step: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """The words that no chain of steps, `below` or `above`, leads to from those `reached`."""
        while (self.is_word & ~reached).any():
            hit = reached.take(self.slots) & self.shown
            if not (fresh := step(hit) & ~hit).any():
                break
            reached = reached | self.marked(fresh)
        return self.is_word & ~reached

    def unlinked(self) -> np.ndarray:
        """The words that no chain of comparisons, won or lost, leads to from the first."""
        return self.unreached(self.first_word(), self._compared_with)

    def _compared_with(self, hit: np.ndarray) -> np.ndarray:
        return self.shown & (hit.any(1, keepdims=True) & self._compares)
