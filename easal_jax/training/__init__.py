"""Trains a readout on the cached features of frozen trunks."""
