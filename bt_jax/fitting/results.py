"""A fit's results, and the tables that show them."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from _affect_jax.errors import InputError
from _affect_jax.text import counted
from bt_jax.fitting.chunks import Chunk
from bt_jax.fitting.positions import PositionEffect
from bt_jax.fitting.problem import Problem
from bt_jax.fitting.standard_errors import StandardErrors
from bt_jax.logs.names import word_key
from bt_jax.logs.record import TIE, Log
from bt_jax.rules.options import Options
from bt_jax.rules.presence import Presence

RESULT_COLUMNS = (
    *("image", "word", "score", "stderr", "degree", "rank"),
    *("shown", "chosen", "trials", "none_rate", "predicted", "presence", "presence_stderr"),
)
WIDE_VALUES = ("degree", "score", "stderr")
MAX_WIDE_WORDS = 10_000
_BLOCK_IMAGES = 1 << 14
# Digits past these are the solver's tolerance, and would split ranks that are tied.
SCORE_DECIMALS = 7
_PRESENCE_DECIMALS = 5


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """The fit of one log.

    Attributes:
        log, options: What was fitted, and how.
        problem: The cells' layout, and the thresholds and learned prior if there are any.
        score, stderr, shown, chosen: One value a cell.
        converged: [images]. The tables have no scores for an image that did not.
        disconnected: [images] whether only the prior relates some words to the others.
        presence: One value a cell, if any trial allowed choosing nothing.
        positions: The position effect, if one was fitted.
    """

    log: Log
    options: Options
    problem: Problem
    score: np.ndarray
    stderr: np.ndarray
    shown: np.ndarray
    chosen: np.ndarray
    converged: np.ndarray
    disconnected: np.ndarray
    presence: Presence | None
    positions: PositionEffect | None

    @functools.cached_property
    def trials(self) -> np.ndarray:
        """[images] the number of trials."""
        return self._sum_by_image(self.log.count)

    @functools.cached_property
    def none_rate(self) -> np.ndarray:
        """[images] the share of trials in which nothing was chosen; NaN without trials."""
        unanswered = self._sum_by_image(self.log.count * (self.log.chosen == 0))
        return unanswered / np.where(self.trials > 0, self.trials, np.nan)

    @functools.cached_property
    def fractional(self) -> list[str]:
        """The columns of counts that ties, or fractions in the log, keep from being whole."""
        if self.log.count.dtype.kind in "iu" and (self.log.form != TIE).all():
            return []
        counts = {"shown": self.shown, "chosen": self.chosen, "trials": self.trials}
        return [name for name, values in counts.items() if (values % 1).any()]

    @property
    def lacks_words(self) -> np.ndarray:
        """[images] whether some word of the vocabulary was never shown with the image."""
        first = self.problem.layout.first_cell[:-1]
        words = np.add.reduceat(self.shown > 0, first, dtype=np.int32)
        return (words < len(self.log.vocabulary)) & (self.trials > 0)

    @property
    def notes(self) -> list[str]:
        """Sentences on how the log was fitted, for a summary."""
        notes = [self.problem.estimator.note]
        if self.options.stderr and self.problem.layout.has_repeats:
            notes.append("Some players have several trials with an image: errors allow for that.")
        if self.problem.guide is not None:
            predicted = counted(int((self.trials == 0).sum()), "image")
            notes.append(
                f"Features give each image's prior, and predict {predicted} without trials."
            )
        if self.positions is not None:
            notes.append(self.positions.describe())
        return [note for note in notes if note]

    def cells(self, words: Sequence[str | int]) -> np.ndarray:
        """[images, n] where these words' values are, or -1 where an image has no score for one.

        A word is given by its name, or by its position in the vocabulary.
        """
        layout = self.problem.layout
        has_score = (self.shown > 0) | layout.whole_vocabulary
        cells = np.full((len(self.log.images), len(words)), -1)
        for column, word in enumerate(words):
            found = np.flatnonzero(has_score & (layout.word == self._number(word)))
            cells[np.searchsorted(layout.first_cell, found, "right") - 1, column] = found
        return np.where(self.converged[:, None], cells, -1)

    def covariance(self, words: Sequence[str | int]) -> np.ndarray:
        """[images, n, n] the covariance of these words' scores; NaN where one has none."""
        if not self.options.stderr:
            raise InputError("a covariance needs a fit with standard errors")
        cells, errors = self.cells(words), StandardErrors(self.problem)
        rows = np.maximum(cells - self.problem.layout.first_cell[:-1, None], 0)
        covariance = np.empty((*cells.shape, len(words)))

        def work(chunk: Chunk) -> None:
            scores = chunk.spread(self.score)
            covariance[chunk.images] = errors.covariances(chunk, scores, rows[chunk.images])

        for _ in self.problem.map(work):
            pass
        if self.positions is not None:
            moves = self.positions.sensitivity[cells]
            covariance += moves @ self.positions.covariance @ moves.swapaxes(1, 2)
        # `stderr` has bounds that the sandwich lacks, so only the correlations are taken from it.
        unbounded = np.sqrt(np.maximum(np.diagonal(covariance, axis1=1, axis2=2), 1e-300))
        scale = np.where(cells >= 0, self.stderr[cells] / unbounded, np.nan)
        return covariance * scale[:, :, None] * scale[:, None]

    def table(self, wide: bool = False) -> pl.DataFrame:
        """One row for each image and word, strongest first; or, if `wide`, one row an image."""
        return pl.concat(self.blocks(wide))

    def blocks(self, wide: bool = False, with_presence: bool = False) -> Iterator[pl.DataFrame]:
        """`table`, some images at a time. `with_presence` keeps those columns even if empty."""
        words = len(self.log.vocabulary)
        if wide:
            check_wide_words(words)
        step = max(1, min(_BLOCK_IMAGES, (1 << 21) // words)) if wide else _BLOCK_IMAGES
        for start in range(0, len(self.log.images), step):
            stop = min(start + step, len(self.log.images))
            yield (self._wide if wide else self._long)(start, stop, with_presence)

    def _number(self, word: str | int) -> int:
        if not isinstance(word, str):
            return word
        keys = [word_key(each) for each in self.log.vocabulary]
        if word_key(word) not in keys:
            raise InputError(f"the log has no word {word}")
        return keys.index(word_key(word))

    def _long(self, start: int, stop: int, with_presence: bool) -> pl.DataFrame:
        cells, image, score, degree = self._degrees(start, stop)
        # Sorts by image, then by falling score, in one key.
        key = (image << 40) - np.rint(np.nan_to_num(score) * 10**SCORE_DECIMALS).astype(np.int64)
        order = np.argsort(key, kind="stable")
        cells, score, degree, key = cells[order], score[order], degree[order], key[order]
        rank = (_run_starts(key) - _run_starts(image) + 1).astype(np.float64)
        rank[np.isnan(score)] = np.nan
        columns = {
            "image": self.log.images.gather(image),
            "word": self.log.vocabulary.gather(self.problem.layout.word[cells]),
            "score": score,
            "stderr": self._stderrs(cells, image),
            "degree": degree,
            "rank": rank,
            "shown": self.shown[cells],
            "chosen": self.chosen[cells],
            "trials": self.trials[image],
            "none_rate": self.none_rate[image],
            **self._predicted(self.trials[image]),
            **self._presences(cells, with_presence),
        }
        return self._typed(pl.DataFrame(columns, nan_to_null=True))

    def _wide(self, start: int, stop: int, with_presence: bool) -> pl.DataFrame:
        cells, image, score, degree = self._degrees(start, stop)
        columns = {
            "image": self.log.images[start:stop],
            "trials": self.trials[start:stop],
            "none_rate": self.none_rate[start:stop],
            **self._predicted(self.trials[start:stop]),
        }
        values = dict(zip(WIDE_VALUES, (degree, score, self._stderrs(cells, image)), strict=True))
        for name, value in (values | self._presences(cells, with_presence)).items():
            grid = np.full((len(self.log.vocabulary), stop - start), np.nan)
            grid[self.problem.layout.word[cells], image - start] = value
            columns |= {
                f"{name}_{word}": row for word, row in zip(self.log.vocabulary, grid, strict=True)
            }
        return self._typed(pl.DataFrame(columns, nan_to_null=True))

    def _degrees(self, start: int, stop: int) -> tuple[np.ndarray, ...]:
        """These images' cells that have a row, and the image, score and degree of each."""
        first = self.problem.layout.first_cell[start : stop + 1]
        cells = np.arange(first[0], first[-1])
        image = np.repeat(np.arange(start, stop), np.diff(first))
        if not self.problem.layout.whole_vocabulary:
            has_row = self.shown[cells] > 0
            cells, image = cells[has_row], image[has_row]
        score = self._scores(cells, image)
        starts = np.searchsorted(image, np.arange(start, stop))
        strength = np.exp(score - np.maximum.reduceat(score, starts)[image - start])
        return cells, image, score, strength / np.add.reduceat(strength, starts)[image - start]

    def _scores(self, cells: np.ndarray, image: np.ndarray) -> np.ndarray:
        rounded = self.score[cells].round(SCORE_DECIMALS) + 0.0
        return np.where(self.converged[image], rounded, np.nan)

    def _stderrs(self, cells: np.ndarray, image: np.ndarray) -> np.ndarray:
        stderr = self.stderr[cells].astype(np.float64)
        rounded = np.where(stderr < 1e-3, stderr, stderr.round(SCORE_DECIMALS))
        return np.where(self.converged[image], rounded, np.nan)

    def _predicted(self, trials: np.ndarray) -> dict[str, np.ndarray]:
        return {} if self.problem.guide is None else {"predicted": trials == 0}

    def _presences(self, cells: np.ndarray, with_presence: bool) -> dict[str, np.ndarray]:
        if self.presence is None:
            names = ("presence", "presence_stderr") if with_presence else ()
            return {name: np.full(len(cells), np.nan) for name in names}
        return {
            "presence": self.presence.value[cells].round(_PRESENCE_DECIMALS),
            "presence_stderr": self.presence.stderr[cells].round(_PRESENCE_DECIMALS),
        }

    def _typed(self, frame: pl.DataFrame) -> pl.DataFrame:
        whole = {"rank", "shown", "chosen", "trials"}.difference(self.fractional)
        return frame.cast({name: pl.Int64 for name in whole if name in frame})

    def _sum_by_image(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.log.image, values, len(self.log.images))


def check_wide_words(words: int) -> None:
    """Fails if a table cannot have columns for so many words."""
    if words > MAX_WIDE_WORDS:
        raise InputError(
            f"{words:,} words are too many for a wide table: the limit is {MAX_WIDE_WORDS:,}"
        )


def _run_starts(keys: np.ndarray) -> np.ndarray:
    """For each of the sorted keys, the position of the first that equals it."""
    is_first = np.concatenate([[True], keys[1:] != keys[:-1]])
    return np.maximum.accumulate(np.where(is_first, np.arange(len(keys)), 0))
