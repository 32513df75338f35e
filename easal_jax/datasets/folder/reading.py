"""Reads a study's folder into records."""

import collections
from pathlib import Path

import numpy as np
import polars as pl

from _affect_jax.errors import InputError, name_some
from _affect_jax.images import image_size
from easal_jax.datasets.coco_objects import CocoObjects
from easal_jax.datasets.folder import files, observers, placement, viewings
from easal_jax.datasets.folder.fixations import read_files
from easal_jax.datasets.folder.matching import ImageMatcher, drop_unmatched
from easal_jax.datasets.folder.simulated_rows import name_simulated
from easal_jax.datasets.reading import NameIndex, images_by_name, to_pixel
from easal_jax.datasets.record import Dataset, Fixations, Record, Viewing
from easal_jax.datasets.study import Study
from easal_jax.datasets.tally import Tally

_IS_FIXATION = pl.col("x").is_not_null()
_VIEWING = ("image", "observer", "trial")


def read(source: Path, sigma: float, study: Study | None) -> Dataset:
    """Reads the study. Each record has the size at which its image stood on the screen."""
    study, tally = study or Study(), Tally()
    path = files.find_fixations(source)
    rectangles_path = files.find_table(source, "rectangles")
    groups_path = files.find_table(source, "observers")
    coco = CocoObjects(source / "objects.json") if (source / "objects.json").exists() else None
    folder = source / "images"
    images = images_by_name(folder)
    shapes = {name: image_size(image) for name, image in images.items()}
    shapes = shapes or (coco.image_shapes() if coco else {})
    if not shapes:
        raise InputError(f"{folder}: has no images, and no objects.json gives their sizes")
    index = NameIndex(shapes)

    observer_by_file, matcher = files.observer_by_file(path, tally), ImageMatcher(index, folder)
    rows, read_as = read_files(observer_by_file, study, matcher, tally)
    matcher.count_respellings(tally)
    rows = drop_unmatched(rows, len(shapes), path, tally, asked=study.skip_unmatched)
    unseen = sorted(shapes.keys() - set(rows.filter(_IS_FIXATION)["image"].unique()))
    if unseen and not study.skip_unmatched:
        raise InputError(
            f"{path}: has no fixations on {name_some(unseen)}. "
            "--skip_unmatched leaves such images out"
        )
    rows = observers.unify(rows, "observer", tally)
    rows = observers.select(observers.with_groups(rows, groups_path, study, tally), study, path)
    rows = name_simulated(rows, source, tally)
    rows, viewings_by_image = _number_viewings(rows, tally)
    placement.check_units(rows, study, path)
    parts = _by_image(rows)
    tally.add_each("images without fixations, left out", sorted(shapes.keys() - parts.keys()))

    listed = {}
    if rectangles_path:
        listed = placement.read_rectangles(rectangles_path, ImageMatcher(index, folder), tally)
        unlisted = sorted(parts.keys() - listed.keys())
        if unlisted and not (study.rectangle or study.placement):
            raise InputError(f"{rectangles_path}: has no rectangle for {name_some(unlisted)}")
    placed = {
        name: placement.place(name, part, shapes[name], study, listed.get(name))
        for name, part in parts.items()
    }
    shown = {
        name: (round(one.rectangle[3]), round(one.rectangle[2])) for name, one in placed.items()
    }
    objects = coco.objects(shapes, shown, study.skip_unmatched, tally) if coco else {}
    records = tuple(
        Record(
            name,
            images.get(name),
            *shown[name],
            _fixations(part, placed[name]),
            tuple(objects.get(name, ())),
            viewers=len({viewing.observer for viewing in viewings_by_image[name]}),
            viewings=tuple(viewings_by_image[name]),
            rectangle=placed[name].rectangle,
        )
        for name, part in parts.items()
    )
    others = filter(None, (rectangles_path, groups_path, coco.path if coco else None))
    chosen = {"group": study.groups, "observers": study.observers, "where": study.where}
    dataset = Dataset(
        "folder",
        sigma,
        records,
        (*observer_by_file, *others),
        remarks=tuple(f"{what} {name_some(names)}" for what, names in chosen.items() if names),
        fixations_path=path,
        read_as=tuple(filter(None, [*read_as, placement.describe_exported(placed, shapes)])),
        image_shapes=shapes,
    )
    return dataset.tallying(tally)


def _number_viewings(
    rows: pl.DataFrame, tally: Tally
) -> tuple[pl.DataFrame, dict[str, list[Viewing]]]:
    """The fixations in order, with numbers for `observer` and `viewing`; and the viewings."""
    for name in ("trial", "group"):
        rows = rows.with_columns(
            (pl.col(name).fill_null("") if name in rows else pl.lit("")).alias(name)
        )
    rows = viewings.separate_recordings(rows, tally)
    observer = pl.col("observer").str.to_lowercase()
    rows = rows.sort("image", observer, "trial", "order", maintain_order=True)
    number = pl.struct(_VIEWING).rle_id().cast(pl.Int32)
    rows = rows.with_columns(viewing=number).with_columns(
        pl.col("viewing") - pl.col("viewing").first().over("image")
    )
    by_image = collections.defaultdict(list)
    groups = rows.group_by(_VIEWING, maintain_order=True).agg(pl.col("group").max())
    for image, *fields in groups.rows():
        by_image[image].append(Viewing(*fields))
    fixations = rows.filter(_IS_FIXATION)
    return fixations.with_columns(observer.rank("dense").cast(pl.Int32) - 1), by_image


def _by_image(rows: pl.DataFrame) -> dict[str, placement.Columns]:
    """The numbers in rows that are sorted by image."""
    columns = {column.name: column.to_numpy() for column in rows.select(pl.exclude(pl.String))}
    parts: dict[str, placement.Columns] = {}
    start = 0
    for count, image in rows["image"].rle().struct.unnest().rows():
        parts[image] = {name: values[start : start + count] for name, values in columns.items()}
        start += count
    return parts


def _fixations(rows: placement.Columns, placed: placement.Placed) -> Fixations:
    return Fixations(
        column=to_pixel(placed.x),
        row=to_pixel(placed.y),
        observer=rows["observer"],
        order=rows["order"].astype(np.int32),
        onset_ms=rows.get("onset"),
        duration_ms=rows.get("duration"),
        viewing=rows["viewing"],
        x=placed.x,
        y=placed.y,
    )
