"""What every reader of frames gives to the pipeline."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from echotrack.aliases import Floats


class Recording(ABC):
    """A sequence of frames that are read on demand, and the geometry that turns their hits into detections.

    A recording holds paths and no open files, so it can be sent to another process. Its methods may be
    called from several threads at once.

    Attributes:
        files: Every file that is read.
        times: The time of each frame (s), shaped (frames,).
        wrap: For each axis of a frame, whether it is circular.
        facts: What the file holds, its resolutions and limits, as labels and values for people to read.
        notes: Sentences that the user should see, such as what was assumed or left out.
        defaults: Settings that the file implies, by option name. Those that the user gives come first.
    """

    files: tuple[Path, ...]
    times: Floats
    wrap: tuple[bool, ...]
    facts: dict[str, str]
    notes: list[str]
    defaults: dict[str, Any]

    def __len__(self) -> int:
        return len(self.times)

    @abstractmethod
    def frame(self, index: int) -> xr.DataArray:
        """Linear power on one or two named axes, with NaN where it is missing.

        The axes are ("range",), ("doppler", "range"), ("azimuth", "range") or ("y", "x"), and their
        coordinates are in m, m/s and degrees. A frame too large for memory is lazy: slices of it are read on demand.
        """

    @abstractmethod
    def measure(self, index: int, frame: xr.DataArray, hits: pd.DataFrame) -> pd.DataFrame:
        """Merge a frame's hits into a table of detections.

        `hits` has a row for each cell over its threshold: its index under each axis's name, and `power`,
        `threshold`, `level` (the mean power of the clutter around it) and `log_p` (the log of its p-value).
        """
