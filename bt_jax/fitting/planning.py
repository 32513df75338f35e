"""What to show next: the words for each image of a log, and the images that need trials most."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from _affect_jax.errors import InputError, name_some
from bt_jax.fitting import programs
from bt_jax.fitting.chunks import Chunk, Layout
from bt_jax.fitting.estimation import estimate, pose
from bt_jax.fitting.features import FeatureSource
from bt_jax.fitting.problem import Problem
from bt_jax.logs.names import word_key
from bt_jax.logs.notices import warn_if_pooled
from bt_jax.logs.reading import LogSource, read_log
from bt_jax.logs.record import AT_LEAST_ONE, PAIR, TIE, WORD_SEPARATOR, Log
from bt_jax.rules import plutchik
from bt_jax.rules.comparison_selection import select_comparisons
from bt_jax.rules.options import WORDS_A_TRIAL, Options, check_choice
from bt_jax.rules.selection import select_adaptive, select_paper

MAX_CELLS = 100_000_000
MAX_PLANNED_WORDS = 5000


def next_words(
    source: LogSource,
    selection: str | None = None,
    *,
    vocabulary: Sequence[str] | None = None,
    size: int | None = None,
    trials: int = 1,
    images: int | None = None,
    features: FeatureSource = None,
    seed: int | None = None,
) -> pl.DataFrame:
    """The next trials: the columns `image` and `shown`, and for pairs also `left` and `right`.

    Args:
        source: As for `read_log`.
        selection: `paper` or `adaptive`. By default it is `paper` if players were free to choose
            any number of words, and `adaptive` if the number was set.
        vocabulary: The words to choose from. By default they are the log's, or all of Plutchik's
            if the log has no others and does not keep to a few of them.
        size: How many words a trial shows: by default 6, or the log's usual number if the number
            to choose was set.
        trials: How many trials to give each image.
        images: Keeps only so many images, those whose scores are least certain, and adds the
            column `uncertainty`.
        features: As for `fit`. Its images that have no trials yet are candidates too.
        seed: For ties and the order; by default it differs each time.
    """
    log = read_log(source)
    warn_if_pooled(log)
    is_forced = not (log.is_free | (log.form == AT_LEAST_ONE)).any()
    selection = selection or ("adaptive" if is_forced else "paper")
    check_choice("selection", selection, ("paper", "adaptive"))
    if size is None:
        size = int(np.bincount(log.shown).argmax()) if is_forced else WORDS_A_TRIAL
    if min(size, trials, 1 if images is None else images) < 1:
        raise InputError("size, trials and images must be at least 1")
    widened = with_vocabulary(log, vocabulary)
    size = min(size, len(widened.vocabulary))
    rng = np.random.default_rng(seed)
    if selection == "adaptive" and is_forced and size > 1:
        words = _comparisons(widened, rng, size, trials, own_words=vocabulary is None)
    else:
        _check_size(widened, size, trials)
        choose = _adaptive_trials if selection == "adaptive" else _paper_trials
        words = choose(widened, rng, size, trials)

    listed = pl.DataFrame({"image": log.images})
    if images is not None or features is not None:
        listed = _by_uncertainty(log, features, rng).head(images or MAX_CELLS)
        number = listed["number"].to_numpy()
        is_new = number >= len(log.images)
        words = words[np.where(is_new, 0, number)]
        unseen = np.zeros((int(is_new.sum()), len(widened.vocabulary)))
        words[is_new] = _by_the_papers_rule(unseen, unseen, rng, size, trials)
    columns = [widened.vocabulary.gather(each) for each in words.reshape(-1, size).T]
    table = listed[np.repeat(np.arange(len(listed)), trials)].drop("number", strict=False)
    shown = {"shown": pl.concat_str(columns, separator=WORD_SEPARATOR)}
    if size == 2 and np.isin(log.form, (PAIR, TIE)).all():
        shown |= {"left": pl.lit(columns[0]), "right": pl.lit(columns[1])}
    return table.select("image", **shown).hstack(table.drop("image"))


def adaptive_words(log: Log, rng: np.random.Generator, size: int = WORDS_A_TRIAL) -> np.ndarray:
    """[images, size] `select_adaptive` on the log's `posteriors`."""
    return _adaptive_trials(log, rng, size, 1)[:, 0]


def posteriors(log: Log) -> Iterator[tuple[np.ndarray, ...]]:
    """Some images at a time, with their scores and covariances under `luce`, prior learned."""
    problem, guess = pose(log, Options("luce", "learned"))
    words = len(log.vocabulary)

    def posterior(chunk: Chunk) -> tuple[np.ndarray, ...]:
        scores = problem.solve(chunk, guess).scores
        covariance = chunk.by_image(problem.run(programs.covariances, chunk, scores))
        return chunk.images, chunk.by_image(scores)[:, :words], covariance[:, :words, :words]

    yield from problem.map(posterior)


def _check_size(log: Log, size: int, trials: int) -> None:
    if len(log.images) * max(len(log.vocabulary), size * trials) > MAX_CELLS:
        raise InputError(f"images times words, known or to show, must be at most {MAX_CELLS:,}")


def _adaptive_trials(log: Log, rng: np.random.Generator, size: int, trials: int) -> np.ndarray:
    """[images, trials, size]."""
    selected = np.empty((len(log.images), trials, size), np.int32)
    for images, scores, covariance in posteriors(log):
        pending = np.zeros(scores.shape)
        for trial in range(trials):
            words = select_adaptive(scores, covariance, rng, size, pending if trial else None)
            selected[images, trial] = words
            pending[np.arange(len(images))[:, None], words] += 1
    return selected


def _paper_trials(log: Log, rng: np.random.Generator, size: int, trials: int) -> np.ndarray:
    """[images, trials, size]."""

    def counts(chunk: Chunk) -> tuple[np.ndarray, ...]:
        chosen = chunk.tally(chunk.is_chosen * chunk.trials.weight[:, None])
        return chunk.images, chunk.by_image(chunk.shown), chunk.by_image(chosen)

    words = len(log.vocabulary)
    selected = np.empty((len(log.images), trials, size), np.int32)
    for images, shown, chosen in Layout(log.with_ties_split(), whole_vocabulary=True).map(counts):
        selected[images] = _by_the_papers_rule(
            shown[:, :words], chosen[:, :words], rng, size, trials
        )
    return selected


def _by_the_papers_rule(
    shown: np.ndarray, chosen: np.ndarray, rng: np.random.Generator, size: int, trials: int
) -> np.ndarray:
    """A planned trial counts as shown, and leaves each word's rate as it is."""
    rate, shown, selected = chosen / np.maximum(shown, 1e-12), shown.copy(), []
    for trial in range(trials):
        selected.append(select_paper(shown, rate * shown if trial else chosen, rng, size))
        shown[np.arange(len(shown))[:, None], selected[-1]] += 1
    return np.stack(selected, axis=1)


def _comparisons(
    log: Log, rng: np.random.Generator, size: int, trials: int, own_words: bool
) -> np.ndarray:
    """[images, trials, size]. With `own_words`, groups that share no word keep to their own."""
    if trials * size > MAX_PLANNED_WORDS:
        raise InputError(f"trials times size must be at most {MAX_PLANNED_WORDS:,}")
    image = np.repeat(log.image, log.shown)
    image_of_word = np.full(len(log.vocabulary), -1)
    image_of_word[log.words] = image
    is_apart = (
        own_words and (image_of_word >= 0).all() and (image_of_word[log.words] == image).all()
    )
    if not is_apart:
        _check_size(log, size, trials)
    elif size > (fewest := np.bincount(image_of_word).min()):
        raise InputError(f"size is {size}, but one group has only {fewest} words")
    layout = Layout(log.with_ties_split(), whole_vocabulary=not is_apart)
    problem = Problem(layout, "bt", Options.prior_sd)

    def posterior(chunk: Chunk) -> tuple[np.ndarray, ...]:
        scores = problem.solve(chunk).scores
        covariance = problem.run(programs.covariances, chunk, scores)
        arrays = [chunk.spread(layout.word), np.asarray(scores), covariance, chunk.present]
        return chunk.images, *map(chunk.by_image, arrays)

    selected = np.empty((len(log.images), trials, size), np.int32)
    for images, words, scores, covariance, present in problem.map(posterior):
        rows = select_comparisons(scores, covariance, present > 0, rng, size, trials)
        selected[images] = np.take_along_axis(words[:, None], rows, axis=2)
    return selected


def _by_uncertainty(log: Log, features: FeatureSource, rng: np.random.Generator) -> pl.DataFrame:
    """`image`, its `number` and the root mean square of its scores' errors, highest first."""
    fitted = estimate(log, features=features)
    first_cell = fitted.problem.layout.first_cell[:-1]
    prior_variance = fitted.options.prior_sd**2
    variance = np.where(fitted.stderr > 0, fitted.stderr.astype(float) ** 2, prior_variance)
    uncertainty = np.sqrt(
        np.add.reduceat(variance, first_cell) / np.diff([*first_cell, len(variance)])
    )
    order = np.lexsort((rng.random(len(uncertainty)), -uncertainty.round(4)))
    columns = {"image": fitted.log.images.gather(order), "uncertainty": uncertainty[order].round(4)}
    return pl.DataFrame(columns | {"number": order})


def with_vocabulary(log: Log, vocabulary: Sequence[str] | None) -> Log:
    """Adds the words that no trial has shown yet."""
    own = {word_key(word): word for word in log.vocabulary}
    if vocabulary is None:
        # A study on all of Plutchik's words would have moved on, and not shown a few twice over.
        most_shown = np.bincount(log.image, log.shown * log.count.astype(float)).max()
        is_repeated = most_shown >= 2 * len(own)
        is_few = 2 * len(own) <= len(plutchik.WORDS) or (log.shown == len(own)).all()
        if (is_few and is_repeated) or not plutchik.on_the_wheel(own):
            return log
        vocabulary = plutchik.WORDS
    wanted = {word_key(word): word.strip() for word in vocabulary if word.strip()}
    if strangers := [word for key, word in own.items() if key not in wanted]:
        raise InputError(f"the log has words that the vocabulary lacks: {name_some(strangers)}")
    return dataclasses.replace(log, vocabulary=pl.Series(list((own | wanted | own).values())))
