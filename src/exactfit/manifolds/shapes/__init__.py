"""Shapes in the user's own space. All of them follow the one protocol of `base`."""
