"""State-space models, filters and smoothers."""

import lazy_loader

# The public names are listed in __init__.pyi. The tracker needs only the kernels, so each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
