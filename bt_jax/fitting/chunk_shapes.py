"""The few fixed shapes that images are padded to."""

from typing import Any, NamedTuple

import jax
import numpy as np

MAX_WORDS_AN_IMAGE = 12_000
# Past either size, an image is worked on in pieces, which keeps each call short and small.
_LARGE_WORDS = 1024
_LARGE_PAIRS = 1 << 22
_PIECE_PAIRS = 1 << 20
_WORDS = np.array([8, 24, 32, 64, 128, 256, 512, *range(1024, MAX_WORDS_AN_IMAGE + 256, 256)])
_TRIAL_WORDS = np.array([2, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024])
_TRIALS = np.array([4**k for k in range(1, 8)] + [m << k for k in range(13, 29) for m in (4, 6)])
_LARGE_TRIALS = np.array([1, 2, 3] + [m << k for k in range(30) for m in (4, 5, 6, 7)])


class ChunkShape(NamedTuple):
    """The sizes S, V, B, K and N."""

    tiles: int
    words: int
    images: int
    trial_words: int
    trials: int

    @property
    def scores(self) -> tuple[int, int, int]:
        """[S, V, B], the shape of a chunk's scores."""
        return self.tiles, self.words, self.images

    @property
    def is_large(self) -> bool:
        """Whether it is a single image that is worked on in pieces."""
        return self.images == 1 and bool(_is_large(self.words, self.trial_words, self.trials))

    @property
    def piece(self) -> int:
        """How many trials a piece has. It divides `trials`, in a large image."""
        return min(self.trials, 2 ** int(np.log2(_PIECE_PAIRS / self.trial_words**2)))


def padded_sizes(
    words: np.ndarray, longest: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each image's V, K and N, from its words, its longest trial and its number of trials."""
    words, trial_words = _rounded_up(words, _WORDS), _rounded_up(longest, _TRIAL_WORDS)
    usual = np.select([trial_words <= 8, trial_words <= 32], [1024, 256], 4)
    trials = np.maximum(usual, _rounded_up(counts, _TRIALS))
    is_large = _is_large(words, trial_words, trials)
    trials = np.where(is_large, _rounded_up(counts, _LARGE_TRIALS), trials)
    return words, trial_words, trials


def _is_large(words: Any, trial_words: Any, trials: Any) -> Any:
    # Each player's residuals take a row of all words.
    return (words > _LARGE_WORDS) | (trials * np.maximum(trial_words**2, words) > _LARGE_PAIRS)


def _rounded_up(sizes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return steps[np.searchsorted(steps, sizes)]


def chunk_shape(words: int, trial_words: int, trials: int) -> ChunkShape:
    """The shape for images of these padded sizes."""
    if _is_large(words, trial_words, trials):
        shape = ChunkShape(1, words, 1, trial_words, trials)
        return shape._replace(trials=-(-trials // shape.piece) * shape.piece)
    images = 32 if words <= 32 else 8 if words <= 64 else 1
    work = max(words**2 * images, trial_words**2 * trials)
    tiles = int(np.clip((1 << 19) // work, 1, 8))
    if jax.default_backend() != "cpu" and tiles > 1:  # An accelerator wants one wide tile.
        return ChunkShape(1, words, images * tiles * 32, trial_words, trials * tiles * 32)
    return ChunkShape(tiles, words, images, trial_words, trials)
