import pytest

from _affect_jax.errors import InputError
from _affect_jax.storage.formats import upgraded

MIGRATIONS = [lambda old: old | {"steps": "2"}, lambda old: old | {"steps": old["steps"] + "3"}]


@pytest.mark.parametrize(("version", "steps"), [(1, "23"), (2, "-3"), (3, "-")])
def test_each_later_migration_runs_in_order(version, steps):
    stored = {"format_version": version, "steps": "-"}
    assert upgraded(stored, MIGRATIONS, "a.json") == {"format_version": 3, "steps": steps}


@pytest.mark.parametrize(
    ("version", "cause"), [(4, "upgrade"), (0, "no valid"), ("1", "no valid"), (None, "no valid")]
)
def test_other_versions_are_refused(version, cause):
    with pytest.raises(InputError, match=rf"a\.json: .*{cause}"):
        upgraded({"format_version": version}, MIGRATIONS, "a.json")
