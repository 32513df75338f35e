"""Reads the sources that a config names."""

from pathlib import Path

from ml_collections import ConfigDict

from _affect_jax.errors import name_some, warn_of_data
from easal_jax.datasets.loading import load_dataset
from easal_jax.training.classifiers.labels import Source
from easal_jax.training.classifiers.sources.coco_attributes import read_coco_attributes
from easal_jax.training.classifiers.sources.table import read_labelled_table
from easal_jax.training.classifiers.sources.words import Meaning


def read_dataset_objects(config: ConfigDict) -> list[Source]:
    """The objects of the config's eye-tracking dataset, if it names one."""
    given = config.data.objects
    if not given.source:
        return []
    dataset = load_dataset(
        given.dataset,
        given.source,
        split=given.split or None,
        seed=given.seed,
        fold=given.fold,
        images="required",
        sigma=1,  # Fixations play no part.
        max_outside=1,
        keep_unfixated=True,
    )
    dataset.require_people("train")
    absent = {why: count for why, count in dataset.counts.items() if why.startswith("images")}
    return [Source(dataset.name, dataset.records, files=dataset.files, left_out=absent)]


def read_other_sources(config: ConfigDict) -> list[Source]:
    """The config's tables and COCO Attributes. Warns of whatever was left out of them."""
    tables = config.data.table, config.data.second_table
    sources = [_read_table(table, config) for table in tables if table.file]
    if (given := config.data.coco_attributes).file:
        sources.append(
            read_coco_attributes(Path(given.file), Path(given.coco), given.most, config.seed)
        )
    for source in sources:
        for why, names in source.left_out_names.items():
            warn_of_data(f"{source.files[0]}: {why}: {len(names):,} ({name_some(names)})")
    return sources


def _read_table(table: ConfigDict, config: ConfigDict) -> Source:
    return read_labelled_table(
        Path(table.file),
        Path(table.images or Path(table.file).parent),
        table.name,
        table.columns.to_dict(),
        config.affect.scale if config.kind == "affect" else None,
        {word.lower(): Meaning(*meaning) for word, *meaning in table.words},
    )
