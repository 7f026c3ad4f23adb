"""Sliding a window over an array: tiles, edges and NaN, and the compiled loops under them."""

from echotrack.detection.sliding.driver import Found, level

__all__ = ["Found", "level"]
