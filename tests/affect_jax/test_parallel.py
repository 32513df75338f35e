import itertools

from _affect_jax.parallel import ordered_map


def test_results_keep_their_order_and_little_is_read_ahead():
    items = itertools.count()
    results = ordered_map(lambda item: -item, items, workers=2)
    assert list(itertools.islice(results, 3)) == [0, -1, -2]
    results.close()
    assert next(items) == 6


def test_a_heavy_item_starts_once_all_before_it_are_taken():
    taken = []
    for result in ordered_map(lambda _: len(taken), range(6), 4, lambda item: item in (3, 4)):
        taken.append(result)
    assert taken[3:5] == [3, 4]
