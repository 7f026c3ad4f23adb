"""A raster as a recording of one frame."""

import math
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from echotrack import columns as c
from echotrack.aliases import Floats
from echotrack.errors import InputError, naming
from echotrack.formats.earth import Site
from echotrack.formats.rasters import georeference, geotiff, pixels
from echotrack.formats.rasters.land import Land
from echotrack.formats.units import stated_scale
from echotrack.geometry import wrap
from echotrack.options import Options
from echotrack.radar.images import ImageRecording
from echotrack.radar.lazy import lazy_power
from echotrack.radar.merging import Columns

# In cells. A ship spans many, and in a tight window a faint one would raise its own threshold and be missed.
_GUARD, _TRAIN = 20, 16


class RasterRecording(ImageRecording):
    """A GeoTIFF. Detections have `row` and `column`, and `latitude` and `longitude` if it is georeferenced.

    x and y are the raster's own where those are metres. Otherwise they are metres east and north of its middle or of
    the given site, or with no georeference its columns and rows.
    """

    def __init__(self, path: Path, options: Options) -> None:
        self.files = (path, options.land_mask) if options.land_mask else (path,)
        self.times = np.array([_time(path)])
        self.merge_distance = options.merge_distance
        self.facts, self.notes, self.defaults = {"Format": "GeoTIFF"}, [], {}
        with naming(path), geotiff.opened(path) as dataset:
            band = pixels.choose_band(dataset, options.band)
            geotiff.check(dataset, band)
            self._shape: tuple[int, int] = dataset.shape
            given_scale: str | None = "db" if options.db_per_count else options.scale
            given_scale = given_scale or stated_scale(dataset.descriptions[band - 1], dataset.units[band - 1])
            scale = pixels.choose_scale(dataset, band, given_scale)
            if given_scale is None and scale != "complex":
                self.notes.append(f"The pixels are taken to be linear {scale}. If they are not, give --scale.")
            self.facts["Pixels"] = f"{dataset.height:,} × {dataset.width:,} of {dataset.dtypes[band - 1]}, as {scale}"
            self._place(dataset, options)
            self._choose_window(options)
        self._pixels = pixels.Pixels(path, band, scale, options.db_per_count or 1, self._land(options))

    def _land(self, options: Options) -> Land | None:
        if options.land_mask is None:
            if options.land_buffer:
                raise InputError("--land-buffer needs a --land-mask")
            self.notes.append("No land mask was given, so buildings and rocks are detected too. Give --land-mask.")
            return None
        (height, width), buffer = self.cell_size, options.land_buffer or 0
        land = Land(options.land_mask, self._shape, self._reference, (buffer / height, buffer / width))
        if not land.is_in_scene:
            self.notes.append(f"Nothing in the land mask {options.land_mask} lies within the scene.")
        return land

    def _place(self, dataset: Any, options: Options) -> None:
        """Set the size of a cell, and either `_site` or `_to_metres`."""
        self._reference, self._site = georeference.of(dataset), None
        size = options.pixel_size or 1
        self._to_metres = (size, 0, -size / 2, 0, size, -size / 2)
        self._has_metres = bool(self._reference or options.pixel_size or not dataset.transform.is_identity)
        if self._reference is None:
            if not dataset.transform.is_identity and not options.pixel_size:
                self._to_metres = dataset.transform[:6]
                self.notes.append("It has a transform but no coordinate system, so x and y are taken to be metres.")
            a, b, _, d, e, _ = self._to_metres
            self.cell_size = (math.hypot(b, e), math.hypot(a, d))
            if not 0 < math.prod(self.cell_size) < math.inf:
                raise InputError("its transform gives the pixels no size")
            self.facts["Georeference"] = "none"
        else:
            if options.pixel_size:
                raise InputError("its georeference gives the size of its pixels, so leave out --pixel-size")
            middle, self.cell_size = georeference.middle_and_cell_size(self._reference, dataset.shape)
            is_gridded = isinstance(self._reference, georeference.Gridded)
            if is_gridded and dataset.crs.linear_units == "metre" and not options.site:
                self._to_metres = dataset.transform[:6]
            else:
                self._site = Site.given(options.site) if options.site else middle
                self.defaults["site"] = (self._site.latitude, self._site.longitude)
            self.facts["Georeference"] = "a transform" if is_gridded else f"{len(dataset.gcps[0])} control points"
            self.facts["Middle"] = f"latitude {middle.latitude}, longitude {middle.longitude}"
        if self._has_metres:
            self.facts["Pixel size"] = "{:.4g} m × {:.4g} m".format(*self.cell_size)
        else:
            self.notes.append("It has no georeference, so x, y and sizes are in pixels. Give --pixel-size for metres.")

    def _choose_window(self, options: Options) -> None:
        if not self._has_metres and (options.train_m or options.guard_m or options.land_buffer):
            raise InputError("it has no georeference, so distances in metres need --pixel-size")
        self.defaults["guard"] = tuple(min(_GUARD, side // 4) for side in self._shape)
        self.defaults["train"] = tuple(min(_TRAIN, max(side // 4, 1)) for side in self._shape)
        for name, metres in (("guard", options.guard_m), ("train", options.train_m)):
            if metres is None:
                continue
            if getattr(options, name) is not None:
                raise InputError(f"give --{name} or --{name}-m, not both")
            # A georeference is seldom exact, so a hair over a whole number of cells is that number.
            self.defaults[name] = tuple(math.ceil(metres / size * 0.995) for size in self.cell_size)

    def frame(self, index: int) -> xr.DataArray:
        a, b, left, d, e, top = self._to_metres
        rows, columns = (np.arange(size, dtype=float) for size in self._shape)
        if self._has_metres and self._site is None and b == d == 0:
            rows, columns, unit = top + e * (rows + 0.5), left + a * (columns + 0.5), "m"
        else:
            unit = "cells"
        coordinates = {c.Y: (c.Y, rows, {"units": unit}), c.X: (c.X, columns, {"units": unit})}
        return xr.DataArray(xr.Variable((c.Y, c.X), lazy_power(self._pixels.power, self._shape)), coordinates)

    def locate(self, row: Floats, column: Floats) -> Columns:
        x, y = georeference.apply(self._to_metres, column + 0.5, row + 0.5)
        degrees = {}
        if self._reference:
            longitude, latitude = self._reference.to_degrees(column + 0.5, row + 0.5)
            degrees = {c.LATITUDE: latitude, c.LONGITUDE: wrap(longitude, 180)}
            if self._site:
                x, y = self._site.to_xy(latitude, longitude)
        return {c.X: x, c.Y: y, **degrees, c.ROW: row, c.COLUMN: column}


def _time(path: Path) -> float:
    """When a scene was taken (s since 1970), if its name says so as satellites' files do, or else 0."""
    try:
        stamp = re.findall(r"(?i)(?<!\d)\d{8}t\d{6}", path.name)[0]
        return datetime.strptime(stamp, "%Y%m%dT%H%M%S").replace(tzinfo=UTC).timestamp()
    except (IndexError, ValueError):
        return 0.0
