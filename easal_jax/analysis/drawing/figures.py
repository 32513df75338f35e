"""Figures of gaze for a paper: heat maps by group beside a model's, and numbered scanpaths."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from easal_jax.analysis.blur import fixation_map
from easal_jax.analysis.drawing.panels import GazePanel
from easal_jax.analysis.results.page import (
    AS_TEXT,
    legend_above,
    legend_height,
    picture_sheet,
    shortened,
)
from easal_jax.datasets import Dataset, Fixations, Record, Region
from easal_jax.datasets.simulated import SIMULATED_PREFIX, is_simulated
from easal_jax.prediction.overlay import heat_overlay

_MOST_GROUPS = 6
_VIEWINGS = 3
_ROW_INCHES = 6.8  # Of a printed page.
_LEAST_INCHES = 1.4
_MOST_INCHES = 2.2  # Four rows of landscapes then fit on a page.
_MOST_FIXATIONS = 40
_DISC_AREA = 75  # In square points, for a fixation of `_USUAL_MS`.
_USUAL_MS = 250
_DISC: dict[str, Any] = {"markeredgecolor": "black", "markeredgewidth": 0.5, "clip_on": False}
_TAG: dict[str, Any] = {
    "fontsize": 6,
    "va": "top",
    "bbox": {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1},
    "zorder": 2.5,
    **AS_TEXT,
}


class RegionColours(NamedTuple):
    """The colour of each region's outline, and what each colour stands for."""

    of: Callable[[Region], str]
    by_label: Mapping[str, str]


def heat_map_figure(
    panels: Sequence[GazePanel],
    dataset: Dataset,
    model: str | None = None,
    colours: RegionColours | None = None,
) -> Figure:
    """A row an image: itself with any regions, each group's fixations, and any model's map.

    Args:
        panels: The images.
        dataset: That they are from.
        model: The name of the model whose maps the panels hold.
        colours: Of the regions' outlines.
    """
    groups = _groups(dataset)
    titles = ["Regions" if colours else "Image", *(groups or ["All observers"])]
    if model:
        titles.append(f"Model: {model}")
    note = (
        f"Heat maps are the observers' fixations, blurred by {dataset.sigma:.3g} px. Each "
        f"map is scaled to its own peak, from purple to yellow. Data: {dataset.label}."
    )
    figure, frames = _sheet(titles, panels, note, colours)
    for panel, (plain, *heated) in zip(panels, frames, strict=True):
        _show(plain, panel.photograph, panel.record)
        _outline(plain, panel.regions, colours)
        for axes, group in zip(heated, groups or [""], strict=False):
            _show_fixations(axes, panel, group, dataset.sigma)
        if panel.saliency is not None:
            _show(heated[-1], heat_overlay(panel.photograph, panel.saliency), panel.record)
    return figure


def scanpath_figure(
    panels: Sequence[GazePanel], dataset: Dataset, colours: RegionColours | None = None
) -> Figure:
    """A row an image, with a few viewings: the first by name, from each group in turn."""
    columns = max(_VIEWINGS, len(_groups(dataset)))
    has_durations = all(panel.record.fixations.duration_ms is not None for panel in panels)
    note = f"Each picture is one viewing, with up to {_MOST_FIXATIONS} fixations numbered in order."
    note += " The first is white."
    if has_durations:
        note += " Longer ones have larger discs."
    note += f" Data: {dataset.label}."
    figure, frames = _sheet([""] * columns, panels, note, colours)
    for panel, row in zip(panels, frames, strict=True):
        record = panel.record
        for axes, index in itertools.zip_longest(row, _in_turn(record)[:columns]):
            if index is None:
                axes.spines[:].set_visible(False)
                continue
            _show(axes, panel.photograph, record, alpha=0.75)
            _outline(axes, panel.regions, colours)
            _scanpath(axes, record.fixations.select(np.asarray(record.fixations.viewing) == index))
            observer, _, group = record.viewings[index]
            name = _observer_tag(observer)
            _tag(axes, f"{name} ({shortened(group)})" if group else name)
    return figure


def _observer_tag(observer: str) -> str:
    if is_simulated(observer):
        return f"simulated {shortened(observer[len(SIMULATED_PREFIX) :])}"
    return f"observer {observer}" if observer.isdigit() else shortened(observer)


def _groups(dataset: Dataset) -> list[str]:
    """None where there are too many to show."""
    groups = {viewing.group for record in dataset for viewing in record.viewings} - {""}
    return sorted(groups) if len(groups) <= _MOST_GROUPS else []


def _sheet(
    titles: Sequence[str], panels: Sequence[GazePanel], note: str, colours: RegionColours | None
) -> tuple[Figure, list[list[Axes]]]:
    key = colours.by_label if colours else {}
    rows = [(panel.record.name, panel.record.shape) for panel in panels]
    inches = float(np.clip(_ROW_INCHES / len(titles), _LEAST_INCHES, _MOST_INCHES))
    top = legend_height(len(key)) + (0.3 if any(titles) else 0.05)
    figure, frames = picture_sheet(titles, rows, note, inches, top)
    if key:
        legend_above(figure, [Line2D([], [], color=key[label], label=label) for label in key])
    return figure, frames


def _show(axes: Axes, picture: Any, record: Record, alpha: float = 1) -> None:
    """Everything else is then drawn in the record's own pixels."""
    axes.imshow(picture, extent=(0, record.width, record.height, 0), alpha=alpha)
    axes.autoscale(False)


def _tag(axes: Axes, text: str) -> None:
    axes.annotate(text, (0, 1), (2, -2), "axes fraction", "offset points", **_TAG)


def _outline(axes: Axes, regions: Sequence[Region], colours: RegionColours | None) -> None:
    if not regions or not colours:
        return
    edges = [region.edges() for region in regions]
    # Gaps of NaN make a region one path, however many edges it has.
    paths = [np.pad(one, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan) for one in edges]
    paths = [path.reshape(-1, 2) for path in paths]
    for colour, width in (("white", 1.8), ([colours.of(region) for region in regions], 1.0)):
        axes.add_collection(LineCollection(paths, colors=colour, lw=width, capstyle="round"))


def _show_fixations(axes: Axes, panel: GazePanel, group: str, sigma: float) -> None:
    """Of one group, or given "", of all observers."""
    record, (height, width) = panel.record, panel.photograph.shape[:2]
    fixations = record.fixations
    viewings = [at for at, one in enumerate(record.viewings) if group in ("", one.group)]
    if group:
        fixations = fixations.select(np.isin(np.asarray(fixations.viewing), viewings))
    heat = np.zeros((height, width), np.float32)
    if len(fixations):
        points = ((fixations.points + 0.5) * (height, width) / record.shape).astype(int)
        heat = fixation_map(points, (height, width), sigma * width / record.width, "constant")
    _show(axes, heat_overlay(panel.photograph, heat), record)
    if record.viewings:
        _tag(axes, f"n = {len({record.viewings[at].observer for at in viewings})}")


def _in_turn(record: Record) -> list[int]:
    """The places of its viewings: each group's first, then each group's second, and so on."""
    if record.fixations.order is None:
        return []
    by_group: dict[str, list[int]] = {}
    for index, viewing in sorted(enumerate(record.viewings), key=lambda pair: pair[1].group):
        by_group.setdefault(viewing.group, []).append(index)
    turns = itertools.zip_longest(*by_group.values())
    return [index for turn in turns for index in turn if index is not None]


def _scanpath(axes: Axes, fixations: Fixations) -> None:
    fixations = fixations.select(np.argsort(np.asarray(fixations.order))[:_MOST_FIXATIONS])
    x, y = fixations.positions
    areas = np.full(len(x), float(_DISC_AREA))
    if fixations.duration_ms is not None:
        areas *= np.nan_to_num(fixations.duration_ms / _USUAL_MS, nan=1).clip(0.55, 3)
    axes.plot(x, y, color="black", linewidth=0.7)
    for place, order in enumerate(np.asarray(fixations.order)):
        # A later disc covers an earlier one's number too, or both would be illegible.
        layer, point = 3 + place / _MOST_FIXATIONS, (x[place], y[place])
        colour, size = "#ffe14d" if place else "white", np.sqrt(areas[place])
        axes.plot(*point, "o", color=colour, markersize=size, zorder=layer, **_DISC)
        axes.text(
            *point, str(order + 1), fontsize=5, ha="center", va="center_baseline", zorder=layer
        )
