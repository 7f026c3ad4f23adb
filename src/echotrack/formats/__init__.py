"""Every file format, behind one `open`.

A format is a module with `read(path, options)`, and a line in a table below. It is imported on first use.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from echotrack.errors import InputError, naming
from echotrack.files import matching
from echotrack.formats.earth import Site
from echotrack.formats.table import Table
from echotrack.options import Options, RasterOptions

if TYPE_CHECKING:
    from echotrack.radar.recording import Recording

__all__ = ["Table", "distinct", "open"]

_SUFFIXES = {
    "arrays": ".npy .npz .mat .h5 .hdf5 .hdf .nc .nc4",
    "ti": ".bin",
    "navtech": ".png",
    "rasters": ".tif .tiff",
    "tables": ".csv .tsv .txt .dat .log .parquet .pq",
    "asterix": ".ast .asterix .pcap .pcapng .cap",
}
_BY_SUFFIX = {suffix: module for module, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
# A folder is known by what it holds.
_BY_CONTENT = {
    "radar.npy": "infineon",
    "RadarIfx*/radar.npy": "infineon",
    "*.bin": "ti",
    "Navtech_Polar/*.png": "navtech",
    "radar/*.png": "navtech",
    "*.png": "navtech",
}
# Any other reader would pass over these settings in silence.
_ONLY_FOR = {field.name: ("rasters", "a GeoTIFF") for field in fields(RasterOptions)} | {
    "columns": ("tables", "a table of detections"),
    "sites": ("asterix", "an ASTERIX file"),
}


def open(source: Any, options: Options | None = None) -> "Recording | Table":
    """The frames or the detections in a file, a folder, a NumPy array, an xarray DataArray or a DataFrame."""
    options = options or Options()
    if options.site:
        Site.given(options.site)  # It is needed last, but better refused first.
    if isinstance(source, str | PathLike):
        source = Path(source).expanduser()
        with naming(source):
            module = _module_for(source)
    elif isinstance(source, pd.DataFrame):
        module = "tables"
    elif isinstance(source, np.ndarray) or hasattr(source, "coords"):
        module = "arrays"
    else:
        raise InputError(f"the input must be a path, an array or a DataFrame, not {type(source).__name__}")
    for name, (reader, what) in _ONLY_FOR.items():
        if getattr(options, name) is not None and module != reader:
            raise InputError(f"--{name.replace('_', '-')} is for {what}, and this input is not one")
    opened: Recording | Table = import_module(f"{__name__}.{module}").read(source, options)
    if options.pose and options.pose not in opened.files:
        raise InputError("--pose is for scanning radars, whose axes are azimuth and range")
    return opened


def distinct(paths: Iterable[Path], options: Options) -> list[Path]:
    """One path for each input: without repeats, and without the further parts of a capture that is split over files."""
    kept, seen = [], set()
    for path in paths:
        if path.resolve() not in seen:
            kept.append(path)
            seen.add(path.resolve())
            if _BY_SUFFIX.get(path.suffix.lower()) == "ti":
                with suppress(InputError):  # It is reported when its turn comes.
                    seen.update(part.resolve() for part in open(path, options).files)
    return kept


def _module_for(path: Path) -> str:
    if path.is_dir():
        if any(path.glob("measurement/*.tiff")):
            raise InputError("a Sentinel-1 product has a picture for each polarisation. Name one in measurement/")
        for pattern, module in _BY_CONTENT.items():
            if matching(path, pattern):
                return module
        raise InputError("this folder holds no Infineon recording, TI capture or PNG scans. Name the files in it")
    if path.exists() and not path.is_file():
        raise InputError("this is not a file. To pipe CSV in, use: echotrack track -")
    if not path.stat().st_size:
        raise InputError("the file is empty")
    if path.name == "radar.npy" and path.with_name("config.json").exists():
        return "infineon"
    if path.suffix.lower() not in _BY_SUFFIX:
        raise InputError(f"its ending names no format that echotrack reads: {' '.join(_BY_SUFFIX)}")
    return _BY_SUFFIX[path.suffix.lower()]
