"""What features.py times of `bt_jax`. Where a call returns a table, only the command writes it."""

from collections.abc import Callable
from pathlib import Path

import feature_inputs as inputs
from feature_rows import Row


def _on_log(name: str, rows: int, out: str, call: str) -> Row:
    function = call.partition("(")[0]
    return Row(
        *(inputs.log, (rows, 10 * rows), "rows"),
        command=f"bt_jax {name} log.csv --out=out/{out}",
        imports=f"from bt_jax import {function}, read_log",
        call=call,
        fixed_shapes=True,
    )


def _on_trials(write: Callable[[Path, int], None], rows: int, command: str, call: str) -> Row:
    """A command whose input is not the plain game log, or that takes more flags."""
    imports = f"from bt_jax import {call.partition('(')[0]}"
    return Row(write, (rows, 10 * rows), "rows", f"bt_jax {command} --out=out/a.csv", imports, call)


ROWS = {
    "fit": _on_log("fit", 32_000, "a.csv", "fit('log.csv')"),
    "report": _on_log("report", 6_400, "a.html", "report(read_log('log.csv')).write('out/a.html')"),
    "next": _on_log("next", 32_000, "a.csv", "next_words(read_log('log.csv'))"),
    **{
        f"contrast-{kind}": _on_trials(
            inputs.conditions if kind == "conditions" else inputs.log,
            32_000,
            f"contrast log.csv --{kind}={a},{b}",
            f"contrast('log.csv', {kind}={(a, b)})",
        )
        for kind, a, b in (("words", "joy", "fear"), ("conditions", "a", "b"))
    },
    "contrast-images": _on_trials(
        inputs.tick_boxes,
        32_000,
        "contrast log.csv --images=0,1",
        "contrast('log.csv', images='0 1'.split())",
    ),
    **{
        f"plan-{target}": _on_trials(
            inputs.log,
            3_200,
            f"plan log.csv --images=100 --{target}={value}",
            f"plan('log.csv', images=100, {target}={value})",
        )
        for target, value in (("reliability", 0.8), ("difference", 0.3))
    },
    "next-pairs": _on_trials(
        inputs.battles, 10_000, "next log.csv --trials=100", "next_words('log.csv', trials=100)"
    ),
    "next-images": _on_trials(
        inputs.log, 32_000, "next log.csv --images=100", "next_words('log.csv', images=100)"
    ),
    **{
        f"fit-{name}": _on_trials(write, size, f"fit {file}", f"fit({file!r})")
        for name, write, size, file in (
            ("arena", inputs.battles, 50_000, "log.csv"),
            ("best-worst", inputs.best_worst, 10_000, "log.csv"),
            ("preflib", inputs.preflib, 5_000, "log.toi"),
            ("votes", inputs.votes, 5_000, "log.csv"),
            ("tick-boxes", inputs.tick_boxes, 16_000, "log.csv"),
        )
    },
    "simulate": Row(
        *(inputs.image_count, (500, 5000), "images of 32 trials"),
        command="bt_jax simulate --flagfile=size.flags --out=out/log.csv",
        imports="from bt_jax import simulate",
        call="simulate(int(open('size.txt').read())).log.write('out/log.csv')",
    ),
    "game-export": Row(
        *(inputs.game, (500, 5000), "players of 20 trials"),
        command="bt_jax export study.db --out=out/log.csv",
        imports="from bt_jax.game import export_log",
        call="export_log('study.db').write_csv()",
    ),
}
