"""These tests hold a GPU or TPU to the CPU's results. They need no download and no dataset."""

import os

import jax
import pytest


@pytest.fixture(autouse=True)
def accelerator():
    if jax.default_backend() == "cpu" and not os.environ.get("AFFECT_JAX_REHEARSAL"):
        pytest.skip("needs a GPU or TPU, and JAX found none")
