"""Where a moving radar is, and which way it faces."""

from pathlib import Path

import numpy as np
import pandas as pd

from echotrack import columns
from echotrack.aliases import Floats
from echotrack.errors import InputError


class Platform:
    """Poses from a table of time (s), x, y (m) and heading_deg, clockwise from north. With no heading, it is 0."""

    def __init__(self, poses: pd.DataFrame, file: Path) -> None:
        self.file, self.has_heading = file, columns.HEADING in poses
        poses = poses.reindex(columns=[columns.TIME, columns.X, columns.Y, columns.HEADING], fill_value=0.0).dropna()
        if poses.empty:
            raise InputError(f"{file} has no row with a time and a whole pose")
        self._time, self._x, self._y, heading = poses.sort_values(columns.TIME).to_numpy(np.float64).T
        self._heading = np.unwrap(heading, period=360)

    def at(self, time: Floats) -> tuple[Floats, Floats, Floats]:
        """x, y and heading at these times. Beyond the table's ends, its first or last motion goes on."""
        inside = np.clip(time, self._time[0], self._time[-1])
        inward = np.clip(2 * inside - time, self._time[0], self._time[-1])
        x, y, heading = (
            2 * np.interp(inside, self._time, values) - np.interp(inward, self._time, values)
            for values in (self._x, self._y, self._heading)
        )
        return x, y, heading

    def check_covers(self, times: Floats, slack: float) -> None:
        """Refuse poses that are on another clock than these times. A single pose holds for all time."""
        if len(self._time) > 1 and (times[0] < self._time[0] - slack or times[-1] > self._time[-1] + slack):
            raise InputError(
                f"the poses in {self.file} go from {self._time[0]:.3f} to {self._time[-1]:.3f} s, "
                f"which does not cover the frames, from {times[0]:.3f} to {times[-1]:.3f} s"
            )
