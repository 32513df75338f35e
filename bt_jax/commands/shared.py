"""The flags and steps that several commands have in common."""

import csv
import importlib
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from _affect_jax.errors import InputError
from _affect_jax.running.cli import UsageError
from bt_jax.rules.options import MODELS, OFFERS, PRIORS, SIDES, UNRANKED, Options

if TYPE_CHECKING:
    from bt_jax.logs.record import Log

TABLE_FORMATS = "Its suffix names the format: .csv, .tsv, .parquet or .jsonl."


def define_log_flags(flag_values: flags.FlagValues) -> None:
    """Flags on how to read logs."""
    flags.DEFINE_multi_string(
        "columns",
        [],
        "Which of the log's columns stand for ours, as in image=prompt,player=worker. "
        "With nothing after it, image= fits the whole log as one group.",
        flag_values=flag_values,
    )
    flags.DEFINE_string(
        "exclude_players",
        None,
        "A file of players whose trials are left out: one a line, or a table with a player column.",
        flag_values=flag_values,
    )
    for name, help_text in {
        "keep_status": "Values of the status column whose rows are fitted, as those with ok are.",
        "drop_status": "Values of the status column whose rows are left out, besides the game's "
        "timeouts and attention checks.",
    }.items():
        flags.DEFINE_multi_string(name, [], help_text, flag_values=flag_values)
    flags.DEFINE_enum(
        "offered",
        None,
        OFFERS,
        "Whether players could choose any number of words, or none; had to choose one or more; "
        "or had to choose a set number. By default it is fixed if many answers all have the same "
        "length, and otherwise free.",
        flag_values=flag_values,
    )
    flags.DEFINE_bool(
        "unordered",
        None,
        "Players ticked boxes, so the order of the chosen words means nothing.",
        flag_values=flag_values,
    )
    flags.DEFINE_enum(
        "winner_1",
        None,
        SIDES,
        "If the winner column holds 0 and 1, the side that 1 stands for.",
        flag_values=flag_values,
    )
    flags.DEFINE_enum(
        "unranked",
        None,
        UNRANKED,
        "The items that a PrefLib order lacks were not offered (the default), or come last, "
        "as on a ballot.",
        flag_values=flag_values,
    )


def define_estimator_flags(flag_values: flags.FlagValues) -> None:
    """Flags that make `Options`."""
    flags.DEFINE_enum(
        "model",
        Options.model,
        list(MODELS),
        " ".join(f"{name} is {model.summary}." for name, model in MODELS.items()),
        flag_values=flag_values,
    )
    flags.DEFINE_enum(
        "prior",
        Options.prior,
        PRIORS,
        "What is expected of the scores before any trial. independent fits each image alone. "
        "learned finds from all images which words go together, and so needs fewer trials.",
        flag_values=flag_values,
    )
    flags.DEFINE_float(
        "prior_sd",
        Options.prior_sd,
        "How far scores are expected to spread, as a standard deviation. A smaller one pulls them "
        "more towards zero. inf is plain maximum likelihood.",
        flag_values=flag_values,
    )


def define_fit_flags(flag_values: flags.FlagValues) -> None:
    """The estimator's flags, and those for what else a fit can take into account."""
    define_estimator_flags(flag_values)
    flags.DEFINE_bool(
        "position",
        False,
        "Fit and test an effect of where a word was shown: the side, the home field, or the "
        "place on the screen.",
        flag_values=flag_values,
    )
    flags.DEFINE_string(
        "features",
        None,
        "A table of numbers that describe each image, as `easal_jax affect --features` writes. "
        "Similar images then inform each other, and those with no trials get predicted scores.",
        flag_values=flag_values,
    )


def estimator(flag_values: flags.FlagValues, stderr: bool = True) -> Options:
    """The estimator that the flags ask for."""
    position = "position" in flag_values and flag_values.position
    try:
        return Options(flag_values.model, flag_values.prior, flag_values.prior_sd, stderr, position)
    except InputError as error:
        raise UsageError(str(error)) from error


def require_logs(arguments: Sequence[str]) -> None:
    """Fails if the command line names no log."""
    if not arguments:
        raise UsageError("no log given")


def entries(values: Iterable[str]) -> list[str]:
    """The comma-separated entries of a flag that may be given several times."""
    try:
        return [entry.strip() for row in csv.reader(values) for entry in row if entry.strip()]
    except csv.Error as error:
        raise UsageError("separate a flag's entries with commas") from error


def read(flag_values: flags.FlagValues, paths: list[str], by: str | None = None) -> "Log":
    """Reads the logs as the flags say, while JAX is imported."""
    named = entries(flag_values.columns)
    columns = dict(entry.partition("=")[::2] for entry in named if "=" in entry)
    if len(columns) < len(named):
        raise UsageError("--columns takes each name once, as image=prompt,player=worker")
    from bt_jax.logs.reading import read_log

    excluded = Path(flag_values.exclude_players) if flag_values.exclude_players else ()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(importlib.import_module, "bt_jax.fitting.study")
        return read_log(
            paths,
            columns=columns,
            by=by,
            exclude_players=excluded,
            keep_status=entries(flag_values.keep_status),
            drop_status=entries(flag_values.drop_status),
            offered=flag_values.offered,
            unordered=flag_values.unordered,
            winner_1=flag_values.winner_1,
            unranked=flag_values.unranked,
            positions="position" in flag_values and flag_values.position,
        )


def exit_status(command: str, not_converged: list[str]) -> int:
    """Names the images that have no scores, if there are any."""
    from bt_jax.fitting.study import describe_failures

    if not_converged:
        print(f"bt_jax {command}: {describe_failures(not_converged)}", file=sys.stderr)
    return int(bool(not_converged))
