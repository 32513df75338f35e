"""Usage: bt_jax report LOG... --out=FILE.html

Writes one page to open in a browser. It shows what each image evokes, how reliable that is, which
images need more trials, whether conditions differ, and which players seem to click at random.
The page saves each figure as SVG, and each table as CSV. See docs/bt-report.md.
"""

from pathlib import Path

from absl import flags

from _affect_jax.running.cli import UsageError
from bt_jax.commands import shared
from bt_jax.commands.results import Results


def define_flags(flag_values: flags.FlagValues) -> None:
    for name, help_text in {
        "out": "The HTML file to write.",
        "title": "The page's heading. By default, the first log's name.",
        "image_dir": "The folder of the images, to show small copies of them.",
        "baseline": "A table of degrees to compare with: image,word,degree, or one column a word.",
        "by": "The column whose values are compared, if it is not named condition.",
        "sheet": "Also write a blinded table of each image's top six words, for raters to fill.",
    }.items():
        flags.DEFINE_string(name, None, help_text, flag_values=flag_values)
    flags.DEFINE_integer(
        "sheet_images",
        None,
        "Keep this many images in the sheet: those on which conditions or baseline differ most.",
        lower_bound=1,
        flag_values=flag_values,
    )
    flags.DEFINE_multi_string(
        "ratings",
        [],
        "Raters' sheets, as a.csv,b.csv. A rating is accurate, neutral or inaccurate (or a, n, i).",
        flag_values=flag_values,
    )
    for name, help_text in {
        "target_reliability": "List images with too few trials for this reliability. Default: 0.7.",
        "target_stderr": "Instead, list the images whose typical standard error is above this.",
    }.items():
        flags.DEFINE_float(name, None, help_text, flag_values=flag_values)
    shared.define_estimator_flags(flag_values)
    shared.define_log_flags(flag_values)


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    shared.require_logs(arguments)
    out, sheet = flag_values.out, flag_values.sheet
    if not out or Path(out).suffix.lower() not in (".html", ".htm"):
        raise UsageError("give the page to write as --out=FILE.html")
    if flag_values.sheet_images and not sheet:
        raise UsageError("--sheet_images needs --sheet=FILE")
    options, ratings = shared.estimator(flag_values), shared.entries(flag_values.ratings)
    inputs = [*arguments, flag_values.exclude_players, flag_values.baseline, *ratings]
    results = Results("report", flag_values, inputs, {"sheet": sheet}, {"page": out})
    log = shared.read(flag_values, arguments, flag_values.by)

    from bt_jax.reporting.analysis import report

    result = report(
        log,
        options,
        image_dir=flag_values.image_dir,
        baseline=flag_values.baseline,
        ratings=ratings,
        target_reliability=flag_values.target_reliability,
        target_stderr=flag_values.target_stderr,
        title=flag_values.title or f"Emotion study: {Path(arguments[0]).stem}",
    )
    with results.outputs:
        results.outputs.write(out, result.write)
        if sheet:
            results.write_table(sheet, result.sheet(flag_values.sheet_images))
        results.publish(
            log,
            {"not_converged": result.not_converged, **result.left_out},
            split_half_reliability=result.findings["reliability"]["reliability"],
            plan=result.findings["plan"],
            contrasts=result.findings["contrasts"],
            entropy_tests=result.findings["diversity"]["tests"],
            ratings=result.findings["ratings"],
        )
    print(*result.summary, f"Wrote {out}", sep="\n")
    if sheet:
        print(f"Wrote {sheet}: raters fill its rating column with accurate, neutral or inaccurate.")
    return shared.exit_status("report", result.not_converged)
