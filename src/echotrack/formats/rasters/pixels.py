"""A raster's pixels as linear power, read when they are asked for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import MaskFlags
from xarray.backends import BackendArray
from xarray.core import indexing

from echotrack.formats.rasters import geotiff
from echotrack.formats.rasters.land import Land
from echotrack.formats.table import naming

Window = tuple[tuple[int, int], tuple[int, int]]


def stored(dataset: Any, band: int, window: Window) -> NDArray[Any]:
    """A window's values as floats or complex numbers, with NaN for no data."""
    is_complex = dataset.dtypes[band - 1].startswith("complex")
    values: NDArray[Any] = dataset.read(band, window=window, out_dtype=np.complex64 if is_complex else np.float32)
    # Processors fill what lies outside the swath with zeros, and seldom say so.
    missing = values == 0
    flags = dataset.mask_flag_enums[band - 1]
    if MaskFlags.per_dataset in flags:
        missing |= dataset.read_masks(band, window=window) == 0
    if (nodata := dataset.nodatavals[band - 1]) is not None:
        with np.errstate(over="ignore"):
            missing |= values == np.float32(nodata)
    gain, offset = dataset.scales[band - 1], dataset.offsets[band - 1]
    if (gain, offset) != (1, 0):
        values = values * gain + offset
    np.copyto(values, np.nan, where=missing)
    return values


@dataclass(eq=False)
class Pixels(BackendArray):
    """One band, as xarray's lazy indexing wants it. The file is open only during a read."""

    path: Path
    band: int
    shape: tuple[int, int]
    scale: str
    land: Land | None
    dtype = np.dtype(np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._index)

    def _index(self, key: tuple[int | slice, ...]) -> NDArray[np.float32]:
        parts = (part if isinstance(part, slice) else slice(part, part + 1) for part in key)
        rows, columns = (range(*part.indices(size)) for part, size in zip(parts, self.shape, strict=True))
        if rows and columns:
            power = self._power(((rows[0], rows[-1] + 1), (columns[0], columns[-1] + 1)))[:: rows.step, :: columns.step]
        else:
            power = np.empty((len(rows), len(columns)), np.float32)
        return np.asarray(power[tuple(slice(None) if isinstance(part, slice) else 0 for part in key)])

    def _power(self, window: Window) -> NDArray[np.float32]:
        with naming(self.path), geotiff.opened(self.path) as dataset, np.errstate(over="ignore", invalid="ignore"):
            power = stored(dataset, self.band, window)
            if np.iscomplexobj(power):
                power = power.real**2 + power.imag**2
            elif self.scale == "db":
                np.exp(power * np.float32(np.log(10) / 10), out=power)
            else:
                np.maximum(power, 0, out=power)  # Removing thermal noise leaves some pixels a little below zero.
                if self.scale == "amplitude":
                    np.square(power, out=power)
        if self.land:
            self.land.blank(power, window[0][0], window[1][0])
        return power
