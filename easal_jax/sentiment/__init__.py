"""Gives objects their sentiment: negative, neutral or positive."""
