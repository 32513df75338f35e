"""A small invented eye-tracking study, for the tests of everything that reads one."""

import json

import numpy as np
from PIL import Image

SHAPE = (48, 64)
SIGMA = 3.0
OBSERVERS = ("ann", "bob", "cat", "dan")
NAMES = tuple(f"{number:03}" for number in range(1, 7))


def write_image(path, shape=SHAPE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(list(path.name.encode())).integers(0, 256, (*shape, 3), np.uint8)
    Image.fromarray(noise).save(path, **options)


def fixation_rows():
    """(image, observer, x, y, onset): most gaze falls near one spot of each image."""
    generator = np.random.default_rng(0)
    rows = []
    for name in NAMES:
        spot = generator.uniform((12, 12), (52, 36))
        for observer in OBSERVERS:
            points = generator.normal(spot, 3, (6, 2)).clip(0, 47 + np.array([16, 0]))
            points[0] = generator.uniform((0, 0), SHAPE[::-1])
            rows += [(name, observer, int(x), int(y), 300 * i) for i, (x, y) in enumerate(points)]
    return rows


def write_table(path, header, rows, separator=","):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in [header, *rows]))


def write_study(folder, objects=False):
    for name in NAMES:
        write_image(folder / "images" / f"{name}.png")
    write_table(folder / "fixations.csv", ("image", "observer", "x", "y", "onset"), fixation_rows())
    if objects:
        annotations = [
            {"image_id": index, "bbox": box, "sentiment": sentiment, "category_id": 1}
            for index in range(len(NAMES))
            for box, sentiment in [
                ([0, 0, 30 + index, 48], ("positive", "negative")[index % 2]),
                ([40, 4 * index, 20, 24], "neutral"),
            ]
        ]
        images = [
            {"id": index, "file_name": f"{name}.png", "height": SHAPE[0], "width": SHAPE[1]}
            for index, name in enumerate(NAMES)
        ]
        categories = [{"id": 1, "name": "=thing"}]
        content = {"images": images, "annotations": annotations, "categories": categories}
        (folder / "objects.json").write_text(json.dumps(content))
    return folder


def invented_map(record, seed=0):
    """A map that knows roughly where people looked, and is nowhere zero."""
    rows, columns = np.indices(record.shape)
    generator = np.random.default_rng([seed, *record.name.encode()])
    row, column = np.median(record.fixations.points, axis=0) + generator.normal(0, 1 + 4 * seed, 2)
    blob = np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / 60)
    return (blob + 0.02 + 0.01 * generator.random(record.shape)).astype(np.float32)


def write_maps(folder, dataset, seed=0):
    folder.mkdir(parents=True)
    for record in dataset:
        np.save(folder / record.name, invented_map(record, seed))
    return folder
