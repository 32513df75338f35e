"""Cuts a log into chunks of a few fixed shapes, so that a new log compiles nothing.

A tile is B images and room for N trials, which they share: however unevenly trials are spread,
little is padding. It is small enough to stay in a core's cache. A chunk is S tiles, enough work
to hide the cost of a call. Images are grouped by size, so one large image pads no others.
"""

import dataclasses
import functools
import math
import os
from collections.abc import Callable, Iterator
from typing import TypeVar

import jax
import numpy as np

from _affect_jax.errors import InputError
from _affect_jax.running.parallel import ordered_map
from bt_jax.core.trials import Array, Trials
from bt_jax.core.uncertainty import Clusters
from bt_jax.fitting.chunk_shapes import MAX_WORDS_AN_IMAGE, ChunkShape, chunk_shape, padded_sizes
from bt_jax.fitting.packing import Packer, Slots, has_repeats
from bt_jax.logs.record import Log, narrowed, ranges, starts_of

MAX_PAIRS_AN_IMAGE = 50_000_000
# With a vocabulary this small, giving every image a row for every word beats looking them up.
_SHARED_VOCABULARY = 32
_BLOCK_IMAGES = 1 << 15
_Result = TypeVar("_Result")


@dataclasses.dataclass(frozen=True)
class Chunk:
    """Some images, ready for the solver.

    Attributes:
        shape: Its sizes.
        slots: Where its trials are in the log.
        trials: `Trials` with a leading axis S.
        word_slots: [S, K, N] where the trials' words are in the flattened [S, V, B].
        shown: [S, V, B] how often each word was shown.
        present: [S, V, B] 1 for the words that get a score.
        images: The images' positions in the log; `image_slots`, in the flattened [S, B].
        cells: The scores' positions in the layout; `cell_slots`, in the flattened [S, V, B].
    """

    shape: ChunkShape
    slots: Slots
    trials: Trials
    word_slots: np.ndarray
    shown: np.ndarray
    present: np.ndarray
    images: np.ndarray
    image_slots: np.ndarray
    cells: np.ndarray
    cell_slots: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        """The trials' positions in the log."""
        return self.slots.rows

    @property
    def row_slots(self) -> np.ndarray:
        """Their positions in the flattened [S, N]."""
        return self.slots.row_slots

    @property
    def is_chosen(self) -> np.ndarray:
        """[S, K, N] whether each of the trials' words was chosen."""
        return self.slots.position < np.asarray(self.trials.chosen)[:, None]

    def tally(self, values: Array) -> np.ndarray:
        """[S, V, B] each word's sum of these [S, K, N] values of the trials' words."""
        return _tally(self.word_slots, values, self.shape)

    def spread_by_image(self, by_image: np.ndarray) -> np.ndarray:
        """[S, B] this chunk's part of one factor an image, with 1 for padding."""
        values = np.ones((self.shape.tiles, self.shape.images))
        values.ravel()[self.image_slots] = by_image[self.images]
        return values

    def spread(self, by_cell: np.ndarray) -> np.ndarray:
        """[S, V, B] this chunk's part of the layout's values."""
        values = np.zeros(self.shape.scores)
        values.ravel()[self.cell_slots] = by_cell[self.cells]
        return values

    def by_cell(self, values: jax.Array | np.ndarray) -> np.ndarray:
        """The value of each of `cells`, from [S, V, B]."""
        return np.asarray(values).ravel()[self.cell_slots]

    def by_image(self, values: jax.Array | np.ndarray) -> np.ndarray:
        """The values of each of `images`, from [S, ..., B]."""
        tile, lane = np.divmod(self.image_slots, self.shape.images)
        return np.moveaxis(np.asarray(values), -1, 1)[tile, lane]

    def by_row(self, values: jax.Array | np.ndarray) -> np.ndarray:
        """The value of each of `rows`, from [S, N]."""
        return np.asarray(values).ravel()[self.row_slots]


class Layout:
    """Where each image's words and trials are. A cell is one word of one image.

    Attributes:
        log: The log.
        first_cell: [images + 1] where each image's cells start.
        word: [cells] each cell's word.
        entry_row: For each of `log.words`, which of its image's cells it is.
    """

    def __init__(self, log: Log, whole_vocabulary: bool = False) -> None:
        """With `whole_vocabulary`, an image also gets scores for the words it never showed."""
        self.log, self.whole_vocabulary = log, whole_vocabulary
        self._trial_counts = np.bincount(log.image, minlength=len(log.images))
        self._first_trial = starts_of(self._trial_counts)
        self._order = _grouped(log.image)
        if whole_vocabulary or len(log.vocabulary) <= _SHARED_VOCABULARY:
            self._sizes = np.full(len(log.images), len(log.vocabulary))
            self.word = np.tile(narrowed(np.arange(len(log.vocabulary))), len(log.images))
            self.entry_row = log.words
        else:
            self._sizes, self.word, self.entry_row = self._own_vocabularies()
        self.first_cell = starts_of(self._sizes)
        self._packer = Packer(log)
        self._plan = list(self._planned())

    @functools.cached_property
    def has_repeats(self) -> bool:
        """Whether any player has more than one trial with one image."""
        return has_repeats(self.log)

    def clusters(self, chunk: Chunk) -> Clusters | None:
        """The chunk's trials by image and player, if the log has repeats."""
        if not self.has_repeats:
            return None
        return self._packer.clusters(chunk.slots, chunk.trials, chunk.shape.words)

    def map(
        self, work: Callable[[Chunk], _Result], thresholds: np.ndarray | None = None
    ) -> Iterator[_Result]:
        """Runs `work` on each chunk, in float64, with the local devices taking turns.

        Args:
            work: Called from several threads. Its results come in a fixed order.
            thresholds: [players] each player's score for "nothing else fits"; 0 by default.
        """
        devices = jax.local_devices()

        def run(index: int) -> _Result:
            # Both settings hold for this thread alone.
            with jax.enable_x64(True), jax.default_device(devices[index % len(devices)]):
                return work(self._chunk(*self._plan[index], thresholds))

        is_large = np.array([shape.is_large for shape, _ in self._plan])
        # Past a few threads a device, they only queue for Python's interpreter lock.
        workers = 2 * max(min(os.cpu_count() or 1, 6), len(devices))
        yield from ordered_map(run, np.flatnonzero(~is_large).tolist(), workers)
        # One at a time, for memory's sake, and in the caller's thread, which Ctrl-C reaches.
        yield from map(run, np.flatnonzero(is_large).tolist())

    def _own_vocabularies(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        log, vocabulary = self.log, len(self.log.vocabulary)
        sizes, words, entry_row = [], [], np.empty_like(log.words)
        for start in range(0, len(log.images), _BLOCK_IMAGES):
            stop = min(start + _BLOCK_IMAGES, len(log.images))
            rows = self._order[self._first_trial[start] : self._first_trial[stop]]
            entries = ranges(log.first_word[rows], log.shown[rows])
            image = np.repeat(log.image[rows].astype(np.int64) - start, log.shown[rows])
            cells, cell = np.unique(image * vocabulary + log.words[entries], return_inverse=True)
            sizes.append(np.bincount(cells // vocabulary, minlength=stop - start))
            words.append((cells % vocabulary).astype(log.words.dtype))
            entry_row[entries] = cell - starts_of(sizes[-1])[image]
        return np.concatenate(sizes), np.concatenate(words), entry_row

    def _planned(self) -> Iterator[tuple[ChunkShape, list[np.ndarray]]]:
        """Each chunk's shape, and the images of each of its tiles."""
        longest = np.zeros(len(self._sizes), self.log.shown.dtype)
        np.maximum.at(longest, self.log.image, self.log.shown)
        self._check_limits(longest.astype(np.int64))
        words, trial_words, trials = padded_sizes(self._sizes, longest, self._trial_counts)
        kinds = (words << 48) + (trial_words << 32) + trials
        for kind in np.unique(kinds):
            images = np.flatnonzero(kinds == kind)
            shape = chunk_shape(*(int(size[images[0]]) for size in (words, trial_words, trials)))
            if shape.images == len(self._sizes) == 1:  # Empty tiles would cost an inverse each.
                shape = shape._replace(tiles=1)
            filled = starts_of(self._trial_counts[images])
            tiles, start = [], 0
            while start < len(images):
                fitting = int(filled.searchsorted(filled[start] + shape.trials, "right")) - 1
                tiles.append(images[start : min(start + shape.images, fitting)])
                start += len(tiles[-1])
            for start in range(0, len(tiles), shape.tiles):
                yield shape, tiles[start : start + shape.tiles]

    def _check_limits(self, longest: np.ndarray) -> None:
        pairs = self._trial_counts * longest * (longest - 1) // 2
        for amount, limit, what in (
            (self._sizes, MAX_WORDS_AN_IMAGE, "different words"),
            (
                pairs,
                MAX_PAIRS_AN_IMAGE,
                "pairs of words (its rows times its longest trial's pairs)",
            ),
        ):
            if amount.max() > limit:
                name = self.log.images[int(amount.argmax())]
                raise InputError(
                    f"image {name} has {amount.max():,} {what}; the limit is {limit:,}"
                )

    def _chunk(
        self, shape: ChunkShape, tiles: list[np.ndarray], thresholds: np.ndarray | None
    ) -> Chunk:
        log, images = self.log, np.concatenate(tiles)
        widths = np.array([len(each) for each in tiles])
        tile, lane = np.repeat(np.arange(len(tiles)), widths), ranges(0 * widths, widths)
        counts, sizes = self._trial_counts[images], self._sizes[images]
        rows = self._order[ranges(self._first_trial[images], counts)]
        filled = np.add.reduceat(counts, starts_of(widths)[:-1])
        row_slots = ranges(shape.trials * np.arange(len(tiles)), filled)

        slots = Slots(log, rows, row_slots, (shape.tiles, shape.trial_words, shape.trials))
        threshold = 0.0 if thresholds is None else thresholds[log.player[rows]]
        trials = self._packer.pack(slots, self.entry_row, np.repeat(lane, counts), threshold)

        word_slots = _word_slots(trials, shape)
        times_shown = _tally(word_slots, slots.is_shown * trials.weight[:, None], shape)
        cell_slots = ranges(tile * shape.words, sizes) * shape.images + np.repeat(lane, sizes)
        present = (times_shown > 0).astype(np.float64)
        if self.whole_vocabulary:
            present.ravel()[cell_slots] = 1
        return Chunk(
            shape,
            slots,
            trials,
            word_slots,
            times_shown,
            present,
            images=images,
            image_slots=tile * shape.images + lane,
            cells=ranges(self.first_cell[images], sizes),
            cell_slots=cell_slots,
        )


def _word_slots(trials: Trials, shape: ChunkShape) -> np.ndarray:
    first_of_tile = shape.words * shape.images * np.arange(shape.tiles)[:, None]
    slots = np.multiply(trials.words, shape.images, dtype=np.intp)
    slots += (first_of_tile + trials.image)[:, None]
    return slots


def _tally(word_slots: np.ndarray, values: Array, shape: ChunkShape) -> np.ndarray:
    sums = np.bincount(word_slots.ravel(), np.ravel(values), math.prod(shape.scores))
    return sums.reshape(shape.scores)


def _grouped(image: np.ndarray) -> np.ndarray:
    """A stable `argsort`, several times faster than NumPy's."""
    keys = image.astype(np.uint64)
    keys <<= np.uint64(32)
    keys |= np.arange(len(image), dtype=np.uint32)
    keys.sort()
    return keys.astype(np.uint32)
