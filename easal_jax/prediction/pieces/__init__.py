"""Predicts an image piece by piece: a long one in parts, and a display thing by thing."""
