"""Usage: easal_jax affect IMAGE_OR_DIR... --out=FILE.csv [--features=FILE.parquet]

Estimates viewers' mean rating of each photograph, from 1 to 7: valence (unpleasant to pleasant) and
arousal (calm to exciting), each with a 90% prediction interval, and a sentiment. After a stop, the
same command resumes. An unreadable file is named, the others are still done, and the exit status
is 1.
"""

from absl import flags

from _affect_jax.errors import name_some
from _affect_jax.running.cli import EXIT_BAD_INPUT, UsageError
from _affect_jax.text import counted
from easal_jax.base.defaults import DEFAULT_MODEL
from easal_jax.commands.model_flags import define_model_flags, model_options
from easal_jax.commands.shard_flag import define_shard_flag, report_shards, shard_from_flags


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "out", None, "The table to write: .csv, .tsv, .jsonl or .parquet.", flag_values
    )
    flags.DEFINE_string(
        "features",
        None,
        "Also write each image's 768 SigLIP features to this table, for `bt_jax fit --features`.",
        flag_values,
    )
    flags.DEFINE_string(
        "model",
        DEFAULT_MODEL,
        "The workdir of an affect model that you trained, or a gaze model that holds one.",
        flag_values,
    )
    define_model_flags(flag_values, centre_bias=False)
    define_shard_flag(flag_values)


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    if not arguments or not flag_values.out:
        raise UsageError("give at least one image or folder, and --out=FILE.csv")
    shard = shard_from_flags(flag_values)
    from easal_jax.prediction.affect_files import affect_files

    rated = affect_files(
        arguments,
        flag_values.out,
        features=flag_values.features,
        model=flag_values.model,
        shard=shard,
        progress=True,
        **model_options(flag_values),
    )
    if shard:
        report_shards(shard, rated.unfinished_shards)
    if rated.images and not rated.unfinished_shards:
        features = f", and their features to {flag_values.features}" if flag_values.features else ""
        images = counted(len(rated.images), "image")
        print(f"Wrote the ratings of {images} to {flag_values.out}{features}.")
    if rated.unreadable:
        print(f"{len(rated.unreadable):,} of the inputs could not be read.")
    if rated.trained_on:
        print(
            f"The model was trained on {len(rated.trained_on):,} of them, so these do not test it: "
            f"{name_some(rated.trained_on)}."
        )
    return EXIT_BAD_INPUT if rated.unreadable else 0
