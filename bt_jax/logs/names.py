"""Numbers the names of images, players and words as blocks of a log arrive."""

import collections
import unicodedata

import numpy as np
import polars as pl

from bt_jax.logs.memo import TextMemo
from bt_jax.logs.record import WORD_SEPARATOR, narrowed


def name_key(name: str) -> str:
    """What all spellings of an image's or a player's name share: `é` is one character, or two."""
    return unicodedata.normalize("NFC", name)


def name_keys(names: pl.Series) -> pl.Series:
    """`name_key` of each."""
    return names.str.normalize("NFC")


def word_key(word: str) -> str:
    """What all spellings of a word share: they may differ in letter case and in spaces."""
    return name_key(" ".join(word.split()).casefold())


class Names:
    """Gives each distinct text a number."""

    def __init__(self) -> None:
        self._categories = pl.Categories.random()
        # Polars forgets its categories once no series uses them.
        self._anchor = pl.Series(dtype=pl.Categorical(self._categories))
        self._memo = TextMemo()

    def encode(self, texts: pl.Series) -> np.ndarray:
        """The texts' numbers. A null is the empty text."""
        return self._memo.numbers(texts, self._look_up)

    def seen(self) -> pl.Series:
        """The text of each number."""
        return self._categories.to_series()

    def in_order(self) -> tuple[pl.Series, np.ndarray, list[str]]:
        """The names, sorted; each number's position among them; and those that were merged.

        A name keeps its spelling, unless it has several with one `name_key`.
        """
        texts = self.seen()
        keys = name_keys(texts)
        if (keys == texts).all():
            return *_sorted(texts), []
        is_merged = keys.is_duplicated()
        names = keys.zip_with(is_merged, texts)
        position = narrowed(names.rank("dense").to_numpy() - 1)
        return names.unique().sort(), position, keys.filter(is_merged).unique().sort().to_list()

    def _look_up(self, texts: pl.Series) -> np.ndarray:
        return texts.fill_null("").cast(self._anchor.dtype).to_physical().to_numpy()


class Words:
    """Gives each word a number, whichever way it is spelled. Blanks get `BLANK`."""

    BLANK = 0

    def __init__(self) -> None:
        self._spellings = Names()
        self._number_by_key = {"": self.BLANK}
        self._number_of_spelling = np.zeros(0, np.int32)
        self._uses = np.zeros(0, np.int64)

    def encode(self, texts: pl.Series) -> np.ndarray:
        """The words' numbers."""
        spellings = self._spellings.encode(texts)
        uses = np.bincount(spellings, minlength=len(self._uses))
        if len(uses) > len(self._uses):
            self._number_new_spellings(self._spellings.seen()[len(self._uses) : len(uses)])
        self._uses += uses
        return self._number_of_spelling.take(spellings)

    def encode_lists(self, cells: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """The words of all cells, end to end, and how many each has. Blanks are left out."""
        lists = cells.str.split(WORD_SEPARATOR) if cells.dtype == pl.String else cells
        lengths = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
        words = self.encode(lists.explode(empty_as_null=False, keep_nulls=False))
        blanks = np.flatnonzero(words == self.BLANK)
        if len(blanks):
            np.subtract.at(lengths, np.searchsorted(np.cumsum(lengths), blanks, side="right"), 1)
            words = np.delete(words, blanks)
        return words, lengths

    def number(self, word: str) -> int:
        """A word's number, or -1 if it has not been seen."""
        return self._number_by_key.get(word_key(word), -1)

    def key(self, number: int) -> str:
        """The word with this number, for a message."""
        return list(self._number_by_key)[number]

    def in_order(self, used: np.ndarray) -> tuple[pl.Series, np.ndarray, dict[str, list[str]]]:
        """The `used` words, sorted; each number's position among them; and what was merged.

        A word goes by its most frequent spelling.
        """
        spellings = collections.defaultdict(list)
        by_use = sorted(
            zip(
                self._uses.tolist(),
                self._spellings.seen(),
                self._number_of_spelling.tolist(),
                strict=True,
            ),
            reverse=True,
        )
        for _, spelling, number in by_use:
            spellings[number].append(spelling)
        variants = [spellings[number] for number in used.tolist()]
        names = [" ".join(each[0].split()) for each in variants]
        merged = {
            name: [spelling for spelling in each if spelling != name]
            for name, each in zip(names, variants, strict=True)
            if each != [name]
        }
        vocabulary, order = _sorted(pl.Series(names, dtype=pl.String))
        position = np.zeros(len(self._number_by_key), order.dtype)
        position[used] = order
        return vocabulary, position, dict(sorted(merged.items()))

    def _number_new_spellings(self, spellings: pl.Series) -> None:
        numbers = self._number_by_key
        added = [numbers.setdefault(word_key(each), len(numbers)) for each in spellings]
        self._number_of_spelling = np.append(self._number_of_spelling, np.array(added, np.int32))
        self._uses = np.pad(self._uses, (0, len(added)))


def _sorted(names: pl.Series) -> tuple[pl.Series, np.ndarray]:
    order = names.arg_sort()
    return names.gather(order), narrowed(order.arg_sort().to_numpy())
