"""The report's page, in real Chromium."""

import re
from xml.etree import ElementTree

import polars as pl
import pytest
from playwright.sync_api import expect

import bt_jax
from _affect_jax.tables import read_table
from tests.bt_jax.game import harness

pytestmark = pytest.mark.skipif(not harness.find_chromium(), reason="needs chromium on PATH")
expect.set_options(timeout=1000 * harness.PATIENCE_SECONDS)
HOSTILE = "</script><img src=x onerror=alert(1)>$&"
NAMES = {"image00": HOSTILE, "image01": "=a1.jpg", "image02": "b1.jpg", "image03": "1.jpg"}


@pytest.fixture(scope="module")
def tab():
    """Makes a tab in which no script may fail."""
    errors = []
    with harness.chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(1000 * harness.PATIENCE_SECONDS)
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


@pytest.fixture(scope="module")
def study(sample, tmp_path_factory):
    log = sample.with_columns(
        pl.col("image").replace(NAMES),
        chosen=pl.when(pl.col("image") != "image02").then("chosen"),
        condition=pl.Series(["calm", "rushed"]).gather(sample["player"].rank("dense") % 2),
    )
    rated = bt_jax.report(log, target_stderr=0.5).sheet(3).with_columns(rating=pl.lit("a"))
    path = tmp_path_factory.mktemp("report") / "r.html"
    bt_jax.report(log, ratings=[rated], title=HOSTILE, target_stderr=0.5).write(path)
    return path.as_uri()


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path()


def test_the_page_is_drawn_with_names_as_text(tab, study):
    tab.goto(study)
    expect(tab.locator("footer")).to_contain_text(bt_jax.__version__)  # The script's last line.
    expect(tab.locator("article h3").nth(1)).to_have_text(HOSTILE)
    expect(tab.locator("article", has_text="b1.jpg")).to_contain_text("no word chosen")
    assert tab.locator("img").count() == 0
    assert not re.search("NaN|undefined", tab.locator("main").inner_html())


def test_every_figure_saves_with_its_legend_and_needs_no_style_sheet(tab, study):
    tab.goto(study)
    buttons = tab.get_by_role("button", name="Save SVG")
    assert buttons.count() == tab.locator("main svg").count()
    for name, words in [("Entropy of each", {"calm", "rushed"}), (HOSTILE, {HOSTILE, "joy"})]:
        button = tab.get_by_role("button", name=f"Save SVG: {name}")
        root = ElementTree.parse(saved(tab, button)).getroot()
        assert words <= set(root.itertext())
        assert not any({"class", "style"} & set(each.attrib) for each in root.iter())
        assert all(each.get("fill", "").startswith("#") for each in root.findall(".//{*}rect"))


def test_a_table_saves_with_all_its_rows(tab, study, sample):
    tab.goto(study)
    players = saved(tab, tab.get_by_role("button", name="Save CSV: Players"))
    assert set(pl.read_csv(players)["player"]) == set(sample["player"])
    images = saved(tab, tab.get_by_role("button", name="Save CSV of all images"))
    assert "\n'=a1.jpg," in images.read_text()
    rows = read_table(images, ["image", "presence"]).rows
    assert len(rows) == 60 * 24 and set(NAMES.values()) <= set(rows["image"])


def test_an_exact_name_comes_first_and_its_link_survives_a_reload(tab, study):
    tab.goto(study)
    first = tab.locator("article h3").first
    for search, name in [("1", "1.jpg"), ("B1", "b1.jpg"), ("image11.png", "image11")]:
        tab.get_by_label("Find").fill(search)
        expect(first).to_have_text(name)
    tab.locator("#view").select_option("rushed")
    first.get_by_role("link").click()
    tab.reload()
    expect(tab.locator("article h3")).to_have_text(["image11"])
    expect(tab.locator("#view")).to_have_value("rushed")


def test_the_top_words_include_those_of_the_second_condition_alone(tab, tmp_path):
    rows = [
        (f"{number}", condition, f"{condition}{number}|other", f"{condition}{number}")
        for number in range(26)
        for condition in "ab"
    ]
    log = pl.DataFrame(rows, schema=["image", "condition", "shown", "chosen"], orient="row")
    bt_jax.report(log, target_stderr=1).write(tmp_path / "r.html")
    tab.goto((tmp_path / "r.html").as_uri())
    drawn = tab.locator("#top-chart text").all_text_contents()
    assert set(log["chosen"]) <= set(drawn)
