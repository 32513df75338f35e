import collections

from hypothesis import given
from hypothesis import strategies as st

from easal_jax.base.parallel import map_batches


def run(items, batch_size):
    batches = []

    def work(batch):
        batches.append(batch)
        return batch

    done = map_batches(work, iter(items), batch_size=batch_size, workers=3, kind=lambda x: x[1])
    assert list(done) == items
    return batches


@given(st.lists(st.sampled_from("abc"), max_size=40), st.integers(3, 8))
def test_mixed_kinds_come_back_in_order_from_as_few_batches_as_can_be(kinds, batch_size):
    batches = run(list(enumerate(kinds)), batch_size)
    assert all(len({kind for _, kind in batch}) == 1 for batch in batches)
    assert len(batches) == sum(
        -(-count // batch_size) for count in collections.Counter(kinds).values()
    )


def test_a_rare_kind_does_not_hold_back_the_rest():
    batches = run(list(enumerate("a" + "b" * 999)), batch_size=2)
    assert batches.index([(0, "a")]) < 20
