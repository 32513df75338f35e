"""The generated inputs of features.py. Each writer fills a folder."""

import functools
from pathlib import Path

import exports
import numpy as np
import polars as pl
import proposals
from PIL import Image

import bt_jax
from _affect_jax.storage.files import write_json
from _affect_jax.tables import write_table
from bt_jax.game import database
from easal_jax.analysis.metrics.registry import METRICS
from easal_jax.base.sentiments import SENTIMENTS
from easal_jax.training.engine.workdir import FORMAT_VERSION, Workdir
from easal_jax.training.gaze.record import WITHOUT_OBJECTS

_PHOTOGRAPHS = sorted((Path(__file__).absolute().parents[1] / "data/photos").glob("*.jpg"))
_OBSERVERS, _FIXATIONS, _OBJECTS, _TRIALS_A_PLAYER = 15, 9, 4, 20


def photographs(folder: Path, count: int) -> None:
    """Each has another size, of about 800x600. `proposals.json` has boxes without sentiments."""
    random, entries = np.random.default_rng(count), []
    for index in range(count):
        size = 600 + 6 * (count + index), 800 + 8 * (count + index)
        _write_crop(folder / f"images/p{index}.jpg", size, random)
        entries += [{"image_id": f"p{index}", "bbox": box} for box in _boxes(size, random)]
    write_json(folder / "proposals.json", entries)


def busy_photographs(folder: Path, count: int) -> None:
    """Each is four photographs in one, so that it has many things to look at."""
    _write_collages(folder, count, 2, 2)


def panoramas(folder: Path, count: int) -> None:
    _write_collages(folder, count, 1, 4)


def displays(folder: Path, count: int) -> None:
    """Two photographs on a grey screen, as in a dot-probe trial."""
    random = np.random.default_rng(count)
    (folder / "images").mkdir()
    for index in range(count):
        screen = Image.new("RGB", (1024, 768), "grey")
        for left in (62, 562):
            screen.paste(_crop((300, 400), random), (left, 234))
        screen.save(folder / f"images/p{index}.png")


def eyelink_export(folder: Path, samples: int) -> None:
    exports.write_study(folder, "asc", samples, observers=1)


def tobii_export(folder: Path, samples: int) -> None:
    exports.write_study(folder, "tobii", samples, observers=1)


def bare_samples(folder: Path, samples: int) -> None:
    exports.write_study(folder, "bare", samples, observers=1)


def study(folder: Path, count: int) -> None:
    """A `folder` dataset with objects, a map for each image, and a table of its objects' labels."""
    random, tables, images, objects, labels = np.random.default_rng(count), [], [], [], []
    size = 600, 800
    (folder / "maps").mkdir()
    for index in range(count):
        name, boxes = f"p{index}.jpg", _boxes(size, random)
        _write_crop(folder / "images" / name, size, random)
        coarse = Image.fromarray(random.integers(1, 256, (6, 8), np.uint8))
        coarse.resize(size[::-1]).save(folder / f"maps/p{index}.png", compress_level=1)
        images.append({"id": index, "file_name": name, "height": size[0], "width": size[1]})
        for box, sentiment in zip(boxes, random.choice(SENTIMENTS, _OBJECTS).tolist(), strict=True):
            objects.append({"image_id": index, "bbox": box, "sentiment": sentiment})
            labels.append((name, sentiment, *box))
        gaze = random.beta(3, 3, (2, _OBSERVERS * _FIXATIONS)) * (np.array(size)[:, None] - 1)
        observers = np.arange(_OBSERVERS).repeat(_FIXATIONS)
        columns = {"image": name, "observer": observers, "x": gaze[1], "y": gaze[0]}
        tables.append(pl.DataFrame(columns))
    write_table(folder / "fixations.csv", pl.concat(tables))
    write_json(folder / "objects.json", {"images": images, "annotations": objects})
    header = ["image", "sentiment", "x", "y", "width", "height"]
    write_table(folder / "labels.csv", pl.DataFrame(labels, header, orient="row"))


def proposal_file(folder: Path, count: int) -> None:
    images = count // len(proposals.SCORES)
    proposals.write(folder / "proposals.json", images)
    (folder / "names.txt").write_text("\n".join(map(str, range(images))))


def finished_folds(folder: Path, count: int) -> None:
    """What `folds` reads of two models' runs: five folds, each scoring a quarter of the images."""
    random = np.random.default_rng(count)
    how = {"dataset": "folder", "remarks": [], "sigma": 24, "metrics": METRICS, "as_density": True}
    for fold in range(5):
        images = [f"p{index}" for index in random.choice(count, count // 4, replace=False)]
        for model in ("first", "second"):
            run = Workdir(folder / model / str(fold))
            identity = {"options": {"data": {"fold": fold}}, "inputs": {}}
            write_json(run.config_file, {"format_version": FORMAT_VERSION, **identity})
            record = {"format_version": 2, "command": "easal_jax train", "scored": {"test": how}}
            write_json(run.record, record)
            scores = {metric: random.random(len(images)) for metric in METRICS}
            rest = {"model": WITHOUT_OBJECTS, "gate": None, "fixations": _OBSERVERS * _FIXATIONS}
            write_table(run.scores("test"), pl.DataFrame({"image": images, **scores, **rest}))


def log(folder: Path, rows: int) -> None:
    bt_jax.simulate(rows // 32, 32, seed=rows).log.write(folder / "log.csv")


def conditions(folder: Path, rows: int) -> None:
    """The game's log, with each player in the condition a or b."""
    trials = bt_jax.simulate(rows // 32, 32, seed=rows).log.to_frame()
    is_odd = pl.col("player").rank("dense") % 2 == 1
    condition = pl.when(is_odd).then(pl.lit("a")).otherwise(pl.lit("b"))
    trials.with_columns(condition=condition).write_csv(folder / "log.csv")


def _tuples(rows: int, size: int, items: int) -> np.ndarray:
    """[rows, size] different items, the one that seemed best first."""
    rng = np.random.default_rng(rows)
    steps = rng.integers(1, items // size, (rows, size))
    tuples = (rng.integers(items, size=(rows, 1)) + steps.cumsum(1)) % items
    seeming = rng.standard_normal(items)[tuples] + rng.gumbel(size=tuples.shape)
    return np.take_along_axis(tuples, np.argsort(-seeming), 1)


def battles(folder: Path, rows: int) -> None:
    """Arena's layout, with 100 models."""
    won, lost = _tuples(rows, 2, 100).T
    winner = np.resize(["model_a", "model_a", "tie"], rows)
    columns = {"model_a": won, "model_b": lost, "winner": winner, "judge": np.arange(rows) // 50}
    pl.DataFrame(columns).write_csv(folder / "log.csv")


def best_worst(folder: Path, rows: int) -> None:
    """The NRC's layout, with 500 items."""
    tuples = _tuples(rows, 4, 500)
    items = {f"Item{place}": each for place, each in enumerate(np.sort(tuples).T, 1)}
    answers = {"BestItem": tuples[:, 0], "WorstItem": tuples[:, -1]}
    pl.DataFrame(items | answers).write_csv(folder / "log.csv")


def preflib(folder: Path, rows: int) -> None:
    """Orders of 6 among 60 alternatives, with a tie in each."""
    names = [f"# ALTERNATIVE NAME {number}: item {number}" for number in range(60)]
    orders = ["1: {},{{{},{}}},{},{},{}".format(*order) for order in _tuples(rows, 6, 60)]
    (folder / "log.toi").write_text("\n".join([*names, *orders, ""]))


def _word_columns(folder: Path, image: np.ndarray, values: np.ndarray) -> None:
    words = {f"word{number}": column for number, column in enumerate(values.T)}
    pl.DataFrame({"image": image} | words).write_csv(folder / "log.csv")


def votes(folder: Path, images: int) -> None:
    rng = np.random.default_rng(images)
    _word_columns(folder, np.arange(images), rng.multinomial(14, rng.dirichlet([1] * 8, images)))


def tick_boxes(folder: Path, rows: int) -> None:
    ticks = np.random.default_rng(rows).binomial(1, 0.3, (rows, 8))
    _word_columns(folder, np.arange(rows) // 16, ticks)


def image_count(folder: Path, count: int) -> None:
    """The number alone, as a flag file and as text."""
    (folder / "size.flags").write_text(f"--images={count}\n")
    (folder / "size.txt").write_text(str(count))


def game(folder: Path, players: int) -> None:
    words, now = ["joy", "trust", "fear", "rage", "grief", "interest"], database.now()
    with database.open_database(folder / "study.db", "rwc") as connection, connection:
        connection.execute("BEGIN")
        connection.execute("INSERT INTO studies VALUES (1, ?, '{}')", [now])
        for player in map(str, range(players)):
            person = database.Participant(player, player, player, "all", "en", 1, now)
            connection.execute(*database.insertion(person))
            for turn in range(_TRIALS_A_PLAYER):
                name, place = f"{player}.{turn}", divmod(turn, 5)
                answer = f"{turn}.jpg", words, words[: turn % 5], database.OK, 4000, now
                trial = database.Trial(name, player, *place, name, "paper", *answer)
                connection.execute(*database.insertion(trial))


def _write_collages(folder: Path, count: int, rows: int, columns: int) -> None:
    random = np.random.default_rng(count)
    (folder / "images").mkdir()
    for index in range(count):
        cells = [np.asarray(_crop((384, 512), random)) for _ in range(rows * columns)]
        grid = np.reshape(cells, (rows, columns, 384, 512, 3)).swapaxes(1, 2)
        collage = Image.fromarray(grid.reshape(rows * 384, columns * 512, 3))
        collage.save(folder / f"images/p{index}.jpg", quality=90)


def _write_crop(path: Path, size: tuple[int, int], random: np.random.Generator) -> None:
    path.parent.mkdir(exist_ok=True)
    _crop(size, random).save(path, quality=90)


def _crop(size: tuple[int, int], random: np.random.Generator) -> Image.Image:
    """Most of one of the sample photographs, at (height, width)."""
    photograph = _photograph(random.integers(len(_PHOTOGRAPHS)))
    margins = random.uniform(0, 0.2, 2) * photograph.size
    far_corner = margins + 0.8 * np.array(photograph.size)
    return photograph.resize(size[::-1], box=(*margins, *far_corner))


@functools.cache
def _photograph(number: int) -> Image.Image:
    return Image.open(_PHOTOGRAPHS[number]).convert("RGB")


def _boxes(size: tuple[int, int], random: np.random.Generator) -> list[list[int]]:
    shares = random.uniform([0, 0, 0.1, 0.1], [0.6, 0.6, 0.4, 0.4], (_OBJECTS, 4))
    return (shares * np.tile(size[::-1], 2)).astype(int).tolist()
