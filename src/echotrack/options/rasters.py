"""Settings of SAR scenes and other rasters."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from annotated_types import Ge

from echotrack.options.declare import NonNegative, Positive, option


@dataclass(frozen=True, kw_only=True)
class RasterOptions:
    """Rasters"""

    band: Annotated[int, Ge(1)] | None = option("The band to read, counted from 1, if the raster has several.")
    train_m: Positive | None = option("Depth of the reference cells on each side, in m.")
    guard_m: NonNegative | None = option(
        "Depth of the guard cells on each side, in m: half the longest object or more."
    )
    pixel_size: Positive | None = option("The side of a pixel (m), for a raster with no georeference.")
    land_mask: Path | None = option("What to leave out: GeoJSON polygons, or a GeoTIFF that is 0 over the sea.")
    land_buffer: NonNegative | None = option("Also leave out what is this near to the land mask (m).")
