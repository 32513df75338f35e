"""What `predict_files` writes, replaces and records."""

import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import easal_jax
from _affect_jax.storage.provenance import sha256
from easal_jax import InputError, Prediction
from easal_jax.prediction import output_folder
from easal_jax.prediction.map_formats import png_bytes
from tests.easal_jax.datasets.studies import write_image


def record():
    return json.loads(Path("out/run.json").read_text())


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def write_proposals(names="ab"):
    entries = [
        {"image_id": name, "bbox": [2, 2, 30, 20], "sentiment": "positive"} for name in names
    ]
    Path(f"{names}.json").write_text(json.dumps(entries))
    return f"{names}.json"


@given(st.sampled_from([(1, 1), (1, 9), (7, 1), (30, 41), (700, 801), (2, 400_000)]))
def test_a_png_is_the_density_in_sixteen_bits_and_nowhere_zero(shape):
    density = np.random.default_rng(0).random(shape, np.float32) ** 9
    with Image.open(io.BytesIO(png_bytes(density, "a comment"))) as picture:
        levels = np.asarray(picture)
        assert picture.info["comment"] == "a comment"
    assert (levels.dtype, levels.max()) == (np.uint16, 65535)
    np.testing.assert_allclose(levels, (65535 * density / density.max()).clip(1), atol=0.51)


def test_the_record_covers_the_maps_of_earlier_runs(predict):
    predict()
    assert predict("in/b.jpg").maps == {Path("in/b.jpg"): Path("out/b.png")}
    assert (record()["outputs"], record()["finished"]) == (["b.png"], True)
    assert [run["outputs"] for run in record()["earlier_runs"]] == [["a.png"]]
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.png", "b.png", "run.json"]


@pytest.mark.parametrize("out", ["in", "in/maps"])
def test_earlier_maps_among_the_photographs_are_not_input(predict, out):
    first = predict(out=out, overlay=True)
    assert len(first.maps) == 2
    assert predict(out=out, overlay=True) == first
    assert predict(out="other").maps.keys() == first.maps.keys()


@pytest.mark.parametrize("after_a_run", [False, True])
@pytest.mark.parametrize(
    "name", ["a.png", "a.npy", "b.overlay.jpg", "objects.csv", "shares.csv", "run.json"]
)
def test_a_users_file_is_never_replaced(predict, name, after_a_run):
    Path("regions.csv").write_text("image,region,left,top,width,height\na,r,0,0,9,9\nb,r,0,0,9,9\n")
    options = {"format": "npy" if name == "a.npy" else "png", "overlay": True}
    options |= {"proposals": write_proposals(), "regions": "regions.csv"}
    theirs = Path("out", name)
    if after_a_run:
        predict(**options)
        theirs.write_bytes(theirs.read_bytes() + b"an edit\n")
    else:
        write_image(theirs, format="PNG")
    before = contents()
    with pytest.raises(InputError, match=f"{name}: (would be overwritten|was edited)|overwritten"):
        predict(**options)
    assert contents() == before


@pytest.mark.parametrize(
    ("file", "inputs", "out", "cause"),
    [
        ("in/c.png", "in", "in", "would overwrite the input in/c.png"),
        ("in/c.png", "in/c.png", "link", "would overwrite the input"),
        ("in/a.overlay.jpg", "in", "in", "would overwrite the input"),
        ("out/a.png/b.jpg", "in", "out", "is a folder"),
        ("b.jpg", "in", "b.jpg", "is not a folder"),
    ],
)
def test_impossible_outputs_are_refused(predict, file, inputs, out, cause):
    write_image(Path(file))
    Path("link").symlink_to("in")
    with pytest.raises(InputError, match=cause):
        predict(inputs, out, overlay=True)


def test_a_users_table_and_overlay_outlive_a_run_that_does_not_write_them(predict):
    predict(proposals=write_proposals(), overlay=True)
    for name in ("objects.csv", "a.overlay.jpg"):
        Path("out", name).write_text("mine")
    assert predict().removed == [Path("out/b.overlay.jpg")]
    assert Path("out/objects.csv").read_text() == Path("out/a.overlay.jpg").read_text() == "mine"


def test_sentiments_without_proposals_are_refused(predict):
    with pytest.raises(InputError, match=r"s\.csv: a table of sentiments needs its proposals"):
        predict(sentiments="s.csv")


def test_an_overlay_goes_with_its_map(predict):
    predict(overlay=True)
    assert not predict(format="npy").removed
    assert predict("in/a.jpg", centre_bias=False).removed == [Path("out/a.overlay.jpg")]
    assert [path.name for path in Path("out").glob("*.jpg")] == ["b.overlay.jpg"]


def test_a_kill_at_any_step_would_leave_a_true_record(predict, monkeypatch):
    options = {"proposals": write_proposals(), "overlay": True}
    predict(**options)
    old = {path.name: sha256(path) for path in Path("out").glob("[ab].*")}
    monkeypatch.setattr(output_folder, "_WORK_PER_COMMIT", 0)
    checked = []

    def check():
        runs = [*record()["earlier_runs"], record()]
        for path in Path("out").glob("[ab].*"):
            (run,) = [run for run in runs if path.name in run["outputs"]]
            assert run["output_sha256"][path.name] == sha256(path)
            assert run["options"]["centre_bias"] == (sha256(path) == old[path.name])
        assert sha256("out/objects.csv") in record()["tables"]["objects.csv"]
        checked.append(True)

    def then_check(step):
        return lambda *arguments, **keywords: (step(*arguments, **keywords), check())[0]

    monkeypatch.setattr(Path, "replace", then_check(Path.replace))
    monkeypatch.setattr(Path, "unlink", then_check(Path.unlink))
    predict(**options, centre_bias=False)
    assert len(checked) > 12 and not record()["earlier_runs"]


def test_a_stopped_run_records_the_maps_that_it_wrote(predict, monkeypatch):
    def interrupt(steps, *_, **__):
        next(steps)
        raise KeyboardInterrupt

    monkeypatch.setattr("easal_jax.prediction.runner.tqdm", interrupt)
    with pytest.raises(KeyboardInterrupt):
        predict()
    assert record()["outputs"] == [path.name for path in Path("out").glob("*.png")] == ["a.png"]
    assert not record()["finished"]


def test_runs_at_the_same_time_all_keep_their_rows_and_records(predict):
    shutil.copy("in/a.jpg", "in/c.jpg")
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(predict, f"in/{one}.jpg", proposals=write_proposals(one)) for one in "abc"
        ]
    assert all(run.result().maps for run in runs)
    assert sorted(pl.read_csv("out/objects.csv")["image"]) == ["a", "b", "c"]
    outputs = [run["outputs"] for run in (*record()["earlier_runs"], record())]
    assert sorted(outputs) == [["a.png"], ["b.png"], ["c.png"]]


def test_a_run_into_a_subfolder_replaces_the_maps_of_one_above(predict):
    shutil.copytree("in", "all/sub")
    for inputs, out in [("all", "out"), ("in", "out/sub"), ("all", "out")]:
        assert len(predict(inputs, out, format="npy", centre_bias=out == "out").maps) == 2


def test_regions_are_measured_on_the_plain_map(predict):
    rows = ["a.jpg,left,0,0,16,48", "a.jpg,all,0,0,64,48", "b,=top,0,0,64,12"]
    Path("regions.csv").write_text("\n".join(["image,region,left,top,width,height", *rows, ""]))
    predict(out="plain", format="npy")
    assert min(predict(regions="regions.csv", proposals=write_proposals()).gates.values()) > 0
    shares = pl.read_csv("out/shares.csv")
    assert shares.columns == ["image", "region", "attention", "area", "attention_per_area"]
    assert shares["region"].to_list() == ["left", "all", "'=top"]
    left, top = np.load("plain/a.npy")[:, :16].sum(), np.load("plain/b.npy")[:12].sum()
    expected = [[left, 0.25, 4 * left], [1, 1, 1], [top, 0.25, 4 * top]]
    np.testing.assert_allclose(shares[:, 2:], expected, rtol=1e-4)
    predict("in/a.jpg")
    assert pl.read_csv("out/shares.csv").equals(shares.tail(1))


def test_files_past_the_memory_limit_wait_on_disk_and_leave_nothing_behind(predict, monkeypatch):
    expected = predict(out="plain").maps
    monkeypatch.setattr(output_folder, "_MOST_WAITING_BYTES", -1)
    predict()
    for path in expected.values():
        assert Path("out", path.name).read_bytes() == path.read_bytes()
    monkeypatch.setattr(output_folder.OutputFolder, "add", mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        predict()
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.png", "b.png", "run.json"]


def test_mixed_shapes_fill_whole_batches(predict, monkeypatch):
    for index in range(8):
        turned = Image.Exif()
        turned[ExifTags.Base.Orientation] = 6 if index % 2 else 1
        Image.new("RGB", (40, 30)).save(f"{index}.jpg", exif=turned)
    predictor = easal_jax.load("model")
    predictor.trunk = mock.Mock(batch_size=4, method="direct")
    predictor.trunk.config.input_size = lambda shape: shape
    batches = []

    def explain(scenes):
        batches.append({photograph.shape for photograph, _ in scenes})
        return [Prediction(one, np.ones(one.shape[:2], np.float32)) for one, _ in scenes]

    predictor.explain_batch = explain
    monkeypatch.setattr("easal_jax.prediction.files.load", lambda *_, **__: predictor)
    images = [Path(f"{index}.jpg") for index in range(8)]
    assert list(predict(images).maps) == images
    assert list(map(len, batches)) == [1, 1]
