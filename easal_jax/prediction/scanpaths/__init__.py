"""Scanpaths: the next fixation's density, and simulated observers."""
