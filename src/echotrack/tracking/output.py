"""From the filter's history to a table of tracks, and a track for each detection."""

from itertools import combinations

import numpy as np
import pandas as pd

from echotrack import columns as c
from echotrack.aliases import Array, Flags, Floats, Integers
from echotrack.estimation.covariances import expand_all
from echotrack.estimation.sizes import fixed
from echotrack.tracking.detections import Detections
from echotrack.tracking.filter import Run
from echotrack.tracking.parameters import Parameters
from echotrack.tracking.reader import Reader
from echotrack.tracking.state import NONE, History

Columns = dict[str, Array]

VELOCITY = {c.X: c.VX, c.Y: c.VY, c.Z: c.VZ, c.RANGE: c.RANGE_RATE}
# A moving object has been this many times the scatter of its detections from where it started,
TRAVELLED = 8.0
# and its speed is this many standard deviations.
SPEED = 2.0
# The brightest spot of a bank creeps along it: by under this many times the scatter in a period, and under this
# share of the speed of the fast objects.
CREEPING, SLUGGISH = 2.5, 0.2
# States this many standard deviations apart are the same. Those of two objects differ more by their errors alone.
TWINS, MOST_TWINS = 0.5, 4


def distinct(run: Run, reported: Flags) -> tuple[Flags, Integers]:
    """The reported rows without twins, and for each detection the one of them whose echo it is.

    Tracks that share the same echoes are drawn together until they are the same. The oldest then stands for them all.
    """
    history, rows = run.history, np.flatnonzero(reported)
    rows = rows[np.lexsort((history.mean[rows, 0], history.scan[rows]))]
    scan, mean, variance = history.scan[rows], history.mean[rows], np.einsum("rii->ri", _covariances(history, rows))
    oldest = np.append(np.arange(len(reported)), NONE)
    for step in range(1, MOST_TWINS):
        apart = ((mean[step:] - mean[:-step]) ** 2 / np.minimum(variance[step:], variance[:-step])).sum(axis=1)
        same = np.flatnonzero((scan[step:] == scan[:-step]) & (apart < TWINS**2))
        pairs = np.sort([rows[same], rows[same + step]], axis=0)
        np.minimum.at(oldest, pairs[1], pairs[0])
    while (oldest != oldest[oldest]).any():
        oldest = oldest[oldest]
    return reported & (oldest[:-1] == np.arange(len(reported))), oldest[_owners(run, reported)]


def _covariances(history: History, rows: Integers | slice = slice(None)) -> Floats:
    cov = history.factor[rows].copy()
    expand_all(fixed(cov.shape[1]), cov)
    return cov * history.inflation[rows, None, None]


def _owners(run: Run, reported: Flags) -> Integers:
    history = run.history
    claims = np.flatnonzero(reported & (history.claim > 0.5))
    claims = claims[np.argsort(-history.claim[claims] * history.existence[claims].sum(axis=1), kind="stable")]
    detections, strongest = np.unique(history.detection[claims], return_index=True)
    owner = np.where(np.append(reported, False)[run.verdicts.owner], run.verdicts.owner, NONE)
    owner[detections] = claims[strongest]
    return owner


def last_at_each_time(time: Floats) -> Flags:
    """Scans of several sensors at one time give one row for each track."""
    return np.asarray(np.diff(time, append=np.inf) > 0)


def track_columns(
    history: History,
    time: Floats,
    number: Integers,
    existence: Floats,
    reader: Reader,
    parameters: Parameters,
    fast: float,
    detections: Detections,
) -> Columns:
    """The table's columns for these rows. `fast` is from `fast_speed`, and `detections` tell where the sensor was."""
    d, names = len(reader.axes), [*reader.axes, *map(VELOCITY.__getitem__, reader.axes)]
    mean, cov = history.mean, _covariances(history)
    variance = np.einsum("rii->ri", cov)
    table: Columns = {c.TIME: time, c.TRACK: number, **dict(zip(names, mean.T, strict=True))}

    sight = mean[:, :d]
    if reader.placed and reader.axes != (c.RANGE,):
        mine = np.flatnonzero(detections.sensor == detections.sensor.min(initial=len(reader.sensors)))
        latest = mine[np.maximum(np.searchsorted(detections.arrival[mine], time, "right") - 1, 0)]
        sight = mean[:, :d] - detections.place[latest]
        table[c.RANGE] = distance = np.linalg.norm(sight, axis=1)
        closing = (sight * (mean[:, d:] - detections.place_velocity[latest])).sum(axis=1)
        table[c.RANGE_RATE] = np.divide(closing, distance, out=np.zeros(len(time)), where=distance > 0)

    table |= dict(zip(map(c.sigma, names), np.sqrt(variance.T), strict=True))
    table |= {f"cov_{names[i]}_{names[j]}": cov[:, i, j] for i, j in combinations(range(d), 2)}
    moving = _moving(history, variance, sight, parameters, fast) if parameters else np.empty(0, bool)
    return table | {c.EXISTENCE: existence, c.MOVING: moving}


def _moving(history: History, variance: Floats, sight: Floats, parameters: Parameters, fast: float) -> Flags:
    """Whether each row has a speed that is no noise, in a track that has gone somewhere."""
    d, agile = sight.shape[1], parameters["agile_share"][0]
    sigma = parameters["sigma"].max() * max(parameters["agile_sigma_ratio"][0], 1.0) ** agile
    scatter = np.hypot(sigma, np.radians(parameters["sigma_azimuth_deg"].max()) * np.linalg.norm(sight, axis=1))
    scatter = np.maximum(scatter, np.sqrt(variance[:, : min(d, 2)].max(axis=1)))
    speed = np.linalg.norm(history.mean[:, d:], axis=1)
    moving = (speed > SPEED * np.sqrt(variance[:, d:].mean(axis=1))) & (history.travelled > TRAVELLED * scatter)
    creeping = speed < np.minimum(CREEPING * scatter / parameters["period"].max(), SLUGGISH * fast)
    return np.asarray(moving & ~creeping)


def fast_speed(mean: Floats) -> float:
    """The speed of the faster among these states."""
    speeds = np.sort(np.linalg.norm(mean[:, mean.shape[1] // 2 :], axis=1))
    return float(speeds[int(0.95 * len(speeds))]) if len(speeds) else 0.0


def as_table(parts: list[Columns], reader: Reader) -> pd.DataFrame:
    """Rows in order of time and track."""
    if not parts:
        d, nothing = len(reader.axes), np.empty(0)
        detections = reader.read(pd.DataFrame({c.TIME: nothing}))[0]
        parts = [track_columns(History.empty(d), nothing, np.empty(0, np.int64), nothing, reader, {}, 0.0, detections)]
    table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = np.lexsort((table[c.TRACK], table[c.TIME]))
    order = order[table[c.MOVING][order]] if reader.options.moving_only else order
    return pd.DataFrame({name: values[order] for name, values in table.items()}, copy=False)
