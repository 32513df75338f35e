import jax
import numpy as np
import pytest

from bt_jax.core.prior import Prior
from bt_jax.core.solver import Solution
from bt_jax.fitting.traces import Program
from bt_jax.rules.options import KEEP_TRACES


def test_a_later_run_traces_only_what_differs(monkeypatch, tmp_path):
    monkeypatch.setenv(KEEP_TRACES, "1")
    monkeypatch.setenv("AFFECT_JAX_CACHE", str(tmp_path))
    traced = []

    def scaled(scores, *, prior, power):
        traced.append(power)
        return Solution(prior.precision * scores**power, scores > 0, scores)

    def in_a_new_run(size, precision, power):
        with jax.enable_x64(True):
            program = Program(scaled, ["power"])
            return program(np.full(size, 0.1), prior=Prior(precision), power=power).scores.tolist()

    assert in_a_new_run(1, 2.0, 2) == pytest.approx([0.02], rel=1e-12)
    assert in_a_new_run(1, 3.0, 2) == pytest.approx([0.03], rel=1e-12)
    assert traced == [2]
    assert in_a_new_run(1, 3.0, 1) == pytest.approx([0.3])
    assert in_a_new_run(2, 3.0, 1) == pytest.approx([0.3, 0.3])
    assert traced == [2, 1, 1]
