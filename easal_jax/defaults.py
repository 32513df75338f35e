"""Choices that commands offer, apart from the code so that help needs no JAX."""

DEFAULT_MODEL = "easal-dinov2"
PRECISIONS = ("float32", "bfloat16")
