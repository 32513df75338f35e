"""Usage: bt_jax next LOG... [--selection=paper|adaptive] [--trials=K] [--images=N]

Prints, as CSV, the words to show in each image's next trial, for studies run on another platform.
A log of pairs gets pairs. --images keeps the images that need trials most.
"""

from absl import flags

from bt_jax.commands import shared
from bt_jax.commands.results import Results


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_enum(
        "selection",
        None,
        ("paper", "adaptive"),
        "The AffectI paper's rule, or the words that are expected to tell most. By default it is "
        "paper for free choices, and adaptive for pairs and other forced choices.",
        flag_values=flag_values,
    )
    flags.DEFINE_string(
        "out", None, f"Write a table instead. {shared.TABLE_FORMATS}", flag_values=flag_values
    )
    flags.DEFINE_list(
        "words",
        None,
        "All the words to choose from, with commas. By default they are the log's, "
        "or Plutchik's 24 if the log draws on those alone.",
        flag_values=flag_values,
    )
    for name, default, help_text in (
        ("size", None, "Words in each trial: by default 6, or as in the log for forced choices."),
        ("trials", 1, "Trials to give each image."),
        ("images", None, "Keep this many images: those whose scores are least certain."),
    ):
        flags.DEFINE_integer(name, default, help_text, lower_bound=1, flag_values=flag_values)
    flags.DEFINE_string(
        "features",
        None,
        "A table of numbers that describe each image, as for fit. "
        "Its images that have no trials yet are candidates too.",
        flag_values=flag_values,
    )
    flags.DEFINE_integer(
        "seed", None, "The same seed gives the same trials.", lower_bound=0, flag_values=flag_values
    )
    shared.define_log_flags(flag_values)


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    shared.require_logs(arguments)
    inputs = [*arguments, flag_values.exclude_players, flag_values.features]
    results = Results("next", flag_values, inputs, {"next trials": flag_values.out})
    log = shared.read(flag_values, arguments)

    from _affect_jax.tables import csv_text
    from bt_jax.fitting.planning import next_words

    table = next_words(
        log,
        flag_values.selection,
        vocabulary=flag_values.words,
        size=flag_values.size,
        trials=flag_values.trials,
        images=flag_values.images,
        features=flag_values.features,
        seed=flag_values.seed,
    )
    if flag_values.out:
        with results.outputs:
            results.write_table(flag_values.out, table)
            results.publish(log)
        print(f"Wrote {flag_values.out}")
    else:
        print(csv_text(table), end="")
    return 0
