"""Trains the network, or any part of it, from one CPU to a cluster."""
