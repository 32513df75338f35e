import os

import pytest

from _affect_jax.storage.program_cache import program_folder


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda _: tmp_path / "own")
    monkeypatch.setenv("AFFECT_JAX_CACHE", str(tmp_path / "lab/cache"))
    for folder in ("lab", "lab/cache", "lab/cache/compiled"):
        (tmp_path / folder).mkdir(0o755)
    return tmp_path / "lab/cache"


@pytest.mark.parametrize(
    ("folder", "mode", "is_used"),
    [
        (".", 0o755, True),
        (".", 0o1777, True),
        (".", 0o775, False),
        ("..", 0o757, False),
        ("compiled", 0o1777, False),
    ],
)
def test_programs_stay_out_of_a_cache_that_others_can_change(
    cache, tmp_path, folder, mode, is_used
):
    (cache / folder).chmod(mode)
    assert program_folder("compiled") == (cache if is_used else tmp_path / "own") / "compiled"


def test_programs_stay_out_of_another_users_cache(cache, tmp_path, monkeypatch):
    if os.getuid() == 0:
        os.chown(cache, 1234, -1)
    monkeypatch.setattr(os, "getuid", lambda: 4321)
    folder = program_folder("compiled")
    assert (folder, folder.stat().st_mode & 0o777) == (tmp_path / "own/compiled", 0o700)
