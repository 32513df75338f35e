import base64
import io
import json
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy import stats

import bt_jax
from bt_jax import InputError
from bt_jax.reporting import diversity, ratings
from bt_jax.reporting.thumbnails import thumbnails

HOSTILE = "</script><img src=x onerror=alert(1)>$&"


def data_of(path):
    return json.loads(re.search('type="application/json">(.*?)</script>', path.read_text())[1])


def degrees(**by_image):
    rows = [
        (image, word, d)
        for image, each in by_image.items()
        for word, d in zip("abcdefg", each, strict=False)
    ]
    return pl.DataFrame(rows, schema=["image", "word", "degree"], orient="row")


def test_split_half_reliability_estimates_the_squared_correlation_with_the_truth():
    study = bt_jax.simulate(200, 32, seed=1)
    scores = bt_jax.estimate(study.log).score.reshape(-1, 24)
    validity = stats.pearsonr(scores, study.truth, axis=1).statistic.mean()
    reliability = bt_jax.report(study.log).findings["reliability"]["reliability"]
    assert reliability == pytest.approx(validity**2, abs=0.06)


def test_images_with_few_trials_need_more(sample):
    log = sample.filter((pl.col("image") != "image07") | (pl.int_range(pl.len()) < 240))
    view = bt_jax.report(log).display["views"][0]
    assert np.argmax(view["typical_stderr"]) == 7 and view["more_trials"][7] > 0


def test_tied_words_share_a_top_place():
    table = degrees(i=[0.5, 0.2, 0.2, 0.1], j=[0.25] * 4)
    assert diversity.top_word_counts(table, 2, "abcd") == [1.5, 1, 1, 0.5]


def test_entropies_and_t_tests_match_scipy():
    rng = np.random.default_rng(0)
    values = {
        name: rng.dirichlet([weight] * 5, 4) for name, weight in (("x", 1), ("y", 3), ("z", 2))
    }
    ids = {"x": "ijkl", "y": "ijkl", "z": "mnop"}
    tables = {
        n: diversity.entropies(degrees(**dict(zip(ids[n], v, strict=True))))
        for n, v in values.items()
    }
    x, y, z = (stats.entropy(each, axis=1) for each in values.values())
    paired, welch, _ = diversity.t_tests(tables)
    assert (paired["t"], paired["p"]) == pytest.approx(stats.ttest_rel(x, y))
    assert (welch["t"], welch["p"]) == pytest.approx(stats.ttest_ind(x, z, equal_var=False))


def test_conditions_that_differ_only_in_trials_do_not_differ_in_entropy():
    log = bt_jax.simulate(100, 40, selection="random").log.to_frame()
    log = log.with_columns(condition=pl.int_range(pl.len()) < 100 * 6)
    (test,) = bt_jax.report(log).findings["diversity"]["tests"]
    assert test["paired"] and test["images"] == 100 and test["p"] > 0.05


def test_a_baseline_is_read_long_or_wide_and_rescaled(rankings):
    log = bt_jax.read_log(rankings("ab:a"))
    long = pl.DataFrame(
        {"image": ["i", "i", "other"], "word": ["A", "b", "a"], "degree": [3, 1, 1]}
    )
    for table in (long, pl.DataFrame({"image": "i", "A": 6, "degree_b": 2})):
        assert diversity.read_baseline(table, log).rows() == [("i", "a", 0.75), ("i", "b", 0.25)]
    with pytest.raises(InputError, match="row 2: i has a twice"):
        diversity.read_baseline(long.with_columns(word=pl.lit("a")), log)
    with pytest.raises(InputError, match="no degrees for the log's images"):
        diversity.read_baseline(long[2:], log)


def test_the_sheet_is_blind_and_gives_figure_5(rankings, tmp_path):
    rising = [1, 2, 3, 4, 5, 6, 7]
    systems = {"ours": degrees(i=rising[::-1], j=rising), "theirs": degrees(i=rising, j=rising)}
    sheet = ratings.blinded_sheet(systems, np.random.default_rng(0), images=1)
    assert sheet.columns == ["image", "word", "rating"] and set(sheet["image"]) == {"i"}
    assert sorted(sheet["word"]) == list("abcdefg") != sheet["word"].to_list()

    raters = [
        sheet.with_columns(rating=pl.col("word").replace_strict(marks, default="Neutral"))
        for marks in ({"a": "accurate", "b": "A", "g": "i"}, {"a": "1", "b": "inaccurate", "c": ""})
    ]
    filled = ratings.read_ratings(raters, bt_jax.read_log(rankings("abcdefg:a")))
    ours = ratings.accuracy_by_rank(systems["ours"], filled)
    assert ours["accurate"] == pytest.approx([1, 1.5 / 2, 1.5 / 3, 1.5 / 4, 1.5 / 5, 1.5 / 6])
    assert ratings.accuracy_by_rank(systems["theirs"], filled)["inaccurate"][:2] == [0.5, 0.25]

    raters[0].write_csv(tmp_path / "sheet.csv")
    with pytest.raises(InputError, match="holds ratings"):
        ratings.refuse_filled_sheet(tmp_path / "sheet.csv")


def test_the_command_embeds_pictures_from_the_folder_alone(bt, sample, tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("photos/image00.PNG", "secret.png"):
        Image.new("RGB", (900, 600), "red").save(tmp_path / name)
    sample.with_columns(pl.col("image").replace("image01", "../secret.png")).write_csv("log.csv")
    status, text = bt("report", "log.csv", "--out=r.html", "--image_dir=photos", "--sheet=s.csv")
    assert status == 0 and "no readable file for 59 images" in text
    assert [image for image, _ in data_of(tmp_path / "r.html")["pictures"]] == ["image00"]
    assert len(pl.read_csv("s.csv")) == 60 * 6


def test_a_16_bit_picture_keeps_its_grey_and_a_damaged_one_is_left_out(tmp_path):
    Image.fromarray(np.full((8, 8), 2**15, np.uint16)).save(tmp_path / "grey.png")
    (tmp_path / "damaged.jpg").write_text("no picture")
    (address,) = thumbnails(tmp_path, ["grey", "damaged"]).values()
    picture = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    assert picture.getpixel((4, 4)) == pytest.approx((128, 128, 128), abs=2)


@pytest.mark.parametrize("text", ["a:", "abc: abc:", "ab:a", "abc:ab cde:c"])
def test_the_least_of_logs_still_gets_a_page(rankings, tmp_path, text):
    bt_jax.report(rankings(text)).write(tmp_path / "r.html")
    assert data_of(tmp_path / "r.html")["reliability"]["reliability"] is None


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_browser_draws_the_page_with_names_as_text(sample, tmp_path):
    log = sample.with_columns(
        pl.col("image").replace("image00", HOSTILE), condition=pl.int_range(pl.len()) < 900
    )
    rated = bt_jax.report(log).sheet(3).with_columns(rating=pl.lit("a"))
    bt_jax.report(log, ratings=[rated], title=HOSTILE).write(tmp_path / "r.html")
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = [
        "chromium",
        *flags,
        f"--user-data-dir={tmp_path}/profile",
        (tmp_path / "r.html").as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<h3>&lt;/script&gt;&lt;img" in page and "<img src=x" not in page
    assert page.count("<article>") == 6 and "<polyline" in page
    assert f"Made by bt_jax {bt_jax.__version__}" in page  # The script's last line.
    assert not re.search(r'="[^"]*NaN', page)
