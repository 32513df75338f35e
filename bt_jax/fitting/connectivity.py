"""Whether an image's comparisons tie all its words together."""

import numpy as np

from _affect_jax.errors import name_some
from bt_jax.core.trials import Trials
from bt_jax.fitting.chunks import Chunk, Layout, among_first, word_slots


def disconnected(chunk: Chunk) -> np.ndarray:
    """For each of the chunk's images, whether some words were never compared with the others."""
    links = _Links(chunk)
    return chunk.by_image(links.unreached(links.first_word(), down=True, up=True)).max(1)


def why_no_maximum(layout: Layout, chunk: Chunk, has_none_option: bool) -> dict[int, str]:
    """The cause, for each of the chunk's images whose likelihood has no finite maximum.

    It has one when every word beats every other through some chain of wins (Ford, 1957). The
    "nothing else fits" option counts as a word: it beats the unchosen and loses to the chosen.
    """
    links = _Links(chunk)
    if has_none_option:
        offered = np.isfinite(chunk.trials.threshold)[:, None]
        above = links.unreached(links.marked(offered & links.shown & ~links.chosen), down=True)
        below = links.unreached(links.marked(offered & links.chosen), up=True)
        causes = [(below, "never chosen: {}"), (above, "always chosen: {}")]
    else:
        first = links.first_word()
        wins = links.marked(links.chosen & among_first(chunk.trials, chunk.trials.shown - 1))
        loses = links.marked(links.shown & (links.position > 0) & links.chosen[:, :1])
        several = links.is_word & (links.is_word.sum(1, keepdims=True) > 1)
        causes = [
            (several & ~wins & ~loses, "never compared: {}"),
            (several & ~wins, "never wins: {}"),
            (several & ~loses, "never loses: {}"),
            (links.unreached(first, down=True, up=True), "never compared with the rest: {}"),
            (links.unreached(first, up=True), "never beat the rest: {}"),
            (links.unreached(first, down=True), "never lose to the rest: {}"),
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
    """A chunk's wins as a graph. Sets of words are [S, V, B] masks."""

    def __init__(self, chunk: Chunk) -> None:
        trials: Trials = chunk.trials
        self.is_word = chunk.shown > 0
        self.slots = word_slots(trials, chunk.shown.shape)
        self.shown = among_first(trials, trials.shown)
        self.chosen = among_first(trials, trials.chosen)
        self.position = np.arange(self.slots.shape[1])[:, None]

    def first_word(self) -> np.ndarray:
        return self.is_word & (np.cumsum(self.is_word, 1) == 1)

    def marked(self, entries: np.ndarray) -> np.ndarray:
        """The words that are at any of these [S, K, N] places in trials."""
        words = np.zeros(self.is_word.size, bool)
        words[self.slots[entries]] = True
        return words.reshape(self.is_word.shape)

    def unreached(self, reached: np.ndarray, down: bool = False, up: bool = False) -> np.ndarray:
        """The words that no chain leads to, going `down` to losers, `up` to winners, or both."""
        while (self.is_word & ~reached).any():
            hit = reached.ravel()[self.slots] & self.shown
            if down and up:
                led_to = self.shown & hit.any(1, keepdims=True) & self.chosen[:, :1]
            elif down:
                led_to = self.shown & np.logical_or.accumulate(hit & self.chosen, 1)
            else:
                led_to = self.chosen & np.logical_or.accumulate(hit[:, ::-1], 1)[:, ::-1]
            if not (fresh := led_to & ~hit).any():
                break
            reached = reached | self.marked(fresh)
        return self.is_word & ~reached
