"""Emotion degrees from game logs."""
