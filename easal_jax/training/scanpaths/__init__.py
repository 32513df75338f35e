"""Trains the scanpath network on a gaze model's densities."""
