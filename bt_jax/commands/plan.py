"""Usage: bt_jax plan [LOG...] --images=N (--reliability=R | --difference=D)

Says how many trials and players a study needs. It learns how well people agree from a pilot's log,
or, without one, takes the players of `bt_jax simulate`.

For a worked example, see docs/guides/bt-plan.md.
"""

import dataclasses

from absl import flags

from _affect_jax.running.cli import UsageError
from bt_jax.commands import shared
from bt_jax.commands.results import Results
from bt_jax.rules.options import BETWEEN, POWER


def define_flags(flag_values: flags.FlagValues) -> None:
    for name, default, help_text in (
        (
            "reliability",
            None,
            "How well the scores should correlate with a second study's, as 0.8.",
        ),
        ("difference", None, "The true difference that `bt_jax contrast` is to find."),
        ("power", POWER, "The chance of finding that difference, at a p below 0.05."),
    ):
        flags.DEFINE_float(name, default, help_text, flag_values=flag_values)
    flags.DEFINE_enum(
        "between",
        None,
        BETWEEN,
        "Whether the difference is between two images, in presence, or two words, in score. "
        "By default it is images, if the choice was free and the difference is below 1.",
        flag_values=flag_values,
    )
    for name, number, help_text in (
        ("images", None, "How many images the study will have; 1 for a study of one group."),
        ("comparisons", 1, "How many comparisons the p is to be adjusted for."),
        ("trials_a_player", None, "Each player's trials. By default as in the pilot, or else 20."),
    ):
        flags.DEFINE_integer(name, number, help_text, lower_bound=1, flag_values=flag_values)
    flags.DEFINE_string(
        "out", None, f"The advice as one row. {shared.TABLE_FORMATS}", flag_values=flag_values
    )
    shared.define_estimator_flags(flag_values)
    shared.define_log_flags(flag_values)


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    has_one_target = (flag_values.reliability is None) != (flag_values.difference is None)
    if flag_values.images is None or not has_one_target:
        raise UsageError("give --images=N, and either --reliability=R or --difference=D")
    options, out = shared.estimator(flag_values), flag_values.out
    results = Results("plan", flag_values, [*arguments, flag_values.exclude_players], {"plan": out})
    pilot = shared.read(flag_values, arguments) if arguments else None

    import polars as pl

    from bt_jax.fitting.sample_size import plan

    advice = plan(
        pilot,
        images=flag_values.images,
        reliability=flag_values.reliability,
        difference=flag_values.difference,
        between=flag_values.between,
        power=flag_values.power,
        comparisons=flag_values.comparisons,
        trials_a_player=flag_values.trials_a_player,
        options=options,
    )
    with results.outputs:
        if out:
            results.write_table(out, pl.DataFrame([dataclasses.asdict(advice)]).drop("notes"))
        results.publish(pilot, notes=advice.notes)
    print(*advice.describe(), *([f"Wrote {out}"] if out else []), sep="\n")
    return 0
