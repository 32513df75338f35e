import itertools

from _affect_jax.running.parallel import ordered_map, prefetch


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


def test_prefetching_yields_every_item_and_stays_just_ahead():
    assert list(prefetch([None, 0, [], "a"], ahead=2)) == [None, 0, [], "a"]
    items = itertools.count()
    fetched = prefetch(items)
    assert [next(fetched), next(fetched)] == [0, 1]
    fetched.close()
    assert next(items) <= 3
