"""A raster's pixels as linear power."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import MaskFlags

from echotrack.aliases import Array
from echotrack.errors import InputError
from echotrack.formats.rasters import geotiff
from echotrack.formats.rasters.land import Land
from echotrack.power import write_power
from echotrack.radar.lazy import Window


@dataclass(frozen=True, eq=False)
class Pixels:
    """One band. The file is open only during a read."""

    path: Path
    band: int
    scale: str
    db_per_count: float
    land: Land | None

    def power(self, window: Window) -> NDArray[np.float32]:
        """The power in a window, with NaN for no data and for land."""
        with geotiff.opened(self.path) as dataset, np.errstate(over="ignore", invalid="ignore"):
            values = _stored(dataset, self.band, window)
        power = np.ascontiguousarray(values.real)
        write_power(values, self.scale, power, self.db_per_count)
        np.maximum(power, 0, out=power)  # Removing thermal noise leaves some pixels a little below zero.
        if self.land:
            self.land.blank(power, window[0].start, window[1].start)
        return power


def choose_band(dataset: Any, given: int | None) -> int:
    """The band that was given, or the only one."""
    if (given is None and dataset.count == 1) or (given and given <= dataset.count):
        return given or 1
    names = [f"{n} ({name})" if name else str(n) for n, name in enumerate(dataset.descriptions[:12], 1)]
    raise InputError(f"its bands are {', '.join(names)}{', ...' * (dataset.count > 12)}. Choose one with --band")


def choose_scale(dataset: Any, band: int, given: str | None) -> str:
    """Whether the pixels are "power", "amplitude", "db" or "complex"."""
    dtype = dataset.dtypes[band - 1]
    if dtype.startswith("complex"):
        return "complex"
    if given is None and "int" in dtype:
        labels = " ".join([Path(dataset.name).name, *dataset.tags().values()])
        if dtype == "uint16" and (dataset.gcps[0] or re.search(r"(?i)(\bs1[a-d]|sentinel-1).{0,40}grd", labels)):
            return "amplitude"  # As in Sentinel-1 GRD files.
        raise InputError(f"it holds {dtype}, which could be anything. Give --scale amplitude, power or db")
    if given != "db":
        rows = np.unique(np.linspace(0, dataset.height - 1, 8).astype(int))
        sample = np.concatenate([_stored(dataset, band, np.s_[row : row + 1, 0 : dataset.width]) for row in rows])
        sample = sample[np.isfinite(sample)].astype(float)
        if sample.size and -np.quantile(sample, 0.01) > np.quantile(sample, 0.99):
            raise InputError(
                f"it has values down to {sample.min():.4g}, too far below zero for {given or 'power'}. If they "
                "are decibels, give --scale db. If they mark missing pixels, set the file's no-data value"
            )
    return given or "power"


def _stored(dataset: Any, band: int, window: Window) -> Array:
    """A window's values as floats or complex numbers, with NaN for no data."""
    ranges = tuple((part.start, part.stop) for part in window)
    is_complex = dataset.dtypes[band - 1].startswith("complex")
    values: Array = dataset.read(band, window=ranges, out_dtype=np.complex64 if is_complex else np.float32)
    # Processors fill what lies outside the swath with zeros, and seldom say so.
    missing = values == 0
    if MaskFlags.per_dataset in dataset.mask_flag_enums[band - 1] or dataset.nodatavals[band - 1]:
        missing |= dataset.read_masks(band, window=ranges) == 0
    gain, offset = dataset.scales[band - 1], dataset.offsets[band - 1]
    if (gain, offset) != (1, 0):
        values = values * gain + offset
    np.copyto(values, np.nan, where=missing)
    return values
