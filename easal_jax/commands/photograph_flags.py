"""The flags and the summary that `predict` and `explain` share."""

from typing import TYPE_CHECKING, Any

from absl import flags

from _affect_jax.errors import name_some
from _affect_jax.running.cli import EXIT_BAD_INPUT, UsageError
from _affect_jax.text import counted
from easal_jax.base.defaults import DEFAULT_MODEL, OBJECTS_FILE
from easal_jax.commands.model_flags import (
    check_proposal_usage,
    define_model_flags,
    define_proposal_flags,
    model_options,
)

if TYPE_CHECKING:
    from easal_jax.prediction.runner import Written


def define_photograph_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "The folder to write to.", flag_values)
    flags.DEFINE_string(
        "model", DEFAULT_MODEL, "A shipped model's name, or a model folder.", flag_values
    )
    define_proposal_flags(flag_values)
    define_model_flags(flag_values)


def check_photograph_usage(flag_values: flags.FlagValues, arguments: list[str]) -> None:
    """Fails on a command line that lacks something, or has a flag that would do nothing."""
    if not arguments or not flag_values.out:
        raise UsageError("give at least one image or folder, and --out=DIR")
    check_proposal_usage(flag_values)


def photograph_options(flag_values: flags.FlagValues) -> dict[str, Any]:
    """The keyword arguments that `predict_files` and `explain_files` share."""
    names = ("out", "model", "proposals", "threshold", "sentiments")
    options = {name: flag_values[name].value for name in names}
    return options | model_options(flag_values) | {"progress": True}


def report_written(written: "Written", noun: str, flag_values: flags.FlagValues) -> int:
    """Says what was written, with `noun` for each image's file, and returns the exit status."""
    done, failed = len(written.maps), len(written.unreadable)
    summary = f"Wrote {counted(done, noun)} to {flag_values.out}"
    print(f"{summary}; {failed:,} of the inputs could not be read." if failed else f"{summary}.")
    if written.removed:
        names = name_some([path.name for path in written.removed])
        print(f"Removed {counted(len(written.removed), 'overlay')} of the earlier maps: {names}.")
    _report_displays(written)
    if counts := written.objects.values():
        gate = "They are measured on the plain map, which they did not change."
        if written.gates is not None:
            opened = sum(one > 0 for one in written.gates.values())
            gate = f"The gate opened for {opened:,} of {counted(done, 'image')}."
        with_objects = counted(sum(map(bool, counts)), "image")
        print(f"{OBJECTS_FILE} has {counted(sum(counts), 'object')} in {with_objects}. {gate}")
    return EXIT_BAD_INPUT if failed else 0


def _report_displays(written: "Written") -> None:
    if found := [count for count in written.things.values() if count]:
        fewest, most = min(found), max(found)
        things = f"{most} things" if fewest == most else f"{fewest} to {most} things"
        print(f"Took {counted(len(found), 'display')} apart, with {things} in each.")
    if others := [image.name for image, count in written.things.items() if not count]:
        print(
            f"Found no separate pictures in {counted(len(others), 'image')}, where the preference "
            f"for places is removed only on average: {name_some(others)}."
        )
