"""A raster as a recording of one frame."""

import math
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from echotrack import columns as c
from echotrack.errors import InputError
from echotrack.formats.earth import Site
from echotrack.formats.rasters import georeference, geotiff
from echotrack.formats.rasters.land import Land
from echotrack.formats.rasters.pixels import Pixels, stored
from echotrack.formats.table import naming
from echotrack.geometry import Floats
from echotrack.options import Options
from echotrack.radar.images import ImageRecording
from echotrack.radar.merging import Columns


class Scene(ImageRecording):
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
            band = _band(dataset, options.band)
            geotiff.check(dataset, band)
            shape: tuple[int, int] = dataset.shape
            scale = self._choose_scale(path, dataset, band, options.scale)
            self.facts["Pixels"] = f"{shape[0]:,} rows × {shape[1]:,} columns of {dataset.dtypes[band - 1]}, {scale}"
            self._place(dataset, options)
            self._choose_window(options)

        land = None
        if options.land_mask:
            height, width = self.cell_size
            buffer = options.land_buffer or 0
            land = Land(options.land_mask, shape, self._reference, (buffer / height, buffer / width))
            if not land.is_in_scene:
                self.notes.append(f"Nothing in the land mask {options.land_mask} lies within the scene.")
        elif options.land_buffer:
            raise InputError("--land-buffer needs a --land-mask")
        else:
            self.notes.append("No land mask was given, so buildings and rocks are detected too. Give --land-mask.")
        self._pixels = Pixels(path, band, shape, scale, land)

    def _choose_scale(self, path: Path, dataset: Any, band: int, given: str | None) -> str:
        dtype = dataset.dtypes[band - 1]
        if dtype.startswith("complex"):
            return "complex"
        if given is None and "int" in dtype:
            labels = " ".join([path.name, *dataset.tags().values()])
            if dtype != "uint16" or not (dataset.gcps[0] or re.search(r"(?i)(\bs1[a-d]|sentinel-1).*grd", labels)):
                raise InputError(f"it holds {dtype}, which could be anything. Give --scale amplitude, power or db")
            self.notes.append("The pixels are taken as amplitude, as in a Sentinel-1 GRD file. If not, give --scale.")
            return "amplitude"
        if given != "db":
            rows = np.unique(np.linspace(0, dataset.height - 1, 8).astype(int))
            sample = np.concatenate([stored(dataset, band, ((row, row + 1), (0, dataset.width))) for row in rows])
            sample = sample[np.isfinite(sample)]
            if sample.size and -np.quantile(sample, 0.01) > np.quantile(sample, 0.99):
                raise InputError(
                    f"it has values down to {sample.min():.4g}, too far below zero for {given or 'power'}. If they "
                    "are decibels, give --scale db. If they mark missing pixels, set the file's no-data value"
                )
        if given is None:
            self.notes.append("The pixels are taken as linear power. If not, give --scale.")
        return given or "power"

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
        for name, metres in (("guard", options.guard_m), ("train", options.train_m)):
            if metres is not None and getattr(options, name) is not None:
                raise InputError(f"give --{name} or --{name}-m, not both")
            if (
                metres is not None
            ):  # A georeference is seldom exact, so a hair over a whole number of cells is that number.
                self.defaults[name] = tuple(math.ceil(metres / size * 0.995) for size in self.cell_size)

    def frame(self, index: int) -> xr.DataArray:
        a, b, left, d, e, top = self._to_metres
        rows, columns = (np.arange(size, dtype=float) for size in self._pixels.shape)
        if self._has_metres and self._site is None and b == d == 0:
            rows, columns, unit = top + e * (rows + 0.5), left + a * (columns + 0.5), "m"
        else:
            unit = "cells"
        coordinates = {c.Y: (c.Y, rows, {"units": unit}), c.X: (c.X, columns, {"units": unit})}
        return xr.DataArray(xr.Variable((c.Y, c.X), indexing.LazilyIndexedArray(self._pixels)), coordinates)

    def locate(self, row: Floats, column: Floats) -> Columns:
        x, y = georeference.apply(self._to_metres, column + 0.5, row + 0.5)
        degrees = {}
        if self._reference:
            longitude, latitude = self._reference.to_degrees(column + 0.5, row + 0.5)
            degrees = {c.LATITUDE: latitude, c.LONGITUDE: (longitude + 180) % 360 - 180}
            if self._site:
                x, y = self._site.to_xy(latitude, longitude)
        return {c.X: x, c.Y: y, **degrees, "row": row, "column": column}


def _band(dataset: Any, given: int | None) -> int:
    if (given is None and dataset.count == 1) or (given and given <= dataset.count):
        return given or 1
    names = [f"{n} ({name})" if name else str(n) for n, name in enumerate(dataset.descriptions[:12], 1)]
    raise InputError(f"its bands are {', '.join(names)}{', ...' * (dataset.count > 12)}. Choose one with --band")


def _time(path: Path) -> float:
    """When a scene was taken (s since 1970), if its name says so as satellites' files do, or else 0."""
    try:
        stamp = re.findall(r"(?i)(?<!\d)\d{8}t\d{6}", path.name)[0]
        return datetime.strptime(stamp, "%Y%m%dT%H%M%S").replace(tzinfo=UTC).timestamp()
    except (IndexError, ValueError):
        return 0.0
