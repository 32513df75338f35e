"""pysaliency, for the tests and for the benchmark of the metrics."""

import contextlib
import sys
import types
import warnings

import numpy as np
import pytest


@contextlib.contextmanager
def patched_pysaliency():
    """pysaliency 0.2.22 uses two names that setuptools and NumPy have since dropped."""
    unused = types.SimpleNamespace(resource_string=None, resource_listdir=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "pkg_resources", unused)
        patch.setattr(np, "trapz", np.trapezoid, raising=False)
        with warnings.catch_warnings(action="ignore"):
            import pysaliency
        yield pysaliency
