"""SAR scenes and other rasters, as GeoTIFF."""

from pathlib import Path

from echotrack.errors import needs_extra
from echotrack.options import Options
from echotrack.radar.recording import Recording

__all__ = ["read"]


def read(path: Path, options: Options) -> Recording:
    """A recording of one frame, which is read only as slices of it are asked for."""
    with needs_extra("geo", "Reading a GeoTIFF"):
        from echotrack.formats.rasters.scene import RasterRecording
    return RasterRecording(path, options)
