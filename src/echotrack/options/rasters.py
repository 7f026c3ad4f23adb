"""Settings of SAR scenes and other rasters."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RasterOptions:
    """Rasters"""
