"""Trials as people store them, and the one record that they all become."""
