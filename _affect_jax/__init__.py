"""Plumbing that `easal_jax` and `bt_jax` share. Private: nothing here is a public interface."""

__version__ = "0.1.0"
