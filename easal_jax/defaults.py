"""Choices that commands offer, apart from the code so that help needs no JAX."""

DEFAULT_MODEL = "easal"
PRECISIONS = ("float32", "bfloat16")
