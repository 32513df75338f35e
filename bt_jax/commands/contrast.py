"""Usage: bt_jax contrast LOG... (--words=A,B | --images=A,B | --conditions=A,B) [--out=FILE]

Tests whether A differs from B. Each row gives A minus B, its 95% interval (low, high), its p value,
and that p adjusted for the number of rows.

  --words        Does word A fit an image better than word B? One row for each image
  --images       Is a word chosen more often for image A than for image B? One row for each word
  --conditions   Do people answer differently in A and B? Overall, by word, and by image and word

For a worked example, see docs/guides/bt-compare.md.
"""

from absl import flags

from _affect_jax.running.cli import UsageError
from bt_jax.commands import shared
from bt_jax.commands.results import Results

_KINDS = ("words", "images", "conditions")


def define_flags(flag_values: flags.FlagValues) -> None:
    for kind in _KINDS:
        flags.DEFINE_multi_string(kind, [], f"Two {kind}, as A,B.", flag_values=flag_values)
    flags.DEFINE_string(
        "out", None, f"Write all the rows. {shared.TABLE_FORMATS}", flag_values=flag_values
    )
    flags.DEFINE_string(
        "by",
        None,
        "A column whose values are fitted apart. With --conditions, the column that holds them.",
        flag_values=flag_values,
    )
    flags.DEFINE_bool(
        "wide",
        False,
        "Write the tests of different words side by side, as difference_WORD and so on.",
        flag_values=flag_values,
    )
    shared.define_fit_flags(flag_values)
    shared.define_log_flags(flag_values)


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    shared.require_logs(arguments)
    given = {kind: shared.entries(getattr(flag_values, kind)) for kind in _KINDS}
    kind = max(given, key=lambda each: len(given[each]))
    if sorted(map(len, given.values())) != [0, 0, 2]:
        raise UsageError("give one of --words=A,B, --images=A,B and --conditions=A,B")
    options, out = shared.estimator(flag_values), flag_values.out
    inputs = [*arguments, flag_values.exclude_players, flag_values.features]
    results = Results("contrast", flag_values, inputs, {"contrasts": out})
    log = shared.read(flag_values, arguments, flag_values.by)

    from bt_jax.fitting.contrasts.compare import compare, widened
    from bt_jax.fitting.contrasts.summary import describe_contrast

    table = compare(log, kind, given[kind], options, flag_values.by, flag_values.features)
    with results.outputs:
        if out:
            results.write_table(out, widened(table) if flag_values.wide else table)
        results.publish(log)
    closing = f"Wrote {out}" if out else "--out=FILE.csv writes the whole table."
    print(*log.notes, *describe_contrast(table), "", closing, sep="\n")
    return 0
