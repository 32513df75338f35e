"""The flags of the commands that run models, and of those that take proposals."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from _affect_jax.running.cli import UsageError
from easal_jax.analysis.evaluation.baseline_names import CENTRE_PRIOR, HUMAN
from easal_jax.base.defaults import DEFAULT_THRESHOLD, PRECISIONS
from easal_jax.commands.weights_flag import define_weights_flag

if TYPE_CHECKING:
    from easal_jax.datasets import Dataset
    from easal_jax.proposals import ProposalFile


def define_model_flags(flag_values: flags.FlagValues, *, centre_bias: bool = True) -> None:
    define_weights_flag(flag_values)
    flags.DEFINE_enum(
        "precision",
        None,
        PRECISIONS,
        "Of the trunk. By default the faster: float32 on a CPU, bfloat16 on a GPU or TPU.",
        flag_values,
        case_sensitive=False,
    )
    if centre_bias:
        flags.DEFINE_bool(
            "centre_bias",
            True,
            "--nocentre_bias turns off a model's preference for some places, such as the centre. "
            "A display's pictures then get the same shares wherever they stand.",
            flag_values,
        )


def define_scanpath_model_flag(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "scanpath_model",
        None,
        "The folder of a scanpath network that `train` wrote, instead of the shipped one.",
        flag_values,
    )


def model_options(flag_values: flags.FlagValues) -> dict[str, Any]:
    """The keyword arguments of `load`."""
    names = ("weights", "precision", "centre_bias")
    return {name: flag_values[name].value for name in names if name in flag_values}


def short_names(given: list[str]) -> list[str]:
    """Each one's last path component, or its whole path where that would be ambiguous."""
    if len(set(given)) < len(given):
        raise UsageError("a model or a folder of maps is given twice; write a folder as ./NAME")
    short = [Path(one).absolute().name for one in given]
    taken = [*short, CENTRE_PRIOR, HUMAN]
    return [name if taken.count(name) == 1 else one for name, one in zip(short, given, strict=True)]


def define_proposal_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "proposals", None, "The images' objects as COCO results, as `propose` writes.", flag_values
    )
    flags.DEFINE_float(
        "threshold",
        DEFAULT_THRESHOLD,
        "Proposals with a lower score are dropped.",
        0,
        1,
        flag_values,
    )
    flags.DEFINE_string(
        "sentiments",
        None,
        "A table of image,object,sentiment for the proposals, such as a corrected objects.csv.",
        flag_values,
    )


def check_proposal_usage(flag_values: flags.FlagValues) -> None:
    """Fails on a flag that would do nothing."""
    for name in ("threshold", "sentiments"):
        if flag_values[name].present and not flag_values.proposals:
            raise UsageError(f"--{name} needs --proposals")


def proposals_from_flags(
    flag_values: flags.FlagValues, dataset: "Dataset"
) -> "ProposalFile | None":
    """Reads the proposals for a dataset's images, if any are given."""
    if not flag_values.proposals:
        return None
    from easal_jax.proposals import read_proposals

    names = {record.name: record.image for record in dataset}
    options = flag_values.threshold, flag_values.sentiments
    return read_proposals(flag_values.proposals, names, *options)
