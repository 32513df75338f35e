"""Usage: bt_jax simulate --out=LOG [--images=N] [--trials=K] [--seed=S] [--truth=FILE]

Writes the log of a simulated game on Plutchik's 24 emotion words, to try the other commands on.
"""

from absl import flags

from _affect_jax.running.cli import UsageError
from bt_jax.commands import shared
from bt_jax.commands.results import Results
from bt_jax.rules.options import SELECTIONS, WITHIN_PETAL


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, f"The log. {shared.TABLE_FORMATS}", flag_values=flag_values)
    flags.DEFINE_string(
        "truth",
        None,
        "Also write how strongly each image truly evokes each word.",
        flag_values=flag_values,
    )
    flags.DEFINE_integer("images", 60, "How many images.", lower_bound=1, flag_values=flag_values)
    flags.DEFINE_integer(
        "trials", 32, "Trials for each image.", lower_bound=1, flag_values=flag_values
    )
    flags.DEFINE_integer(
        "seed", 0, "The same seed gives the same log.", lower_bound=0, flag_values=flag_values
    )
    flags.DEFINE_enum(
        "selection",
        "paper",
        SELECTIONS,
        "How each trial's words are picked.",
        flag_values=flag_values,
    )
    flags.DEFINE_float(
        "random_share",
        0,
        "The share of players who click at random.",
        lower_bound=0,
        upper_bound=1,
        flag_values=flag_values,
    )
    flags.DEFINE_float(
        "within_petal",
        WITHIN_PETAL,
        "How closely the true feelings for two kindred words, such as fear and terror, correlate.",
        flag_values=flag_values,
    )


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    if arguments or not flag_values.out:
        raise UsageError("give the log to write as --out=FILE, and no other argument")
    tables = {"log": flag_values.out, "truth": flag_values.truth}
    results = Results("simulate", flag_values, [], tables)

    from bt_jax.fitting.simulation import Crowd, simulate

    study = simulate(
        flag_values.images,
        flag_values.trials,
        seed=flag_values.seed,
        selection=flag_values.selection,
        within_petal=flag_values.within_petal,
        crowd=Crowd(random_share=flag_values.random_share),
    )
    with results.outputs:
        results.write_table(flag_values.out, study.log.frames())
        if flag_values.truth:
            results.write_table(flag_values.truth, study.truth_blocks())
        results.publish(random_players=study.random_players)
    print(f"Wrote {len(study.log):,} trials to {flag_values.out}")
    return 0
