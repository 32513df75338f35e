"""Usage: bt_jax fit LOG... [--out=FILE]

Says how well each word fits each image, from the words that people chose. It also ranks one group
of items, such as essays, from pairs or rankings. For each image and word it gives:

  score      how well the word fits, beside the image's other words; stderr is its standard error
  degree     the word's share of the image's emotion; an image's degrees sum to 1
  presence   the chance that someone who is shown the word chooses it; use it to compare images

A log is CSV, TSV, JSON Lines, Parquet or the game's database, with one row a trial:

  image,player,shown,chosen
  dog.jpg,p1,joy|trust|fear|rage|grief|interest,joy|interest

or, for pairs, with the columns left,right,winner or winner,loser. Votes, best-worst answers and
PrefLib files are read too: see docs/bt-logs.md. For a worked example, see docs/guides/bt-score.md.
"""

from absl import flags

from _affect_jax.text import counted
from bt_jax.commands import shared
from bt_jax.commands.results import Results


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "out",
        None,
        f"The result table. {shared.TABLE_FORMATS} Without it, a summary is printed.",
        flag_values=flag_values,
    )
    flags.DEFINE_bool("wide", False, "Write one row an image.", flag_values=flag_values)
    shared.define_fit_flags(flag_values)
    flags.DEFINE_bool(
        "stderr", True, "Compute standard errors. --nostderr is faster.", flag_values=flag_values
    )
    flags.DEFINE_string(
        "by",
        None,
        "A column, such as condition, whose values are fitted apart.",
        flag_values=flag_values,
    )
    shared.define_log_flags(flag_values)
    flags.DEFINE_string(
        "players_out",
        None,
        "Also write each player's agreement with the others, to find those who click at random.",
        flag_values=flag_values,
    )


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    shared.require_logs(arguments)
    options = shared.estimator(flag_values, flag_values.stderr)
    out, players_out = flag_values.out, flag_values.players_out
    inputs = [*arguments, flag_values.exclude_players, flag_values.features]
    results = Results("fit", flag_values, inputs, {"degrees": out, "players": players_out})
    log = shared.read(flag_values, arguments, flag_values.by)
    results.hash_inputs_meanwhile(log)

    from bt_jax.fitting import summary
    from bt_jax.fitting.players import player_agreement
    from bt_jax.fitting.study import fit_study

    players = player_agreement(log) if players_out else None
    study = fit_study(log, options, flag_values.by, flag_values.features)
    lines, failed = summary.describe(study), study.not_converged()
    with results.outputs:
        if out:
            results.write_table(out, study.blocks(flag_values.wide))
        if players is not None:
            results.write_table(players_out, players)
        results.publish(
            log,
            {"not_converged": failed, **study.unmatched()},
            disconnected=study.disconnected(),
            fitted_as=study.notes(),
            position_effects=study.position_effects(),
        )
    if out:
        lines.append(f"Wrote {out}")
    else:
        lines += [*summary.preview(study), "", "--out=FILE.csv writes the whole table."]
    if players is not None:
        suspects = counted(len(players.filter("suspect")), "player")
        lines.append(f"Wrote {players_out}: {suspects} marked as suspect, and still fitted.")
    print("\n".join(lines))
    return shared.exit_status("fit", failed)
