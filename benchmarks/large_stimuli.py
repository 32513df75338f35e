"""The peak memory of each analysis on three 48-megapixel stimuli, and what reducing them costs.

    python benchmarks/large_stimuli.py [MODEL]

With a model's name, it also runs the commands that need one.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import processes
from PIL import Image

from easal_jax.analysis.blur import blur_rows

SHAPE = (6000, 8000)
SIGMA = 200


def heat(points: np.ndarray, sigma: float) -> np.ndarray:
    down, across = (blur_rows(points[:, axis], SHAPE[axis], sigma) for axis in (0, 1))
    return down.T @ across


def write_study(folder: Path) -> dict[str, float]:
    """Returns the first image's scores, computed from every pixel."""
    random = np.random.default_rng(0)
    for part in ("images", "maps"):
        (folder / part).mkdir()
    spots = random.beta(3, 3, (6, 2)) * SHAPE
    points = random.normal(spots[random.integers(6, size=(3, 120))], SIGMA).astype(int)
    points = points.clip(0, np.subtract(SHAPE, 1))
    saliency = heat(spots.astype(int), 2 * SIGMA) + np.float32(1e-8)
    np.save(folder / "map.npy", saliency)
    Image.new("RGB", SHAPE[::-1], "tan").save(folder / "image.jpg")
    tables, objects = [], []
    for name, (y, x) in zip("abc", points.transpose(0, 2, 1), strict=True):
        (folder / f"images/{name}.jpg").symlink_to(folder / "image.jpg")
        (folder / f"maps/{name}.npy").symlink_to(folder / "map.npy")
        tables.append(
            pl.DataFrame({"image": name, "observer": np.arange(120) % 12, "x": x, "y": y})
        )
        objects.append({"image_id": name, "bbox": [500, 500, 7000, 5000], "sentiment": "neutral"})
        objects.append({"image_id": name, "bbox": [3000, 2000, 900, 900], "sentiment": "negative"})
    pl.concat(tables).write_csv(folder / "fixations.csv")
    (folder / "objects.json").write_text(json.dumps(objects))

    p, q = (one / one.sum(dtype=float) for one in (saliency, heat(points[0], SIGMA)))
    return {
        "nss": ((p[tuple(points[0].T)] - p.mean()) / p.std()).mean(),
        "kl": (q * np.log(1e-16 + q / p)).sum(),
        "cc": np.corrcoef(p.ravel(), q.ravel())[0, 1],
        "sim": np.minimum(p, q).sum(),
    }


def main(model: str = "") -> None:
    commands = ["evaluate --maps=maps --out=scores.csv", "attention --out=a", "draw --out=d"]
    commands.append("regions --maps=maps --margin=100 --out=r")
    if model:
        commands += [f"evaluate --model={model}", f"compare --model={model} --out=c"]
    with tempfile.TemporaryDirectory() as scratch:
        exact = write_study(Path(scratch))
        for command in commands:
            line = f"-m easal_jax {command} --dataset=folder --source=. --sigma={SIGMA}"
            seconds, gigabytes, _ = processes.measure(sys.executable, *line.split(), cwd=scratch)
            print(f"{command}: {seconds:.1f} s, {gigabytes:.2f} GB", flush=True)
        scores = pl.read_csv(Path(scratch, "scores.csv"))
    for metric, value in exact.items():
        print(f"{metric}: {scores[metric][0]:.5f}, and from every pixel {value:.5f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
