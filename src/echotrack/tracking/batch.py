"""Track a whole table of detections."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from echotrack import columns as c
from echotrack.aliases import Flags, Floats, Integers
from echotrack.options.tracker import TrackerOptions
from echotrack.tracking import output
from echotrack.tracking.detections import Detections
from echotrack.tracking.filter import Run
from echotrack.tracking.hindsight import first_links
from echotrack.tracking.learning import learn
from echotrack.tracking.live import Stream
from echotrack.tracking.parameters import Parameters, as_settings, given_parameters
from echotrack.tracking.period import find_timing
from echotrack.tracking.reader import Reader
from echotrack.tracking.scene import Scene
from echotrack.tracking.smoothing import advance, smooth
from echotrack.tracking.state import CONFIRMED, NONE, STEADY, History


class Tracking(NamedTuple):
    """What `track` found.

    Attributes:
        tracks: A row for each track at each scan.
        detections: The input's rows in their order, with `track`, which is missing for clutter.
        learnt: The options that were left out. Passing them back fixes them, and skips the learning.
        notes: Sentences that the user should see.
    """

    tracks: pd.DataFrame
    detections: pd.DataFrame
    learnt: dict[str, Any]
    notes: list[str]


def track(detections: pd.DataFrame, options: TrackerOptions | None = None) -> Tracking:
    """Turn detections into tracks, learning what the options leave out.

    Args:
        detections: Has `time` (s) and `x, y` (m), or `range_m, azimuth_deg`, or `range_m` alone, under their
            standard names and in any order of rows. A row with no position is an empty scan. It is not changed.
        options: What is known, and how to track.
    """
    options = options or TrackerOptions()
    if apart := c.sensors_without_site(detections):
        return _track_apart(detections, apart, options)
    reader = Reader(detections, options)
    found, serial = reader.read(detections)
    parts, number, learnt = (_causally if options.causal else _smoothly)(found, reader)
    tracks = output.as_table(parts, reader)

    number = number[serial]
    untracked = ~np.isin(number, tracks[c.TRACK]) if options.moving_only else number == 0
    notes = []
    if not len(tracks):
        reason = "none of the objects moves" if number.any() else "no detections follow on from each other"
        notes.append(f"There are no tracks: {reason if len(np.unique(found.time)) > 1 else 'that takes two scans'}.")
    if repeated := int(found.found[serial].sum() - found.found.sum()):
        notes.append(f"{repeated:,} detections repeat another exactly, and were used once.")
    return Tracking(tracks, _labelled(detections, number, untracked), learnt, notes)


def _labelled(table: pd.DataFrame, number: Integers, untracked: Flags) -> pd.DataFrame:
    """A `track` column of the table's own is kept under another name."""
    name = f"input_{c.TRACK}"
    while name in table.columns:
        name = f"input_{name}"
    table = table.rename(columns={c.TRACK: name}) if c.TRACK in table.columns else table
    return table.assign(**{c.TRACK: pd.arrays.IntegerArray(number, untracked)})


def _causally(detections: Detections, reader: Reader) -> tuple[list[output.Columns], Integers, dict[str, Any]]:
    stream, number = Stream(reader), np.zeros(len(detections.time), np.int64)
    parts, labels = stream.feed(detections)
    for serials, numbers in labels + stream.finish():
        number[serials] = numbers
    return parts, number, stream.learnt


def _smoothly(detections: Detections, reader: Reader) -> tuple[list[output.Columns], Integers, dict[str, Any]]:
    options, sensors, number = reader.options, len(reader.sensors), np.zeros(len(detections.time), np.int64)
    given = given_parameters(options, reader, sensors) if sensors else {}
    timing = find_timing(detections, sensors, given.get("period"))
    if timing is None or not detections.found.any():
        return [], number, {}
    scene = Scene(detections, timing, options, given.get("clutter_patchiness"))
    parameters = learn(detections, scene, given)
    run = _smoothed_run(scene, parameters)

    reported, owners = output.distinct(run, _within_lifetime(run.history, len(scene.rows)))
    row_number = np.zeros(len(reported) + 1, np.int64)  # The last is for the detections that have no owner.
    row_number[:-1][reported] = 1 + pd.factorize(run.history.serial[reported])[0]
    number[scene.rows] = row_number[owners]

    times, wanted = _times_of_rows(scene, detections.time[0])
    shown = np.flatnonzero(reported & wanted[run.history.scan])
    history = History._make(array[shown] for array in run.history)
    time, existence = times[history.scan], history.existence[:, STEADY]
    if timing.window:
        advance((0,) * len(reader.axes), history, time - scene.scans.time[history.scan])
    fast = output.fast_speed(history.mean)
    table = output.track_columns(history, time, row_number[shown], existence, reader, parameters, fast, detections)
    return [table], number, as_settings(parameters, given)


def _smoothed_run(scene: Scene, parameters: Parameters) -> Run:
    scene.settle(parameters)
    if scene.options.identity is None:
        scene.scans.identity[:] = first_links(scene, parameters)
    run = scene.run(parameters, least=0.0)
    smooth((0,) * scene.filter.axes, run.history, scene.scans.time, scene.model(parameters)[0], CONFIRMED)
    return run


def _within_lifetime(history: History, serials: int) -> Flags:
    """A track runs from its first detection to its last, and on only while it is likely to be there and in view."""
    existence, index = history.existence[:, STEADY], np.arange(len(history.scan))
    claimed = np.flatnonzero((existence > CONFIRMED) & (history.detected > 0.5))
    first, last = np.full(serials, len(index)), np.full(serials, NONE)
    np.minimum.at(first, history.serial[claimed], claimed)
    np.maximum.at(last, history.serial[claimed], claimed)
    begun = (first < last)[history.serial] & (index >= first[history.serial])
    lasting = (index <= last[history.serial]) | (existence * history.in_view > CONFIRMED)
    return np.asarray((existence > CONFIRMED) & begun & lasting)


def _times_of_rows(scene: Scene, start: float) -> tuple[Floats, Flags]:
    """The time of each scan's rows, and whether it gives any."""
    times, wanted, window = scene.scans.time, output.last_at_each_time(scene.scans.time), scene.timing.window
    if not window:
        return times, wanted
    # Windows are shorter than a turn. Rows are for the start of each turn, from the window that holds it.
    period = scene.timing.period.min()
    turns = period * np.round((times - start) / period)
    return start + turns, wanted & (turns // window == (times - start) // window)


def _track_apart(table: pd.DataFrame, apart: list[Any], options: TrackerOptions) -> Tracking:
    """Track each of the sensors `apart` by itself, and the others together."""
    origins = pd.factorize(table[c.SENSOR].astype(str).where(table[c.SENSOR].isin(apart)), sort=True)[0]
    number, untracked, tracks = np.zeros(len(table), np.int64), np.ones(len(table), bool), []
    for origin in np.unique(origins):
        rows, before = origins == origin, number.max()
        part = track(table[rows], options)
        untracked[rows] = part.detections[c.TRACK].isna()
        number[rows] = before + part.detections[c.TRACK].to_numpy(np.int64, na_value=0)
        sensors = "+".join(sorted(map(str, table[c.SENSOR][rows].unique())))
        tracks.append(part.tracks.assign(**{c.TRACK: before + part.tracks[c.TRACK], c.SENSOR: sensors}))
    note = "Radars whose sites are not given were tracked apart, each with its own origin and its own learnt settings."
    return Tracking(
        pd.concat(tracks).sort_values([c.TIME, c.TRACK], ignore_index=True),
        _labelled(table, number, untracked),
        {},
        [note],
    )
