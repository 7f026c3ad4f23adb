"""The report's figures, for notebooks."""

from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from echotrack.columns import TIME
from echotrack.errors import InputError
from echotrack.evaluation import Scores
from echotrack.report import charts, pictures, views
from echotrack.report.selection import Selection
from echotrack.report.snapshots import Snapshot
from echotrack.report.style import Spec
from echotrack.report.timeline import Timeline

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Table: TypeAlias = pd.DataFrame | None


def plan(detections: Table = None, tracks: Table = None, truth: Table = None) -> "Figure":
    """A whole run from above, or as range against time where there is no angle."""
    run = Timeline.of(detections, tracks, truth)
    return _figure(views.whole_run(views.run_plane(run), Selection.of(run, np.empty(0, np.intp))))


def frame(
    snapshot: Snapshot, detections: Table = None, tracks: Table = None, times: ArrayLike | None = None
) -> "Figure":
    """A frame in its own geometry, with the detections and tracks of its scan.

    Give the `times` of all the frames (s) if some have no detections, or if each detection has its own time.
    """
    if snapshot.picture is None:
        raise InputError("a frame with one axis has no picture: draw it with `cut`")
    run = Timeline.of(detections, tracks, times=times)
    shown = Selection.of(run, run.scans_at([snapshot.time])[: len(run.scans)])
    shown = replace(shown, paths=shown.paths[shown.paths[TIME] <= shown.times.max(initial=-np.inf)])
    span = pictures.picture_span([snapshot])
    spec = views.over_frames(views.frame_plane(snapshot, run), [snapshot], span, shown)
    return _figure(spec | {"layout": spec["layout"] | pictures.picture(snapshot, span)})


def cut(snapshot: Snapshot) -> "Figure":
    """One row of a frame at full resolution, with its threshold."""
    return _figure(pictures.cut(snapshot, pictures.cut_span([snapshot])))


def calibration(table: pd.DataFrame) -> "Figure":
    """The `observed` rate of false alarms against the `asked` one, beside a `textbook` column if there is one."""
    return _figure(charts.calibration(table))


def counts(detections: Table = None, tracks: Table = None, truth: Table = None) -> "Figure":
    """The numbers of tracks, true targets and detections over time."""
    return _figure(charts.counts(Timeline.of(detections, tracks, truth)))


def gospa(scores: Scores) -> "Figure":
    """GOSPA over time, shared out among position error, missed targets and false tracks."""
    return _figure(charts.gospa(scores))


def _figure(spec: Spec) -> "Figure":
    from plotly.graph_objects import Figure

    data = [{key: value for key, value in trace.items() if key != "play"} for trace in spec["data"]]
    return Figure(data, spec["layout"] | {"template": "none"})
