import numpy as np
import polars as pl
import pytest

from bt_jax.logs import memo
from bt_jax.logs.names import Names


@pytest.mark.parametrize("slots", [4, 1 << 12])
def test_names_keep_their_numbers_however_often_the_memo_forgets(monkeypatch, slots):
    monkeypatch.setattr(memo, "_SLOTS", slots)
    rng, names = np.random.default_rng(0), Names()
    known = pl.Series([None, "", *(f"a name of some length, number {n}" for n in range(300))])
    for size in (5000, 10, 5000, 5000):
        texts = known.gather(rng.integers(len(known), size=size))
        numbers = names.encode(texts)
        assert names.seen().gather(numbers).to_list() == texts.fill_null("").to_list()
