"""The network, its weights and its stored form."""
