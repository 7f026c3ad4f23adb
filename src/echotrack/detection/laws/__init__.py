"""Probability laws: of clutter, of a window's level, and of the ratio between them. None knows a frame."""
