"""A run's tables on one clock, with every row given to a scan."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from echotrack import columns as c
from echotrack.aliases import Floats, Integers
from echotrack.errors import InputError
from echotrack.evaluation.timing import at_times, usual_step
from echotrack.geometry import to_xyz
from echotrack.report.style import TRACKS

SCAN, COLOUR = "scan", "colour"
EAST, NORTH = "east", "north"  # of the radar

_PLACES = [c.SNR, c.X, c.Y, c.RANGE, c.RANGE_RATE, EAST, NORTH, c.ROW, c.COLUMN, c.DOPPLER_CELL]
_NUMBERS = [c.TIME, c.AZIMUTH, c.ELEVATION, c.Z, c.SENSOR_X, c.SENSOR_Y, c.VX, c.VY, c.EXISTENCE, c.MOVING, *_PLACES]
_EPOCH = (3e8, 1e10)  # s: times in this span are dates
_MOST_OWN_TIMES = 500  # with no tracks to give the period, detections that each have their own time share this many


@dataclass(frozen=True)
class Timeline:
    """Tables of numbers, with every position column (NaN where unknown), and times counted from `origin`.

    Tracks and truth are in the order of their objects, and then of time. Detections have `scan`.
    Each scan has a time in `scans`, and each but the first begins at a time in `starts`.
    """

    origin: float
    scans: Floats
    starts: Floats
    detections: pd.DataFrame
    comparison: pd.DataFrame
    tracks: pd.DataFrame
    truth: pd.DataFrame

    @classmethod
    def of(
        cls,
        detections: pd.DataFrame | None,
        tracks: pd.DataFrame | None = None,
        truth: pd.DataFrame | None = None,
        comparison: pd.DataFrame | None = None,
        times: ArrayLike | None = None,
    ) -> "Timeline":
        """`times` are those of the frames, if there were frames."""
        tables = [_numbers(detections), _numbers(comparison), _numbers(tracks, c.TRACK), _numbers(truth, c.TARGET)]
        scans, starts = _scans(tables[0], tables[2]) if times is None else _frames(tables[0], times)
        first = min(scans.min(initial=np.inf), *(table[c.TIME].to_numpy().min(initial=np.inf) for table in tables[:3]))
        origin = float(np.floor(first)) if _EPOCH[0] < first < _EPOCH[1] else 0.0
        sensor = tables[0].dropna(subset=[c.SENSOR_X, c.SENSOR_Y]).sort_values(c.TIME)
        tables = [_placed(table, sensor) for table in tables]
        for table in tables:
            table[SCAN] = np.searchsorted(starts, table[c.TIME], "right")
            table[c.TIME] -= origin
        return cls(origin, scans - origin, starts - origin, *tables)

    @property
    def time_title(self) -> str:
        start = f" from {datetime.fromtimestamp(self.origin, UTC):%Y-%m-%d %H:%M:%S} UTC" if self.origin else ""
        return f"Time (s{start})"

    def scans_at(self, times: ArrayLike) -> Integers:
        """The scan that each time of the recording's own clock falls in."""
        return np.asarray(np.searchsorted(self.starts, np.subtract(times, self.origin), "right"))

    @cached_property
    def still(self) -> pd.Index:
        """The tracks that hardly ever move."""
        moving = self.tracks.groupby(c.TRACK)[c.MOVING].mean()
        return moving.index[moving < 0.1]

    def colours(self, tracks: ArrayLike) -> Integers:
        """For each track's number, an index into TRACKS."""
        grey = len(TRACKS) - 1
        return np.where(np.isin(tracks, self.still), grey, np.asarray(tracks, np.intp) % grey)

    def at_scans(self, objects: pd.DataFrame, scans: Integers) -> pd.DataFrame:
        """Where the tracks or the true targets are at some of the scans."""
        times, last = self.scans[scans], objects[c.TIME].max()
        if len(times) > 1 and self.scans[-2] < last < times[-1]:
            times[-1] = last  # A turn's rows are for its start, so the last ones come before its middle.
        return at_times(objects[[c.TIME, c.TRACK, *_PLACES]], c.TRACK, times)


def _numbers(table: pd.DataFrame | None, label: str | None = None) -> pd.DataFrame:
    """The columns that are drawn. Tracks and targets alike are numbered in `track`."""
    table = pd.DataFrame() if table is None else table
    if len(table) and (missing := [column for column in filter(None, (c.TIME, label)) if column not in table]):
        raise InputError(f"a table to draw has no column {missing[0]!r}")
    numbers = {name: np.full(len(table), np.nan) for name in [*_NUMBERS, c.TRACK]}
    for name in table.columns.intersection(_NUMBERS):
        numbers[name] = pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
    if (names := table.get(label or c.TRACK)) is not None:
        codes = names if pd.api.types.is_numeric_dtype(names) else names.groupby(names).ngroup() + 1
        numbers[c.TRACK] = codes.to_numpy(float, na_value=np.nan)
    found = pd.DataFrame({name: np.where(np.isinf(values), np.nan, values) for name, values in numbers.items()})
    return (
        found.dropna(subset=[c.TIME, c.TRACK]).sort_values([c.TRACK, c.TIME]) if label else found.dropna(subset=c.TIME)
    )


def _placed(table: pd.DataFrame, sensor: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a position, with it in every form that can be worked out."""
    known = {name: table[name].to_numpy() for name in table}

    def fill(name: str, values: Floats) -> Floats:
        known[name] = np.where(np.isnan(known[name]), values, known[name])
        return np.asarray(known[name])

    sensor_x, sensor_y = (
        fill(name, np.interp(known[c.TIME], sensor[c.TIME], sensor[name]) if len(sensor) else np.zeros(1))
        for name in (c.SENSOR_X, c.SENSOR_Y)
    )
    known[EAST], known[NORTH], _ = to_xyz(*(known[name] for name in (c.RANGE, c.AZIMUTH, c.ELEVATION, c.Z)))
    east = fill(EAST, fill(c.X, sensor_x + known[EAST]) - sensor_x)
    north = fill(NORTH, fill(c.Y, sensor_y + known[NORTH]) - sensor_y)
    distance = fill(c.RANGE, np.hypot(east, north))
    fill(c.RANGE_RATE, (east * known[c.VX] + north * known[c.VY]) / np.where(distance > 0, distance, np.nan))
    placed = ~np.isnan(known[c.X] if np.isnan(distance).all() else distance)  # A table may have x alone.
    return pd.DataFrame({name: values[placed] for name, values in known.items()})


def _frames(detections: pd.DataFrame, times: ArrayLike) -> tuple[Floats, Floats]:
    """A frame's time is its start. Its scan is timed at the middle, where an antenna takes a while to turn."""
    starts, seen = np.unique(np.asarray(times, float)), detections[c.TIME].to_numpy()
    lags = seen - starts[np.searchsorted(starts[1:], seen, "right")] if len(starts) and len(seen) else np.zeros(1)
    return starts + np.quantile(lags, [0.01, 0.99]).mean(), starts[1:]


def _scans(detections: pd.DataFrame, tracks: pd.DataFrame) -> tuple[Floats, Floats]:
    """A table's distinct times, or whole periods where every detection has a time of its own."""
    times = np.unique((detections if len(detections) else tracks)[c.TIME].to_numpy())
    period = usual_step(tracks, c.TRACK)
    if not period and len(times) > max(len(detections) / 2, _MOST_OWN_TIMES):
        period = np.ptp(times) / _MOST_OWN_TIMES
    if len(times) > 1 and np.median(np.diff(times)) < period / 2:
        period = max(period, usual_step(detections, c.TRACK))  # A tracker's steps may be shorter than a turn.
        times = times[0] + period * (np.unique((times - times[0]) // period) + 0.5)
    return times, (times[1:] + times[:-1]) / 2
