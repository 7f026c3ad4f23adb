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
        poses = poses.reindex(columns=[columns.TIME, columns.X, columns.Y, columns.HEADING], fill_value=0.0)
        # A receiver and a compass may each have rows of their own.
        self._x, self._y, self._heading = (
            poses.sort_values(columns.TIME)[[columns.TIME, name]].dropna().to_numpy(np.float64, copy=True).T
            for name in (columns.X, columns.Y, columns.HEADING)
        )
        if not (self._x.size and self._y.size and self._heading.size):
            raise InputError(f"{file} has an empty column of position or heading")
        self._heading[1] = np.unwrap(self._heading[1], period=360)

    def at(self, time: Floats) -> tuple[Floats, Floats, Floats]:
        """x, y and heading at these times. Beyond the table's ends, its first or last motion goes on."""
        return _continued(time, *self._x), _continued(time, *self._y), _continued(time, *self._heading)

    def check_covers(self, times: Floats, slack: float) -> None:
        """Refuse poses that are on another clock than these times. A single pose holds for all time."""
        for known, _ in self._x, self._heading:
            if len(known) > 1 and (times[0] < known[0] - slack or times[-1] > known[-1] + slack):
                raise InputError(
                    f"the poses in {self.file} go from {known[0]:.3f} to {known[-1]:.3f} s, "
                    f"which does not cover the frames, from {times[0]:.3f} to {times[-1]:.3f} s"
                )


def _continued(time: Floats, known: Floats, values: Floats) -> Floats:
    inside = np.clip(time, known[0], known[-1])
    return np.asarray(2 * np.interp(inside, known, values) - np.interp(2 * inside - time, known, values))
