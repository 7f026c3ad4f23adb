"""Scores against truth, and Monte Carlo studies."""

import lazy_loader

# The names are listed in __init__.pyi. Scoring a table should not wait for the detector and the simulator to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
