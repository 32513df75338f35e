import math

import choix
import jax
import numpy as np
import optax
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.sparse import csgraph

import bt_jax
from bt_jax import InputError

pytestmark = pytest.mark.usefixtures("quick_compilation")

STIGLER = np.array([[0, 730, 498, 221], [33, 0, 68, 17], [320, 813, 0, 142], [284, 276, 325, 0]])
SMALL_LOG = "abcd:ab bcde:c acde: abde:eba abc:cab de:d abcde:b ace:a bd: abcd:da"


@st.composite
def trial_texts(draw):
    shown = draw(st.permutations("abcde"))[: draw(st.integers(1, 5))]
    chosen = draw(st.permutations(shown))[: draw(st.integers(0, len(shown)))]
    return f"{''.join(shown)}:{''.join(chosen)}"


logs = st.lists(trial_texts(), min_size=1, max_size=10).map(" ".join)


def by_word(table, column="score"):
    return table.sort("word")[column].to_numpy()


def test_two_words_give_the_published_difference_and_error(pairs, rankings):
    for log in (pairs([[0, 7], [3, 0]]), rankings("ab:a " * 7 + "ab:b " * 3)):
        table = bt_jax.fit(log, prior_sd=math.inf)
        assert table["score"][0] - table["score"][1] == pytest.approx(0.8473, abs=5e-5)
        assert table["stderr"].sum() == pytest.approx(0.6901, abs=5e-5)
        assert table["degree"].to_list() == pytest.approx([0.7, 0.3])
        assert table.select("rank", "shown", "chosen", "trials").rows() == [
            (1, 10, 7, 10),
            (2, 10, 3, 10),
        ]


@pytest.mark.parametrize(
    ("scale", "prior_sd"), [(1, math.inf), (1, 1e6), (1e9, math.inf), (1e8, 2)]
)
def test_stiglers_journals_give_the_published_values_at_any_scale(pairs, scale, prior_sd):
    table = bt_jax.fit(pairs(STIGLER * scale), prior_sd=prior_sd)
    assert by_word(table) == pytest.approx([0.7899221, -2.1591504, 0.3103523, 1.0588761], abs=2e-7)
    errors = np.array([0.04333047, 0.07257974, 0.04164102, 0.05304699])
    assert by_word(table, "stderr") == pytest.approx(errors / scale**0.5, rel=1e-4)


def test_a_weak_link_between_huge_counts_is_solved(pairs):
    wins = [[0, 2e9, 0, 0], [1e9, 0, 3, 0], [0, 1, 0, 5e9], [0, 0, 1e9, 0]]
    scores = by_word(bt_jax.fit(pairs(wins), prior_sd=math.inf))
    assert -np.diff(scores) == pytest.approx(np.log([2, 3, 5]), abs=1e-5)


@pytest.mark.parametrize("prior_sd", [0.01, 30, 1e4])
def test_a_word_that_never_wins_is_solved_under_any_prior(pairs, prior_sd):
    from scipy.optimize import brentq

    score = brentq(lambda s: 5 / (1 + math.exp(2 * s)) - s / prior_sd**2, 0, 50, xtol=1e-12)
    table = bt_jax.fit(pairs([[0, 5], [0, 0]]), prior_sd=prior_sd)
    assert by_word(table) == pytest.approx([score, -score], abs=1e-5)


@pytest.mark.parametrize(("count", "prior_sd"), [(10**8, 2), (1, 2e4)])
def test_nearly_flat_priors_converge_to_the_same_scores(sample, count, prior_sd):
    """Scaling the evidence by c and the prior's variance by 1/c changes nothing."""
    table = bt_jax.fit(sample.with_columns(count=count), prior_sd=prior_sd)
    expected = bt_jax.fit(sample.with_columns(count=100), prior_sd=2e3)
    ours, theirs = (each.sort("image", "word")["score"].to_numpy() for each in (table, expected))
    assert ours == pytest.approx(theirs, abs=1e-4)


def test_bt_matches_choix(sample, oracle):
    table = bt_jax.fit(sample)
    for image in ("image00", "image59"):
        rows = table.filter(image=image).sort("word")
        index = {word: i for i, word in enumerate(rows["word"])}
        data = [
            (index[a], index[b]) for a, b in oracle.pairs(oracle.trials(sample.filter(image=image)))
        ]
        expected = choix.opt_pairwise(len(index), data, alpha=1 / (2 * 2**2), tol=1e-10)
        assert rows["score"].to_numpy() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("model", ["bt", "paper", "luce"])
@given(text=logs)
def test_each_model_minimizes_its_objective(rankings, oracle, model, text):
    log = rankings(text + " abc:")
    table = bt_jax.fit(log, model=model).sort("word")
    words, trials = table["word"].to_list(), oracle.trials(log)
    expected = oracle.minimize(
        lambda s: oracle.losses[model](dict(zip(words, s, strict=True)), trials) + s @ s / 8,
        len(words),
    )
    assert table["score"].to_numpy() == pytest.approx(expected, abs=1e-4)
    assert table["degree"].sum() == pytest.approx(1)
    assert (table["stderr"] > 0.2).all()


def test_luce_fits_players_thresholds_with_the_scores(rankings, oracle):
    log = pl.concat(
        [rankings(SMALL_LOG, "i"), rankings("abc:abc abde: cde:c abe:ba bcd: ade:ade", "j")]
    )
    players = np.arange(len(log)) % 3
    table = bt_jax.fit(log.with_columns(player=players), model="luce").sort("image", "word")

    def loss(x):
        thresholds = np.array([x[10], x[11], -x[10] - x[11]])
        total = x[:10] @ x[:10] / 8 + thresholds @ thresholds / 2
        for rows, scores in ((slice(0, 10), x[:5]), (slice(10, 16), x[5:10])):
            score, own = dict(zip("abcde", scores, strict=True)), list(thresholds[players[rows]])
            total += oracle.losses["luce"](score, oracle.trials(log[rows]), own)
        return total

    expected = oracle.minimize(loss, 12)
    assert abs(expected[10:]).max() > 0.2
    assert table["score"].to_numpy() == pytest.approx(expected[:10], abs=1e-4)


def hessian(function, x, step=1e-3):
    steps = step * np.eye(len(x))
    return np.array(
        [
            [
                function(x + a + b)
                - function(x + a - b)
                - function(x - a + b)
                + function(x - a - b)
                for a in steps
            ]
            for b in steps
        ]
    ) / (4 * step**2)


def test_the_learned_prior_is_the_fixed_point_of_em(rankings, oracle):
    texts = ["abc:ab ab:a bc:b abc:ba", "abc:c ac:c bc: abc:", "ab:ab ab:b ab:a", "abc:abc ac:a"]
    logs = [rankings(text, f"i{n}") for n, text in enumerate(texts)]
    fitted = bt_jax.estimate(bt_jax.read_log(logs), bt_jax.Options("luce", "learned"))
    precision, mean, _ = fitted.problem.learned
    modes, scatter = [], np.zeros((3, 3))
    for log in logs:

        def loss(s, trials=oracle.trials(log)):  # noqa: B008
            data = oracle.losses["luce"](dict(zip("abc", s, strict=True)), trials)
            return data + (s - mean) @ precision @ (s - mean) / 2

        modes.append(oracle.minimize(loss, 3))
        scatter += np.linalg.inv(hessian(loss, modes[-1])) + np.outer(*[modes[-1] - mean] * 2)
    table = fitted.table().sort("image", "word")
    assert table["score"].to_numpy() == pytest.approx(np.ravel(modes), abs=1e-4)
    assert table.filter(image="i2", word="c")["shown"].item() == 0
    from bt_jax.fitting.coupling import INDEPENDENT_IMAGES as extra
    from bt_jax.fitting.coupling import UNCORRELATED_IMAGES_A_WORD as each

    assert precision @ (np.sum(modes, 0) - 4 * mean) == pytest.approx(mean / 4, abs=3e-3)
    unshrunk = (scatter + extra * 4 * np.eye(3)) / (4 + extra)
    share = 3 * each / (4 + extra + 3 * each)
    expected = (1 - share) * unshrunk + share * np.trace(unshrunk) / 3 * np.eye(3)
    assert np.linalg.inv(precision) == pytest.approx(expected, abs=1e-2)


def test_luce_with_a_learned_prior_needs_fewer_trials():
    study = bt_jax.simulate(200, 16, seed=3)

    def correlation(*options):
        scores = bt_jax.estimate(study.log, bt_jax.Options(*options, stderr=False)).score
        return stats.pearsonr(scores.reshape(-1, 24), study.truth, axis=1).statistic.mean()

    assert correlation("luce", "learned") > correlation("bt") + 0.06 > 0.7


@pytest.mark.parametrize("model", ["bt", "paper", "luce"])
def test_a_count_equals_repeated_rows(rankings, model):
    log = rankings(SMALL_LOG)
    counted = bt_jax.fit(log.with_columns(count=3), model=model)
    assert_frame_equal(counted, bt_jax.fit(pl.concat([log] * 3), model=model), abs_tol=1e-6)


def test_a_tie_is_half_a_win_each(pairs):
    log = pl.DataFrame({"left": "w0000", "right": "w0001", "winner": ["left", "tie", "w0000"]})
    halves = bt_jax.fit(pairs([[0, 2.5], [0.5, 0]]), stderr=False)
    assert_frame_equal(bt_jax.fit(log, stderr=False), halves)
    assert_frame_equal(bt_jax.fit(log), bt_jax.fit(log, model="luce"))


@pytest.mark.parametrize("model", ["bt", "luce"])
@given(text=logs)
def test_maximum_likelihood_is_refused_just_where_it_does_not_exist(rankings, oracle, model, text):
    log = rankings(text + " abc:ab")
    trials = oracle.trials(log)
    if model == "luce":
        trials = [([*shown, "none"], [*chosen, "none"]) for shown, chosen in trials]
    words = sorted({word for shown, _ in trials for word in shown})
    wins = np.zeros((len(words),) * 2)
    for winner, loser in oracle.pairs(trials):
        wins[words.index(winner), words.index(loser)] = 1
    if csgraph.connected_components(wins, connection="strong")[0] == 1:
        table = bt_jax.fit(log, model=model, prior_sd=math.inf)
        assert by_word(table) == pytest.approx(
            by_word(bt_jax.fit(log, model=model, prior_sd=1e4)), abs=1e-4
        )
    else:
        with pytest.raises(InputError, match="no finite scores for 1 of 1 images"):
            bt_jax.fit(log, model=model, prior_sd=math.inf)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("abc:ab abc:ba", "never wins: c"),
        ("abc:abc abc:acb", "never loses: a"),
        ("abc:", "never compared: a, b, c"),
        ("ab:a ab:b cd:c cd:d", "never compared with the rest: c, d"),
        ("ab:a ab:b cd:c cd:d abc:ab", "never beat the rest: c, d"),
    ],
)
def test_a_missing_maximum_names_its_cause(rankings, text, cause):
    with pytest.raises(InputError, match=rf"dog \({cause}\)"):
        bt_jax.fit(rankings(text, "dog"), prior_sd=math.inf)


def test_only_empty_answers_give_equal_and_uncertain_degrees(rankings):
    table = bt_jax.fit(rankings("abcd: abcd:"))
    assert table.select("score", "degree", "rank", "none_rate").unique().rows() == [(0, 0.25, 1, 1)]
    assert table["stderr"].to_list() == pytest.approx([math.sqrt(4 * 3 / 4)] * 4)


def test_an_image_that_does_not_converge_has_no_scores(rankings):
    log = pl.concat([rankings("abc:", "easy"), rankings(SMALL_LOG, "hard")])
    with pytest.warns(bt_jax.ConvergenceWarning, match="did not converge for hard,"):
        table = bt_jax.fit(log, max_steps=2, stderr=False)
    assert table.drop_nulls("score")["image"].unique().to_list() == ["easy"]
    assert table.filter(image="hard").select("degree", "rank").unique().rows() == [(None, None)]


def test_any_optax_optimizer_can_fit(rankings):
    log = rankings(SMALL_LOG)
    table = bt_jax.fit(log, optimizer=optax.sgd(0.1, momentum=0.5), stderr=False)
    assert by_word(table) == pytest.approx(by_word(bt_jax.fit(log)), abs=1e-5)


def test_images_of_any_size_are_fitted_as_if_alone(rankings, pairs):
    rng = np.random.default_rng(0)
    wins = rng.poisson(0.3, (150, 150)) * (1 - np.eye(150))
    small = [
        rankings(SMALL_LOG, f"i{n}").with_columns(
            pl.col("shown", "chosen").str.replace_all(r"\w", f"${{0}}{n}")
        )
        for n in range(300)
    ]
    table = bt_jax.fit(
        [
            pairs(wins).with_columns(image=pl.lit("large")),
            pl.concat(small).sample(fraction=1, shuffle=True, seed=0),
        ]
    )
    alone = bt_jax.fit(rankings(SMALL_LOG))
    for column in ("score", "stderr"):
        together = table.filter(pl.col("image") != "large")[column].to_numpy().reshape(300, 5)
        assert together == pytest.approx(np.tile(alone[column], (300, 1)), abs=1e-6)

    large = table.filter(image="large")
    scores = by_word(large)
    chance = 1 / (1 + np.exp(scores[None] - scores[:, None]))
    assert (wins - (wins + wins.T) * chance).sum(1) == pytest.approx(scores / 4, abs=1e-5)
    links = (wins + wins.T) * chance * chance.T
    covariance = np.linalg.inv(np.diag(links.sum(1) + 1 / 4) - links) - 4 / 150
    assert by_word(large, "stderr") == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-4)


def test_fitting_leaves_jax_settings_alone_and_new_lengths_compile_nothing(sample):
    from bt_jax.fitting import programs

    bt_jax.fit(sample)
    compiled = programs.fit.jitted._cache_size(), programs.errors.jitted._cache_size()
    for images, trials in ((1, 900), (700, 3)):
        bt_jax.fit(bt_jax.simulate(images, trials).log)
    assert (programs.fit.jitted._cache_size(), programs.errors.jitted._cache_size()) == compiled
    assert jax.numpy.zeros(1).dtype == np.float32


def test_real_logs_give_the_reference_values(real_data):
    folder = real_data("rankings")
    order = (folder / "cities_true_order.txt").read_text().splitlines()
    cities = bt_jax.fit(folder / "cities.csv")
    assert stats.spearmanr(cities["rank"], [order.index(city) for city in cities["word"]])[
        0
    ] == pytest.approx(0.84, abs=0.01)

    headlines = bt_jax.fit(folder / "headlines.csv").join(
        pl.read_csv(folder / "headlines_gold.csv"), on=["image", "word"]
    )
    assert stats.spearmanr(headlines["score"], headlines["gold"])[0] == pytest.approx(
        0.633, abs=0.005
    )
    with pytest.raises(InputError, match="68 of 100 images"):
        bt_jax.fit(folder / "headlines.csv", prior_sd=math.inf)

    models = bt_jax.fit(folder / "llmfao.csv", columns={"image": "prompt"})
    assert models.unique("image")["trials"].sum() == 8931
    assert models["stderr"].is_between(0.05, 2).all()


def test_the_wide_chunks_of_accelerators_give_the_same_scores(sample, monkeypatch):
    expected = bt_jax.fit(sample, stderr=False)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert_frame_equal(bt_jax.fit(sample, stderr=False), expected, abs_tol=1e-6)
