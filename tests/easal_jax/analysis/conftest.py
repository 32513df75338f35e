import pytest

from tests.easal_jax.analysis.oracle import patched_pysaliency


@pytest.fixture(scope="module")
def pysaliency():
    with patched_pysaliency() as module:
        yield module
