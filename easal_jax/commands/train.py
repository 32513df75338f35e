"""Usage: easal_jax train --config=FILE --workdir=DIR [--config.KEY=VALUE]...

Trains a model, and writes DIR/model, which `predict` takes as --model. A config whose task is
"sentiment" trains a sentiment classifier instead, and "scanpaths" a scanpath network. However a run
stops, the same command resumes it. On SIGTERM it writes a checkpoint and exits with status 75.
"""

import re
import sys
from typing import TYPE_CHECKING

from absl import flags

from _affect_jax.running.cli import UsageError
from _affect_jax.text import aligned, counted
from easal_jax.commands.weights_flag import define_weights_flag

if TYPE_CHECKING:
    from ml_collections import ConfigDict

    from easal_jax.training.gaze.run import Trained

PARSES_OTHER_FLAGS = True


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "config",
        None,
        "A Python file with get_config(), such as configs/easal_osie.py; FILE:TEXT passes it an "
        "argument. Change one of its values with, for example, --config.data.source=DIR.",
        flag_values,
    )
    flags.DEFINE_string("workdir", None, "The folder to write to.", flag_values)
    define_weights_flag(flag_values)
    flags.DEFINE_enum(
        "cluster",
        None,
        ("slurm", "auto"),
        "Join the job's other processes, as found in Slurm's variables, or by all of JAX's "
        "detection, which on Cloud TPU asks the metadata server.",
        flag_values,
    )
    flags.DEFINE_string("coordinator", None, "Or join them at HOST:PORT of process 0.", flag_values)
    flags.DEFINE_integer("processes", None, "Their number.", 1, flag_values=flag_values)
    flags.DEFINE_integer("process_id", None, "This one's, from 0.", 0, flag_values=flag_values)
    flags.DEFINE_multi_integer(
        "local_device", None, "A GPU that this process takes. Repeatable.", 0, None, flag_values
    )


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    if not flag_values.config or not flag_values.workdir:
        raise UsageError("give --config=FILE and --workdir=DIR")
    _join_processes(flag_values)
    from easal_jax.commands.config_file import read_config

    config = read_config(flag_values.config, overrides=arguments)
    from easal_jax.training.engine.preemption import EXIT_PREEMPTED, Preempted
    from easal_jax.training.mesh import is_first_process
    from easal_jax.training.tasks import is_scanpaths, is_sentiment, train

    is_gaze = not (is_sentiment(config) or is_scanpaths(config))
    if is_gaze:
        _use_cpu_cores(config)
    try:
        trained = train(config, flag_values.workdir, weights=flag_values.weights, progress=True)
    except Preempted:
        print("easal_jax train: stopped by SIGTERM; the same command resumes", file=sys.stderr)
        return EXIT_PREEMPTED
    if is_first_process():
        print(_report(trained) if is_gaze else trained)
    return 0


def _use_cpu_cores(config: "ConfigDict") -> None:
    from easal_jax.commands.cpu_devices import use_cpu_cores
    from easal_jax.training.config import check_config

    check_config(config)
    use_cpu_cores(config.batch_size)


def _join_processes(flag_values: flags.FlagValues) -> None:
    explicit = {
        name: flag_values[name].value for name in ("coordinator", "processes", "process_id")
    }
    given = [value is not None for value in explicit.values()]
    if not (flag_values.cluster or any(given) or flag_values.local_device):
        return
    if not (flag_values.cluster or all(given)):
        raise UsageError("give --cluster, or all of --coordinator, --processes and --process_id")
    if flag_values.coordinator and not re.fullmatch(r".*:\d+", flag_values.coordinator):
        raise UsageError("write --coordinator as HOST:PORT")
    from easal_jax.training.mesh import join_processes

    join_processes(flag_values.cluster, local_devices=flag_values.local_device, **explicit)


def _report(trained: "Trained") -> str:
    from easal_jax.analysis.metrics.registry import HEADINGS
    from easal_jax.analysis.text_tables import number

    lines = []
    if losses := list(trained.validation_losses.values()):
        lines.append(f"The held-out loss went from {number(losses[0])} to {number(losses[-1])}.")
    if trained.sharpness:
        each = ", ".join(f"{name} {factor:.2f}" for name, factor in trained.sharpness.items())
        lines.append(f"Each dataset's sharpness, where the model's is 1: {each}.")
    for name, scores in trained.scores.items():
        means = {"without objects": scores.without_objects, "with objects": scores.with_objects}
        title = f"{name}, {counted(scores.images, 'unseen image')}"
        rows = [[title, *(HEADINGS[metric] for metric in scores.without_objects)]]
        rows += [[f"  {how}", *map(number, one.values())] for how, one in means.items() if one]
        lines.append(aligned(rows))
        if scores.gate_opened is not None:
            lines.append(f"  the gate opened in {scores.gate_opened:.0%} of the images")
        lines += [f"  {why}: {count:,}" for why, count in scores.left_out.items()]
    return "\n".join([*lines, f"The model is in {trained.folder}."])
