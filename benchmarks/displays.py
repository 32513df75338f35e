"""How well a model predicts experiments' displays and long images, made of OSIE's test images.

    python benchmarks/displays.py OSIE_FOLDER MEASURE... [--model=NAME] [--pictures=12]

copies   How far the shares of copies of one picture are from equal, in several layouts.
swaps    How much a picture's share changes when it swaps places with another.
inside   NSS and shuffled AUC inside the pictures of a display.
halves   How well the shares of a photograph's halves, set apart, follow people's fixations.
strips   NSS in strips of pictures, as a share of what they have alone.
cost     CPU time and peak memory for a panorama of one, ten and forty pictures.

"Whole" is the same model, made to see each image in one piece.
"""

import argparse
import functools
import io
import time
import tracemalloc
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

import easal_jax
from easal_jax.analysis.metrics import nss, shuffled_auc
from easal_jax.base.images import Size, resize
from easal_jax.datasets import Record, load_dataset
from easal_jax.model.density import read_out, resize_density
from easal_jax.prediction.pieces.boxes import Box

Predict = Callable[[np.ndarray], np.ndarray]


class Screen(NamedTuple):
    """A grid of pictures in the middle of a screen. Sizes are heights and widths."""

    grid: Size
    size: Size = (1080, 1920)
    picture: Size = (450, 600)
    gap: int = 120
    grey: int = 128
    cross: bool = False
    jpeg_quality: int = 0

    @property
    def boxes(self) -> list[Box]:
        step = np.add(self.picture, self.gap)
        first = (self.size - step * self.grid + self.gap) // 2
        corners = (first + step * place for place in np.ndindex(self.grid))
        return [Box(*corner.tolist(), *(corner + self.picture).tolist()) for corner in corners]

    def show(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        screen = np.full((*self.size, 3), self.grey, np.uint8)
        for box, picture in zip(self.boxes, pictures, strict=True):
            screen[box.window] = resize(picture, self.picture)
        if self.cross:
            row, column = np.floor_divide(self.size, 2)
            screen[row - 2 : row + 2, column - 18 : column + 18] = 255 * (self.grey < 100)
            screen[row - 18 : row + 18, column - 2 : column + 2] = 255 * (self.grey < 100)
        if not self.jpeg_quality:
            return screen
        Image.fromarray(screen).save(file := io.BytesIO(), "JPEG", quality=self.jpeg_quality)
        return np.asarray(Image.open(file))


ABOVE_AND_BELOW = Screen((2, 1))
SCREENS = {
    "side by side on grey": Screen((1, 2)),
    "above and below on grey": ABOVE_AND_BELOW,
    "small, on black, a cross": Screen((2, 1), (1024, 1280), (210, 280), 300, 0, cross=True),
    "on white, as JPEG": Screen((2, 1), (1280, 720), (390, 520), 50, 255, jpeg_quality=80),
    "touching, on dark grey": Screen((2, 1), (900, 1440), (330, 440), 0, 70),
    "four, a cross": Screen((2, 2), (1080, 2560), (420, 560), 80, 190, cross=True),
}


def whole(model: easal_jax.Predictor, image: np.ndarray) -> np.ndarray:
    (features,) = model.trunk.features([image])
    grids = read_out(model.model.config.readout, model.params["readout"], features[None])
    return resize_density(np.asarray(grids)[0], image.shape[:2])


def both_ways(model: easal_jax.Predictor) -> dict[str, Predict]:
    return {"whole": functools.partial(whole, model), "predict": model.predict}


def top_and_left(density: np.ndarray) -> np.ndarray:
    height, width = density.shape
    return np.array([density[: height // 2].sum(), density[:, : width // 2].sum()])


def copies(model: easal_jax.Predictor, records: Sequence[Record]) -> None:
    """Each layout has its own pictures, so that a short run still sees many."""
    for start, (name, screen) in enumerate(SCREENS.items()):
        divided = np.greater(screen.grid, 1)
        pictures = [record.pixels() for record in records[start :: len(SCREENS)]]
        shown = [screen.show([picture] * len(screen.boxes)) for picture in pictures]
        for way, predict in both_ways(model).items():
            errors = abs(np.array([top_and_left(predict(one))[divided] for one in shown]) - 0.5)
            print(f"{name}, {way}: {errors.mean():.3f} from a half, at most {errors.max():.3f}")


def swaps(model: easal_jax.Predictor, records: Sequence[Record]) -> None:
    screen, pictures = ABOVE_AND_BELOW, [record.pixels() for record in records]
    pairs = list(zip(pictures[::2], pictures[1::2], strict=False))
    for way, predict in both_ways(model).items():
        above = np.array([top_and_left(predict(screen.show(pair)))[0] for pair in pairs])
        below = 1 - np.array([top_and_left(predict(screen.show(pair[::-1])))[0] for pair in pairs])
        changes = abs(above - below)
        print(
            f"swaps, {way}: shares of {above.min():.2f} to {above.max():.2f} change by "
            f"{changes.mean():.3f}, at most {changes.max():.3f}"
        )


def inside(model: easal_jax.Predictor, records: Sequence[Record]) -> None:
    screen = ABOVE_AND_BELOW
    pairs = list(zip(records[::2], records[1::2], strict=False))
    for way, predict in both_ways(model).items():
        scores = []
        for pair in pairs:
            density = predict(screen.show([record.pixels() for record in pair]))
            for box, record in zip(screen.boxes, pair, strict=True):
                scores.append(own_scores(density[box.window], record, records))
        print("inside, {}: NSS {:.2f}, sAUC {:.3f}".format(way, *np.mean(scores, axis=0)))
    scores = [own_scores(model.predict(one.pixels()), one, records) for one in records]
    print("each picture alone: NSS {:.2f}, sAUC {:.3f}".format(*np.mean(scores, axis=0)))


def own_scores(density: np.ndarray, record: Record, records: Sequence[Record]) -> list[float]:
    density = resize(np.ascontiguousarray(density), record.shape)
    others = np.concatenate([one.fixations.points for one in records if one is not record])
    points, others = padded(record.fixations.points, 256), padded(others, 256 * len(records))
    return [float(nss(density, points)), float(shuffled_auc(density, points, others))]


def padded(points: np.ndarray, count: int) -> np.ndarray:
    """With rows that the metrics pass over, so that they compile once."""
    return np.pad(points, ((0, count - len(points)), (0, 0)), constant_values=-1)


def halves(model: easal_jax.Predictor, records: Sequence[Record]) -> None:
    screen = Screen((1, 2), picture=(600, 400))
    shown = [screen.show(np.split(record.pixels(), 2, axis=1)) for record in records]
    people = np.array([np.mean(one.fixations.column < one.width / 2) for one in records])
    for way, predict in both_ways(model).items():
        left = np.array([top_and_left(predict(one))[1] for one in shown])
        correlation, error = np.corrcoef(left, people)[0, 1], abs(left - people).mean()
        print(f"halves, {way}: correlation {correlation:.2f}, mean error {error:.3f}")
    print(f"halves, a half each: mean error {abs(people - 0.5).mean():.3f}")


def strips(model: easal_jax.Predictor, records: Sequence[Record]) -> None:
    """A margin at one end keeps the pictures from lining up with the parts."""
    alone = [strip_nss(model.predict, [record], axis=0, margin=0) for record in records]
    print(f"each picture alone: NSS {np.mean(alone):.2f}")
    for axis, direction in enumerate(("down", "across")):
        for length in sorted({3, len(records)}):
            starts = range(0, len(records) - length + 1, length)
            groups = [records[start : start + length] for start in starts]
            for way, predict in both_ways(model).items():
                scores = [strip_nss(predict, group, axis, margin=130) for group in groups]
                kept = np.mean(scores) / np.mean(alone[: length * len(groups)])
                print(f"{length} pictures {direction}, {way}: {kept:.0%} of their NSS")


def strip_nss(predict: Predict, records: Sequence[Record], axis: int, margin: int) -> float:
    """The mean over the pictures, with the map standardised over the whole strip."""
    pictures = [record.pixels() for record in records]
    blank = np.full_like(pictures[0], 128).take(range(margin), axis)
    density = predict(np.concatenate([blank, *pictures], axis))
    density = density.take(range(margin, density.shape[axis]), axis)
    tiles = np.split((density - density.mean()) / density.std(), len(records), axis)
    pairs = zip(tiles, records, strict=True)
    return float(np.mean([tile[tuple(one.fixations.points.T)].mean() for tile, one in pairs]))


def cost(model: easal_jax.Predictor, records: Sequence[Record]) -> None:
    """The memory is that of NumPy's arrays, which hold all that grows with the length."""
    picture = records[0].pixels()
    model.predict(np.tile(picture, (1, 2, 1)))
    model.predict(picture)
    for length in (1, 10, 40):
        panorama = np.tile(picture, (1, length, 1))
        tracemalloc.start()
        start = time.process_time()
        model.predict(panorama)
        seconds, (_, peak) = time.process_time() - start, tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(f"{length} pictures across: {seconds:.1f} core-seconds, {peak / 1e6:.0f} MB")


MEASURES = {one.__name__: one for one in (copies, swaps, inside, halves, strips, cost)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("osie")
    parser.add_argument("measures", nargs="+", choices=MEASURES)
    parser.add_argument("--model", default="easal-dinov2")
    parser.add_argument("--pictures", type=int, default=12)
    given = parser.parse_args()
    test = load_dataset("osie", given.osie, split="test", images="required").records
    load = functools.cache(functools.partial(easal_jax.load, given.model))
    for measure in given.measures:
        MEASURES[measure](load(centre_bias=measure in ("strips", "cost")), test[: given.pictures])
