"""Where the stages meet: an input goes in, and detections, tracks and a report come out."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
