from _affect_jax.errors import how_to_install


def test_the_advice_keeps_the_installed_cuda_extra(tmp_path, monkeypatch):
    (tmp_path / "jax_cuda12_plugin").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    assert how_to_install("propose").endswith('pip install ".[cuda12,propose]"')
