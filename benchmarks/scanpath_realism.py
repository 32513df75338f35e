"""Draws simulated scanpaths' statistics beside real ones', on images that no model was trained on.

    python benchmarks/scanpath_realism.py --source=osie --figure=docs/images/scanpaths.png

Each real viewing is matched by simulated ones with as many fixations, and by as many independent
draws from the static density. It also prints the table in docs/scanpaths.md.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from absl import app, flags
from matplotlib.axes import Axes

import easal_jax
from _affect_jax.text import aligned
from easal_jax.analysis.results.folder import save_figure
from easal_jax.analysis.results.page import COLOURS, Margins, Page, legend_above
from easal_jax.datasets import Dataset, load_dataset
from easal_jax.datasets.scanpaths import scanpaths_of

_DATASET = flags.DEFINE_string("dataset", "osie", "As for `easal_jax evaluate`.")
_SOURCE = flags.DEFINE_string("source", "data/osie", "The dataset's folder.")
_SPLIT = flags.DEFINE_string("split", "test", "The images.")
_DEGREE = flags.DEFINE_float("pixels_per_degree", 24, "The study's. Only the statistics use it.")
_FIGURE = flags.DEFINE_string("figure", None, "A .png or .pdf file.")

COPIES = 4  # Simulated viewings for each real one.
RETURN_DEGREES = 1
LAGS = np.arange(2, 9)
STYLES = {
    "People": {"color": "black", "linewidth": 2.6, "alpha": 0.45},
    "Simulated observers": {"color": COLOURS[1], "linewidth": 1.2},
    "Independent draws from the static density": {"color": COLOURS[0], "ls": ":", "lw": 1.2},
}

Paths = list[np.ndarray]  # Each is [fixations, 3]: x and y in degrees, and milliseconds.


def collect(dataset: Dataset) -> dict[str, Paths]:
    """The scanpaths of each of `STYLES`."""
    model, random = easal_jax.load(), np.random.default_rng(0)
    people, simulated, independent = [], [], []
    for record in dataset:
        viewer, real = model.scanpaths(record.pixels()), scanpaths_of(record)
        people += [np.column_stack([one.pixels, one.duration_ms]) for one in real]
        lengths = [len(one.pixels) for one in real] * COPIES
        shape = len(lengths), max(lengths)
        drawn = viewer.sample(*shape)["x", "y", "duration"].to_numpy().reshape(*shape, 3)
        simulated += [path[:length] for path, length in zip(drawn, lengths, strict=True)]

        chances = viewer.density.ravel() / viewer.density.sum(dtype=float)
        y, x = np.divmod(random.choice(chances.size, shape, p=chances), record.width)
        drawn = np.stack([x, y, np.full(shape, np.nan)], axis=-1)
        independent += [path[:length] for path, length in zip(drawn, lengths, strict=True)]
    units = np.array([_DEGREE.value, _DEGREE.value, 1])
    kinds = zip(STYLES, (people, simulated, independent), strict=True)
    return {name: [path / units for path in paths] for name, paths in kinds}


def saccades(path: np.ndarray) -> np.ndarray:
    """As complex numbers, with upwards as the imaginary axis."""
    return np.diff(path[:, 0] - 1j * path[:, 1])


def lengths(paths: Paths) -> np.ndarray:
    return np.abs(np.concatenate([saccades(path) for path in paths]))


def directions(paths: Paths) -> np.ndarray:
    """In degrees, anticlockwise from rightwards."""
    return np.angle(np.concatenate([saccades(path) for path in paths]), deg=True)


def turns(paths: Paths) -> np.ndarray:
    """The degrees between one saccade and the next: 0 is straight on, and 180 straight back."""
    ratios = [saccades(path)[1:] * saccades(path)[:-1].conj() for path in paths]
    return np.abs(np.angle(np.concatenate(ratios), deg=True))


def durations(paths: Paths) -> np.ndarray:
    found = np.concatenate([path[:, 2] for path in paths])
    return found[~np.isnan(found)]


def returns(path: np.ndarray) -> np.ndarray:
    """[fixations, fixations]: whether each leaves the last place for that of an earlier one."""
    is_near = np.linalg.norm(path[:, None, :2] - path[:, :2], axis=-1) < RETURN_DEGREES
    has_left = np.append(False, ~np.diagonal(is_near, -1))
    return np.tril(is_near, -2) & has_left[:, None]


def returns_by_lag(paths: Paths) -> list[float]:
    found = [returns(path) for path in paths]
    return [np.concatenate([np.diagonal(one, -lag) for one in found]).mean() for lag in LAGS]


def lengths_by_number(paths: Paths) -> list[float]:
    return [
        np.mean([abs(saccades(path)[index]) for path in paths if len(path) > index + 1])
        for index in range(8)
    ]


def summary(paths: Paths) -> dict[str, str]:
    def quartiles(values: np.ndarray, form: str) -> str:
        if not len(values):
            return "-"
        low, middle, high = np.percentile(values, [25, 50, 75])
        return f"{middle:{form}} ({low:{form}} to {high:{form}})"

    from_level = np.abs(90 - np.abs(directions(paths)))
    returned = np.concatenate([returns(path).any(axis=1)[2:] for path in paths])
    return {
        "Saccade length, degrees": quartiles(lengths(paths), ".1f"),
        "Within 22.5 degrees of horizontal": f"{np.mean(from_level > 67.5):.1%}",
        "Within 22.5 degrees of vertical": f"{np.mean(from_level < 22.5):.1%}",
        "Returns": f"{returned.mean():.1%}",
        "Duration, ms": quartiles(durations(paths), ".0f"),
    }


def draw(kinds: dict[str, Paths], dataset: Dataset, path: Path) -> None:
    def shares(measure: Callable[[Paths], np.ndarray], edges: np.ndarray) -> Callable:
        def curve(paths: Paths) -> tuple[np.ndarray, np.ndarray]:
            values = measure(paths)
            counts, _ = np.histogram(values, edges)
            return (edges[1:] + edges[:-1]) / 2, counts / (len(values) or np.nan)

        return curve

    def around(paths: Paths) -> np.ndarray:
        return (directions(paths) + 52.5) % 360 - 52.5  # So that no peak is cut in two.

    panels = [
        ("Saccade length (degrees)", "saccades", shares(lengths, np.arange(0, 24.1, 0.75))),
        ("Direction", "saccades", shares(around, np.arange(-52.5, 308, 15))),
        ("Turn between saccades (degrees)", "saccades", shares(turns, np.arange(0, 181, 10))),
        ("Return to n fixations back", "fixations", lambda paths: (LAGS, returns_by_lag(paths))),
        ("Duration (ms)", "fixations", shares(durations, np.arange(0, 701, 25))),
        ("Saccade number", "", lambda paths: (np.arange(1, 9), lengths_by_number(paths))),
    ]
    note = f"{dataset.label}: {len(dataset)} images, {len(kinds['People']):,} viewings by people."
    page = Page(8.4, 5, note, dpi=130)
    plots: list[Axes] = page.plots(len(panels), 3, Margins(left=0.68, top=0.15), top=0.3)
    for axes, (x_label, counted, curve) in zip(plots, panels, strict=True):
        lines = [axes.plot(*curve(kinds[name]), label=name, **STYLES[name])[0] for name in kinds]
        axes.set_xlabel(x_label, fontsize=9)
        axes.set_ylabel(f"Share of {counted}" if counted else "Mean length (degrees)", fontsize=9)
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.tick_params(labelsize=8)
    plots[1].set_xticks([0, 90, 180, 270], ["right", "up", "left", "down"])
    legend_above(page.figure, lines)
    save_figure(page.figure, path)


def report(kinds: dict[str, Paths]) -> str:
    columns = [summary(paths) for paths in kinds.values()]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    return aligned([["", *kinds], *rows])


def main(_: list[str]) -> None:
    dataset = load_dataset(_DATASET.value, _SOURCE.value, split=_SPLIT.value, sigma=_DEGREE.value)
    kinds = collect(dataset)
    print(report(kinds))
    if _FIGURE.value:
        draw(kinds, dataset, Path(_FIGURE.value))


if __name__ == "__main__":
    app.run(main)
