"""Writes the study that docs/guides/own-study.md works through. Its observers are simulated.

    python docs/examples/simulated_study.py study

Twelve patients and twelve controls see twenty pictures, each of a sad, a neutral and a happy face.
Everyone looks more at larger faces, and the sad ones happen to be larger. Only the patients also
prefer them for being sad. The fixations are laid out as a report of EyeLink's Data Viewer.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

SCREEN = np.array([1280, 1024])
PICTURE = np.array([800, 600])
PICTURES = 20
GROUP_SIZE = 12
VIEWING_MS = 4000
SENTIMENTS = ("negative", "neutral", "positive")
RADII = (88, 72, 72)
PATIENTS_BIAS = np.array([0.5, 0, 0])
PLACES = np.array([(150, 150), (400, 130), (650, 150), (150, 450), (400, 470), (650, 450)])
REPORT_COLUMNS = (
    *("RECORDING_SESSION_LABEL", "TRIAL_INDEX", "CURRENT_FIX_INDEX", "CURRENT_FIX_X"),
    *("CURRENT_FIX_Y", "CURRENT_FIX_START", "CURRENT_FIX_DURATION", "picture"),
)


class Picture(NamedTuple):
    """Each array has a row for each of `SENTIMENTS`. `appeal` is a face's own, for no reason."""

    name: str
    centres: np.ndarray
    radii: np.ndarray
    appeal: np.ndarray


def invent_picture(number: int, random: np.random.Generator) -> Picture:
    centres = random.permutation(PLACES)[:3] + random.integers(-12, 13, (3, 2))
    radii = RADII + random.integers(-22, 23, 3)
    return Picture(f"faces{number:02}.png", centres, radii, random.normal(0, 0.15, 3))


def draw(picture: Picture) -> Image.Image:
    image = Image.new("RGB", tuple(PICTURE), "#c9ced4")
    pen = ImageDraw.Draw(image)
    for smile, (x, y), radius in zip((-1, 0, 1), picture.centres, picture.radii, strict=True):
        pen.circle((x, y), radius, "#f2d3a2", "#40362b", 3)
        for side in (-1, 1):
            pen.circle((x + side * 0.35 * radius, y - 0.25 * radius), 0.09 * radius, "#40362b")
        across = np.linspace(-0.45, 0.45, 20)
        mouth = np.column_stack([across, 0.45 + smile * (0.1 - across**2)]) * radius + (x, y)
        pen.line(mouth.ravel().tolist(), "#40362b", 5, "curve")
    return image


def look(
    picture: Picture, taste: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[float, float, int, int]]:
    """One viewing's fixations: x and y on the screen, the onset and the duration."""
    pull = picture.radii * np.exp(taste + picture.appeal)
    position, onset = random.normal(PICTURE / 2, 12), 0  # On the fixation cross.
    while onset < VIEWING_MS:
        duration = min(80 + round(random.gamma(4, 45)), VIEWING_MS - onset)
        x, y = (position + (SCREEN - PICTURE) / 2).round(1)
        yield x, y, onset, duration
        onset += duration + 35
        face = random.choice(3, p=pull / pull.sum())
        position = random.normal(picture.centres[face], 0.38 * picture.radii[face])
        if random.random() < 0.1 + 0.3 * onset / VIEWING_MS:
            position = random.uniform(0, PICTURE)


def write_rows(path: Path, rows: list[tuple], separator: str, encoding: str) -> None:
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows), encoding)


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    (folder / "images").mkdir(parents=True)
    pictures = [invent_picture(number, random) for number in range(1, PICTURES + 1)]
    regions = [("image", "region", "left", "top", "width", "height", "sentiment")]
    for picture in pictures:
        draw(picture).save(folder / "images" / picture.name)
        for face, sentiment in enumerate(SENTIMENTS):
            corner, side = picture.centres[face] - picture.radii[face], 2 * picture.radii[face]
            regions.append((picture.name, f"face{face + 1}", *corner, side, side, sentiment))

    observers, report = [("observer", "group")], [REPORT_COLUMNS]
    for number in range(1, 2 * GROUP_SIZE + 1):
        observer, is_patient = f"p{number:02}", number <= GROUP_SIZE
        observers.append((observer, "patients" if is_patient else "controls"))
        taste = random.normal(PATIENTS_BIAS * is_patient, 0.2)
        for trial, index in enumerate(random.permutation(PICTURES), 1):
            for order, fixation in enumerate(look(pictures[index], taste, random), 1):
                report.append((observer, trial, order, *fixation, pictures[index].name))

    write_rows(folder / "regions.csv", regions, ",", "utf-8")
    write_rows(folder / "observers.csv", observers, ",", "utf-8")
    write_rows(folder / "fixations.xls", report, "\t", "utf-16")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
