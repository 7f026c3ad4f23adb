"""Frames to detections. Frames stream through, and only the table and a few pictures are kept."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from echotrack import columns, report, threads
from echotrack.aliases import Array, Floats
from echotrack.detection import Detector, learning
from echotrack.detection.learning.sample import WHOLE_FRAME_CELLS
from echotrack.formats.table import SETTING_COLUMNS
from echotrack.options import Options
from echotrack.pipeline import detectors
from echotrack.pipeline.progress import Progress
from echotrack.radar.recording import Recording
from echotrack.threads import Spread

CALIBRATION_CELLS, CALIBRATION_FRAMES = 2**22, 64
STRIPS = 16  # that the calibration takes from a larger frame


@dataclass(frozen=True)
class Sweep:
    """What one pass through a recording leaves behind, beside its detections."""

    times: Floats
    schedule: detectors.Schedule
    snapshots: list[report.Snapshot]
    calibration: learning.Calibration
    hits: int
    tested_cells: float
    """How many cells had a p-value, judged from the frames that the calibration saw."""

    @property
    def detector(self) -> Detector:
        """The one that learnt last."""
        return self.schedule[-1][1]


class _Look(NamedTuple):
    detections: pd.DataFrame
    hits: int
    snapshot: report.Snapshot | None
    p_values: list[NDArray[np.float32]]


def sweep(
    recording: Recording, options: Options, usual_pfa: float, spread: Spread, progress: Progress
) -> tuple[pd.DataFrame, Sweep]:
    """Detect in every frame. The frames are spread over the workers or, if there is only one, its tiles are."""
    count, shape = len(recording), recording.frame(0).shape
    cells = int(np.prod(shape))
    shown = set(report.frames_to_show(count, shape))
    checked = range(count)[:: max(1, count * cells // CALIBRATION_CELLS, count // CALIBRATION_FRAMES)]
    over_frames, over_tiles = (map, spread) if count == 1 else (spread, threads.spread)

    schedule: detectors.Schedule = []
    looks: list[_Look] = []
    progress("Detecting", 0, count)
    for detector, frames in detectors.assign(recording, cells, options, usual_pfa):
        if frames:
            schedule.append((frames.start, detector))
        for look in over_frames(partial(_look, recording, detector, shown, checked, over_tiles), frames):
            looks.append(look)
            progress("Detecting", len(looks), count)

    p_values = [part for look in looks for part in look.p_values]
    calibration = learning.calibration(p_values, schedule[-1][1].clutter)
    known = {column: recording.defaults[name] for name, column in SETTING_COLUMNS.items() if name in recording.defaults}
    return _joined([look.detections for look in looks], recording.times).assign(**known), Sweep(
        times=recording.times,
        schedule=schedule,
        snapshots=[look.snapshot for look in looks if look.snapshot],
        calibration=calibration,
        hits=sum(look.hits for look in looks),
        tested_cells=count * cells * calibration.cells / sum(part.size for part in p_values),
    )


def _look(
    recording: Recording, detector: Detector, shown: set[int], checked: range, spread: Spread, index: int
) -> _Look:
    frame = recording.frame(index)
    power = frame.values if frame.size <= WHOLE_FRAME_CELLS else frame.variable
    found = detector.find(power, spread)
    evidence = {"power": found.power, "threshold": found.threshold, "level": found.level, "log_p": found.log_p}
    hits = pd.DataFrame(dict(zip(frame.dims, found.cells, strict=True)) | evidence, copy=False)
    return _Look(
        recording.measure(index, frame, hits),
        len(hits),
        report.snapshot(frame, recording.times[index], _threshold(detector, power)) if index in shown else None,
        _p_values(detector, power) if index in checked else [],
    )


def _threshold(detector: Detector, power: Array | xr.Variable) -> Any:
    """The whole frame's or, where that is too large, a function that gives one row's."""
    if isinstance(power, np.ndarray):
        return detector.threshold(power)
    reach = detector.window.reach[0]

    def of_row(row: int) -> Any:
        return detector.threshold(power[max(row - reach, 0) : row + reach + 1].values)[min(row, reach)]

    return of_row if power.ndim == 2 else None


def _p_values(detector: Detector, power: Array | xr.Variable) -> list[NDArray[np.float32]]:
    """The whole frame's or, where that is too large, those of strips spread evenly over it."""
    strips: Iterable[Any] = [power]
    if not isinstance(power, np.ndarray):
        rows = max(CALIBRATION_CELLS // STRIPS * len(power) // power.size, 2 * detector.window.reach[0] + 1)
        step = max(len(power) // STRIPS, rows)
        strips = (power[top : top + rows].values for top in range((step - rows) // 2, len(power), step))
    return [np.asarray(detector.p_value(strip), np.float32) for strip in strips]


def _joined(scans: list[pd.DataFrame], times: Floats) -> pd.DataFrame:
    """One table. A frame with no detection is a row with only its time: the tracker must know of the look."""
    if len(scans) == 1:
        return scans[0]
    numbered = pd.concat([scan for scan in scans if len(scan)] or scans[:1], ignore_index=True)
    sizes = np.array([len(scan) for scan in scans])
    empty = np.repeat(sizes == 0, np.maximum(sizes, 1))
    counts = {name: "Int64" for name, kind in numbered.dtypes.items() if kind.kind in "iu"}
    table = numbered.astype(counts).set_axis(np.flatnonzero(~empty)).reindex(range(len(empty)))
    table.loc[empty, columns.TIME] = times[sizes == 0]
    return table
