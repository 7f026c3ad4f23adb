"""Every setting, declared once. A field is a keyword in Python, an option of the command and a key of settings.toml."""

from dataclasses import dataclass

from echotrack.options.detector import DetectorOptions
from echotrack.options.frames import FrameOptions
from echotrack.options.rasters import RasterOptions
from echotrack.options.tables import TableOptions
from echotrack.options.tracker import FineOptions, TrackerOptions

__all__ = [
    "DetectorOptions",
    "FineOptions",
    "FrameOptions",
    "Options",
    "RasterOptions",
    "TableOptions",
    "TrackerOptions",
]


@dataclass(frozen=True, kw_only=True)
class Options(RasterOptions, TableOptions, FrameOptions, TrackerOptions, DetectorOptions):
    """All the settings of a run. One that is None is read from the file or learnt from the data."""
