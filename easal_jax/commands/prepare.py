"""Usage: easal_jax prepare --dataset=NAME --source=DIR [--data_dir=DIR]

Writes a dataset, with its images, fixations, objects and splits, for TensorFlow Datasets. It needs
neither TensorFlow nor a network.
"""

import collections

from absl import flags

from easal_jax.commands.dataset_flags import check_usage, dataset_from_flags, define_dataset_flags
from easal_jax.datasets import assign_splits


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "data_dir", None, "Without it, $TFDS_DATA_DIR or ~/tensorflow_datasets.", flag_values
    )
    flags.DEFINE_string(
        "name", None, "Its name in TFDS. Without it, easal_ and the dataset's.", flag_values
    )
    define_dataset_flags(flag_values, split=False)


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    check_usage(flag_values, arguments)
    from easal_jax.datasets.provenance import describe

    dataset = dataset_from_flags(flag_values)
    if not any(record.image for record in dataset):
        dataset = dataset.subset(dataset, "annotations only: its images are absent")
    from easal_jax.datasets.prepared import prepare

    seed, fold = flag_values.seed, flag_values.fold
    options = flag_values.flag_values_dict()
    folder = prepare(
        dataset, flag_values.data_dir, name=flag_values.name, seed=seed, fold=fold, options=options
    )
    sizes = collections.Counter(assign_splits(dataset, seed, fold).values())
    splits = ", ".join(f"{count:,} {split}" for split, count in sizes.most_common())
    print(f"{describe(dataset)}\nWrote {splits} to {folder}.")
    return 0
