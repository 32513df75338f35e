"""Usage: easal_jax attention --dataset=NAME --source=DIR --out=DIR

Computes AS, HCS and the attention index AttI for every labelled object, and compares them by
sentiment, complexity and co-occurrence. Writes tables and figures. It needs no images.
"""

from absl import flags

from easal_jax.commands.dataset_flags import check_usage, dataset_from_flags, define_dataset_flags


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "The folder to write to.", flag_values)
    flags.DEFINE_float(
        "tolerance",
        0,
        "A fixation within this many pixels of an object counts as on it.",
        lower_bound=0,
        flag_values=flag_values,
    )
    define_dataset_flags(flag_values)


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    check_usage(flag_values, arguments, "out")
    from easal_jax.analysis import analyse_attention, format_attention, write_attention

    # A split is of the images that are present, as it is in training.
    dataset = dataset_from_flags(
        flag_values, images="preferred" if flag_values.split else "ignored"
    )
    analysis = analyse_attention(dataset, flag_values.tolerance)
    print(format_attention(analysis), flush=True)  # To read while the figures are drawn.
    write_attention(analysis, flag_values.out, flag_values.flag_values_dict())
    print(f"\nWrote the tables and figures to {flag_values.out}.")
    return 0
