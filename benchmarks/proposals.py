"""Times `read_proposals` on generated files of 10,000 and 100,000 images, each in a new process.

python benchmarks/proposals.py
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from easal_jax.datasets.masks import compress
from easal_jax.proposals import read_proposals

SHAPE = (480, 640)
SCORES = (0.99, 0.9, 0.8, 0.6, 0.4, 0.3, 0.2, 0.1, 0.07, 0.05)


def write(path: Path, images: int) -> None:
    rows, columns = np.indices(SHAPE)
    mask = {"size": SHAPE, "counts": compress(np.hypot(rows - 200, columns - 300) < 80)}
    rest = json.dumps({"category_id": 1, "bbox": [220.5, 120.5, 160, 160], "segmentation": mask})
    with path.open("w") as file:
        for image in range(images):
            entries = (f'{{"image_id": {image}, "score": {one}, {rest[1:]}' for one in SCORES)
            file.write(("," if image else "[") + ",".join(entries))
        file.write("]")


def measure(path: Path, images: int) -> None:
    names = [f"COCO_train2014_{image:012}" for image in range(images)]
    start = time.perf_counter()
    file = read_proposals(path, names)
    read = time.perf_counter()
    for name in names[:: images // 500]:
        file.for_image(name, SHAPE)
    drawn = (time.perf_counter() - read) / 500
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(
        f"{images:,} images, {path.stat().st_size / 1e6:.0f} MB: read in {read - start:.1f} s, "
        f"{drawn * 1000:.1f} ms an image's masks, peak {peak:.0f} MB"
    )


if __name__ == "__main__":
    if len(sys.argv) == 3:
        measure(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as folder:
            for count in (10_000, 100_000):
                write(Path(folder, "p.json"), count)
                subprocess.run(
                    [sys.executable, __file__, f"{folder}/p.json", str(count)], check=True
                )
