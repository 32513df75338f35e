"""The AffectI game. `serve` and `read_study` need the `game` extra; the rest do not."""

from _affect_jax.lazy import lazy_exports

_MODULE_BY_NAME = {
    "serve": "server",
    "Study": "study_file",
    "read_study": "study_file",
    "export_log": "archive",
    "roster": "archive",
    "erase": "archive",
}
__all__ = list(_MODULE_BY_NAME)
__getattr__ = lazy_exports(__name__, _MODULE_BY_NAME)
