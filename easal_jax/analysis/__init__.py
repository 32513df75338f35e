"""Metrics, the attention index, their statistics and their figures."""
