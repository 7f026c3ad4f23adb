"""Opening one local GeoTIFF, and nothing else."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from echotrack.errors import InputError
from echotrack.radar.stacks import LONGEST_SIDE

MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MOST_CELLS = 1 << 32
LARGEST_BLOCK = 1 << 28  # bytes, once decompressed

_GDAL = {
    # Files beside it (.aux.xml, .msk, .ovr) may be of formats that name other paths or addresses.
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_PAM_ENABLED": "NO",
    "GDAL_CACHEMAX": 32 << 20,  # The default is 5% of the machine's memory, and each block is wanted only once.
}

# Warning filters are shared by all threads, so this one cannot be set and unset around each read.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module="rasterio")


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """A rasterio dataset. GDAL is held to its GeoTIFF driver, whatever the file says that it is."""
    with path.open("rb") as file:
        if not file.read(4).startswith(MAGIC):
            raise InputError("it is not a TIFF file, whatever its name says. gdal_translate converts other rasters")
    try:
        with rasterio.Env(**_GDAL), rasterio.open(path.resolve(), driver="GTiff") as dataset:
            yield dataset
    except (RasterioError, rasterio.errors.CRSError, UnicodeDecodeError) as error:
        raise InputError(f"the TIFF is cut off or damaged ({error.__cause__ or error})") from None
    except UnicodeEncodeError:
        raise InputError("GDAL cannot open a path that is not valid UTF-8. Rename the file or its folder") from None


def check(dataset: Any, band: int) -> None:
    """Refuse a raster that is past the limits, or whose end is missing."""
    height, width = dataset.shape
    if height * width > MOST_CELLS or max(height, width) > LONGEST_SIDE:
        raise InputError(
            f"it has {height:,} × {width:,} pixels, and the limits are {MOST_CELLS:,} and {LONGEST_SIDE:,} a side"
        )
    rows, columns = dataset.block_shapes[band - 1]
    bands = dataset.count if dataset.profile.get("interleave") == "pixel" else 1
    if rows * columns * bands * np.dtype(dataset.dtypes[band - 1].replace("_int16", "64")).itemsize > LARGEST_BLOCK:
        raise InputError(
            f"it is stored in blocks of {rows:,} × {columns:,} pixels, over the limit of {LARGEST_BLOCK >> 20} MiB. "
            "Rewrite it with gdal_translate -co TILED=YES"
        )
    dataset.read(band, window=((height - 1, height), (width - 1, width)))
