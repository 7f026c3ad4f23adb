"""From a table to checked arrays of detections, in an order that does not depend on the table's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from echotrack import columns as c
from echotrack.aliases import Array, Flags, Floats, Integers
from echotrack.errors import InputError
from echotrack.geometry import to_xyz
from echotrack.options.tracker import TrackerOptions
from echotrack.tracking.detections import Detections
from echotrack.tracking.state import NONE

MOST_SENSORS = 32
LARGEST_VALUE = 1e15


class Reader:
    """Reads one table after another. The first one's columns settle the axes.

    Attributes:
        axes: The names of the position's columns in the tracks.
        placed: Whether the sensors' places are known.
        sensors: Their names, in the order in which they first reported.
    """

    def __init__(self, table: pd.DataFrame, options: TrackerOptions) -> None:
        def has(*names: str) -> bool:
            return all(name in table.columns for name in names)

        self.options = options
        if has(c.X, c.Y) or has(c.RANGE, c.AZIMUTH):
            self.axes = (c.X, c.Y, c.Z)[: 3 if has(c.Z) or has(c.RANGE, c.ELEVATION) else 2]
        elif has(c.RANGE) or has(c.X):
            self.axes = (c.RANGE,) if has(c.RANGE) else (c.X,)
        else:
            raise InputError(f"detections need x and y, range_m and azimuth_deg, or range_m; {_listing(table)}")
        if options.identity is not None and not has(options.identity):
            raise InputError(f"there is no column {options.identity!r} of identities; {_listing(table)}")
        if options.ignore and len(self.axes) == 1:
            raise InputError("areas to ignore need detections with x and y, or range and azimuth")
        self.placed = has(c.RANGE) or has(c.RANGE_RATE) or has(c.SENSOR_X, c.SENSOR_Y)
        self.has_range_rate, self.has_strength = has(c.RANGE_RATE), has(c.SNR) or has(c.P_VALUE)
        self.sensors: list[str] = []
        self._latest: dict[int, Floats] = {}  # each sensor's time, place and velocity
        self._rows, self._clock = 0, -np.inf

    def read(self, table: pd.DataFrame) -> tuple[Detections, Integers]:
        """The detections without repeats, and the serial of each row of the table."""
        if c.TIME not in table.columns:
            raise InputError(f"detections need a time; {_listing(table)}")
        time = _numbers(table, c.TIME)
        if np.isnan(time).any():
            raise InputError(f"row {np.argmax(np.isnan(time)) + 1} of the detections has no finite time")
        (position, polar), range_rate = self._position(table), _numbers(table, c.RANGE_RATE)
        strength = _numbers(table, c.SNR) if c.SNR in table.columns else -_numbers(table, c.P_VALUE)
        site = np.column_stack([_numbers(table, c.SENSOR_X), _numbers(table, c.SENSOR_Y)])
        identity, sensor = self._identity(table), self._sensor(table, time)

        keys = [time, sensor, *position.T, range_rate, identity, strength]
        order, distinct = _sort([key for key in keys if len(key) and (key is time or not _constant(key))] or [time])
        serial = np.empty(len(time), np.int64)
        serial[order] = self._rows + np.cumsum(distinct) - 1
        rows = order[distinct]
        time, sensor, position, range_rate = time[rows], sensor[rows], position[rows], range_rate[rows]

        place, velocity = np.zeros((2, *position.shape))
        if len(self.axes) > 1 and (self._latest or not np.isnan(site).all()):
            place[:, :2], velocity[:, :2] = self._follow_platforms(time, sensor, site[rows])
            position = position + place * polar[rows, None]
            sight = np.nan_to_num(position - place)
            with np.errstate(invalid="ignore"):
                range_rate = range_rate + (sight * velocity).sum(axis=1) / np.linalg.norm(sight, axis=1)
        areas: Any = self.options.ignore or ()
        for polygon in [areas] if areas and np.ndim(areas[0]) == 1 else areas:
            position[_inside(position, polygon)] = np.nan

        arrival, unknown = np.maximum(time, self._clock), np.full(len(rows), 0.5)
        self._rows, self._clock = self._rows + len(rows), arrival.max(initial=self._clock)
        return Detections(
            serial[rows], time, arrival, sensor, position, place, np.nan_to_num(velocity), range_rate,
            _numbers(table, c.extent(c.RANGE_RATE))[rows], strength[rows], identity[rows],
            unknown, unknown.copy(), np.zeros(len(rows), np.int64),
        ), serial  # fmt: skip

    def _position(self, table: pd.DataFrame) -> tuple[Floats, Flags]:
        """On the ground, and the rows in which it counts from the sensor instead: those that lack x or y."""
        position = np.column_stack([_numbers(table, name) for name in self.axes])
        polar = np.asarray(np.isnan(position[:, :2]).any(axis=1))
        if len(self.axes) == 3 or (len(self.axes) == 2 and polar.any()):
            x, y, z = to_xyz(*(_numbers(table, name) for name in (c.RANGE, c.AZIMUTH, c.ELEVATION, c.Z)))
            position[polar, 0], position[polar, 1], position[:, 2:] = x[polar], y[polar], z[:, None]
            position[np.isnan(position[:, 0])] = np.nan
        return position, polar

    def _identity(self, table: pd.DataFrame) -> Integers:
        """Hashes, so that a live tracker need not remember the names."""
        if self.options.identity not in table.columns:
            return np.full(len(table), NONE)
        names = _names(table[self.options.identity])
        return np.where(names == "", NONE, (pd.util.hash_array(names) >> 1).astype(np.int64))

    def _sensor(self, table: pd.DataFrame, time: Floats) -> Integers:
        if c.SENSOR not in table.columns:
            self.sensors = self.sensors or [""]
            return np.zeros(len(table), np.int64)
        codes, names = pd.factorize(_names(table[c.SENSOR]), sort=True)
        new = [name for name in names[pd.unique(codes[np.lexsort((codes, time))])] if name not in self.sensors]
        if len(self.sensors) + len(new) > MOST_SENSORS:
            raise InputError(f"the column sensor names more than {MOST_SENSORS} sensors")
        self.sensors += new
        return np.asarray(np.array([self.sensors.index(name) for name in names], np.int64)[codes])

    def _follow_platforms(self, time: Floats, sensor: Integers, site: Floats) -> tuple[Floats, Floats]:
        """Each row's latest known place of its sensor, and the velocity that took it there (NaN at first)."""
        known = np.zeros((len(time), 5))
        for s in np.unique(sensor):
            mine = sensor == s
            before = self._latest.get(s, np.array([-np.inf, 0, 0, np.nan, np.nan]))
            given = np.flatnonzero(mine & ~np.isnan(site).any(axis=1) & (time > before[0]))
            given = given[np.unique(time[given], return_index=True)[1]]
            path = np.vstack([before, np.column_stack([time[given], site[given], site[given]])])
            steps = np.diff(path[:, :3], axis=0)
            path[1:, 3:] = np.where(np.isfinite(steps[:, :1]), steps[:, 1:] / steps[:, :1], np.nan)
            known[mine] = path[np.maximum(np.searchsorted(path[:, 0], time[mine], "right") - 1, 0)]
            self._latest[s] = path[-1]
        return np.where(np.isnan(site), known[:, 1:3], site), known[:, 3:]


def _listing(table: pd.DataFrame) -> str:
    return f"the columns are {', '.join(map(str, table.columns)) or 'none'}"


def _numbers(table: pd.DataFrame, name: str) -> Floats:
    """A column, with NaN for what is absent or infinite."""
    if name not in table.columns:
        return np.full(len(table), np.nan)
    try:
        values: Floats = table[name].to_numpy(np.float64, copy=True, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"the column {name} must hold numbers: {error}") from error
    values[np.isinf(values)] = np.nan
    if (np.abs(values) > LARGEST_VALUE).any():
        raise InputError(f"the column {name} holds a value beyond {LARGEST_VALUE:g}: leave missing values empty")
    return values


def _names(column: "pd.Series") -> Array:
    """Text, empty where missing, and the same for 7 as for the 7.0 that a column with gaps holds."""
    codes, values = pd.factorize(column.map(str, na_action="ignore") if column.dtype == object else column)
    return np.asarray(np.array([str(value).strip().removesuffix(".0") for value in values] + [""], object)[codes])


def _constant(values: Array) -> bool:
    return bool((values == values[0]).all() or np.isnan(values).all())


def _sort(keys: list[Array]) -> tuple[Integers, Flags]:
    """The order by one key after another, and which of the sorted rows differ from the one before."""
    for used in (keys[:2], keys):  # The first two nearly always settle it.
        order = np.lexsort(used[::-1])
        distinct = np.arange(len(order)) == 0
        for key in used:
            key = key[order]
            distinct[1:] |= (key[1:] != key[:-1]) & ~(np.isnan(key[1:]) & np.isnan(key[:-1]))
        if distinct.all():
            break
    return order, distinct


def _inside(position: Floats, polygon: Sequence[Sequence[float]]) -> Flags:
    """By the even-odd rule."""
    x, y, inside = position[:, 0], position[:, 1], np.zeros(len(position), bool)
    for (x0, y0), (x1, y1) in zip(polygon, [*polygon[1:], polygon[0]], strict=True):
        if y0 != y1:
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return inside
