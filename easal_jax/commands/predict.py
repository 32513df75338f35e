"""Usage: easal_jax predict IMAGE_OR_DIR... --out=DIR

Writes a saliency map for each photograph, at its own size, named by its stem and keeping its
subfolders. An unreadable file is named, the others are still done, and the exit status is 1.
With --proposals it also writes objects.csv: each object's sentiment and share of attention.
With --regions it writes shares.csv: the share of attention on each region of interest.
"""

from absl import flags

from easal_jax.base.defaults import SHARES_FILE
from easal_jax.commands.photograph_flags import (
    check_photograph_usage,
    define_photograph_flags,
    photograph_options,
    report_written,
)
from easal_jax.commands.shard_flag import define_shard_flag, report_shards, shard_from_flags


def define_flags(flag_values: flags.FlagValues) -> None:
    define_photograph_flags(flag_values)
    define_shard_flag(flag_values)
    flags.DEFINE_enum(
        "format",
        "png",
        ["png", "npy"],
        "png is 16-bit grey with a white peak; npy is the float32 density, which sums to 1.",
        flag_values=flag_values,
        case_sensitive=False,
    )
    flags.DEFINE_bool(
        "overlay",
        False,
        "Also write a heat map over each photograph, as STEM.overlay.jpg, with any objects "
        "outlined: positive in red, neutral in grey and negative in blue.",
        flag_values=flag_values,
    )
    flags.DEFINE_string(
        "regions",
        None,
        "A file or folder of regions of interest, such as a table of "
        "image,region,left,top,width,height.",
        flag_values=flag_values,
    )


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    check_photograph_usage(flag_values, arguments)
    shard = shard_from_flags(flag_values)
    from easal_jax.prediction.files import predict_files
    from easal_jax.training.engine.preemption import stopping_at_once

    with stopping_at_once():  # So that a job's time limit leaves the maps that are done.
        written = predict_files(
            arguments,
            format=flag_values.format,
            overlay=flag_values.overlay,
            regions=flag_values.regions,
            shard=shard,
            **photograph_options(flag_values),
        )
    status = report_written(written, "map", flag_values)
    if flag_values.regions and written.maps:
        print(f"{SHARES_FILE} has each region's share of the attention.")
    if shard:
        report_shards(shard, written.unfinished_shards)
    return status
