"""The network that says where the next fixation falls, given a density and the earlier ones."""
