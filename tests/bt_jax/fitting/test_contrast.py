"""`contrast` of two words and of two images, and the command."""

import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import bt_jax
from bt_jax import DataWarning, InputError
from bt_jax.fitting.contrasts.inference import _fishers_mid_p

pytestmark = pytest.mark.usefixtures("quick_compilation")

TESTS = ["difference", "stderr", "low", "high", "p", "p_adjusted"]
CROSS_IMAGE = """image,shown,chosen,count
A,fear|sadness|joy|trust,fear,4
A,fear|sadness|joy|trust,,36
B,fear|sadness|joy|trust,sadness|fear,24
B,fear|sadness|joy|trust,fear|sadness,12
B,fear|sadness|joy|trust,sadness,4
"""


def test_two_films_differ_as_published(real_data):
    # PlackettLuce (Turner et al. 2020).
    films = "Beverly Hills Cop", "Mean Girls"
    table = bt_jax.contrast(
        real_data("rankings/films.soc"), words=films, model="luce", prior_sd=np.inf
    )
    assert table["difference"][0] == pytest.approx(0.67080, abs=5e-4)
    assert table["stderr"][0] == pytest.approx(0.07472, abs=1e-5)


def test_two_words_get_walds_test_of_their_log_odds(pairs):
    table = bt_jax.contrast(pairs([[0, 60], [40, 0]]), words=("W0000", "w0001"), prior_sd=np.inf)
    # glm(cbind(60, 40) ~ 1, family = binomial)
    expected = [0.405465, 0.204124, 0.005389, 0.805541, 0.046993, 0.046993]
    assert table.select(TESTS).row(0) == pytest.approx(expected, abs=1e-5)


def test_words_use_their_covariance(pairs):
    # Two words that met often are known well against each other, and badly against a third.
    log = pairs([[0, 500, 2], [500, 0, 0], [2, 0, 0]])
    stderr = bt_jax.contrast(log, words=("w0000", "w0001"))["stderr"][0]
    assert stderr == pytest.approx((4 / 1000) ** 0.5, rel=0.01)
    assert stderr < bt_jax.fit(log)["stderr"].min() / 3


def test_equal_words_seldom_differ():
    truth = bt_jax.simulate(600, 1).truth
    truth[:, 7] = truth[:, 1]
    table = bt_jax.contrast(bt_jax.simulate(600, 32, truth=truth).log, words=("joy", "fear"))
    assert 0.01 < (table["p"] < 0.05).mean() < 0.07 and table["p_adjusted"].min() > 0.05


def test_two_equal_words_that_are_seldom_chosen_seldom_differ():
    truth = bt_jax.simulate(300, 1).truth
    truth[:, [1, 7]] = -1.7
    table = bt_jax.contrast(bt_jax.simulate(300, 128, truth=truth).log, words=("joy", "fear"))
    assert (table["p"] < 0.05).mean() < 0.07


def test_images_are_compared_by_presence_where_degrees_come_out_backwards(bt, tmp_path):
    (tmp_path / "log.csv").write_text(CROSS_IMAGE)
    status, text = bt("contrast", "log.csv", "--images=A,B", "--out=c.csv")
    table = pl.read_csv("c.csv")
    assert status == 0 and "A less B, in presence: 2 of 4 comparisons" in text
    assert table.columns == ["word", "a", "b", "measure", *TESTS]
    assert table.filter(word="fear")["difference"][0] == pytest.approx(-0.8, abs=0.03)
    assert_frame_equal(table, bt_jax.contrast("log.csv", images=("A", "B")))
    summary = bt("fit", "log.csv")[1]
    fear = [int(percent) for percent in re.findall(r"fear (\d+)%", summary)]
    assert fear == pytest.approx([10, 90], abs=2) and "(mostly no word chosen)" in summary


def test_what_cannot_be_compared_is_named(rankings):
    log = pl.concat([rankings("abc:a", "i"), rankings("ac:a", "j")])
    with pytest.warns(DataWarning, match=r"for both a and b: 1 image \(j\)"):
        assert bt_jax.contrast(log, words=("a", "b"))["image"].to_list() == ["i"]


def test_by_splits_words_and_names_the_column_of_conditions(bt, sample):
    sample.with_columns(arm=pl.int_range(pl.len()) // 60 % 2).write_csv("log.csv")
    assert bt("contrast", "log.csv", "--words=joy,fear", "--by=arm", "--out=w.csv")[0] == 0
    assert pl.read_csv("w.csv").columns[:2] == ["arm", "image"]
    status, text = bt("contrast", "log.csv", "--conditions=0,1", "--by=arm")
    assert status == 0 and "Overall: no difference was found" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give one of words, images and conditions"),
        ({"words": ("a", "A")}, "two different words"),
        ({"words": ("a", "z")}, "no word 'z'; it has a, b"),
        ({"images": ("i", "k")}, "no image 'k'"),
        ({"images": ("i", "k"), "offered": "fixed"}, "needs trials where players could choose"),
        ({"conditions": ("x", "y")}, "no column condition"),
    ],
)
def test_a_wrong_request_gets_its_cause(rankings, options, message):
    with pytest.raises(InputError, match=message):
        bt_jax.contrast(rankings("ab:a"), **options)


def test_a_wide_table_has_the_same_tests_side_by_side(bt, tmp_path):
    (tmp_path / "log.csv").write_text(CROSS_IMAGE)
    assert bt("contrast", "log.csv", "--images=A,B", "--wide", "--out=wide.csv")[0] == 0
    [wide] = pl.read_csv("wide.csv").rows(named=True)
    for row in bt_jax.contrast("log.csv", images=["A", "B"]).rows(named=True):
        side_by_side = [wide[f"{name}_{row['word']}"] for name in TESTS]
        assert side_by_side == pytest.approx([row[name] for name in TESTS])

    log = pl.read_csv("log.csv").rename({"image": "condition"})
    log = pl.concat(log.with_columns(image=pl.lit(name)) for name in "ij")
    wide = bt_jax.contrast(log, conditions=["A", "B"], wide=True)
    assert wide.select("level", "image").rows() == [
        ("overall", None),
        ("word", None),
        ("image", "i"),
        ("image", "j"),
    ]
    assert wide["p"].count() == 1 and wide["p_fear"].count() == 3


def test_fishers_mid_p_follows_from_his_two_one_sided_tests():
    rng = np.random.default_rng(0)
    offered = rng.integers(1, 400, (2, 20))
    picked = rng.integers(offered + 1)
    expected = []
    for table in np.stack([picked.T, (offered - picked).T], axis=2):
        less, greater = (stats.fisher_exact(table, side).pvalue for side in ("less", "greater"))
        expected.append(1 - abs(less - greater))
    found = _fishers_mid_p(picked.astype(float), offered.astype(float))
    assert found == pytest.approx(expected, abs=1e-9)
