import numpy as np

from _affect_jax.running.compilation import compile_without_retracing


def test_it_traces_again_only_when_something_changed(tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECT_JAX_CACHE", str(tmp_path / "cache"))
    traces = []

    def count_traces(size=2, identity="a"):
        def double(values):
            traces.append(values.shape)
            return 2 * values

        values = np.arange(size, dtype=np.float32)
        compiled = compile_without_retracing(double, values, identity=identity, source=tmp_path)
        np.testing.assert_array_equal(compiled(values), 2 * values)
        return len(traces)

    assert [count_traces(), count_traces()] == [1, 1]
    assert [count_traces(size=3), count_traces(identity="b")] == [2, 3]
    (tmp_path / "edited.py").touch()
    assert count_traces() == 4
    for file in (tmp_path / "cache" / "traced").iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert [count_traces(), count_traces()] == [5, 5]
