"""Detections and tracks in the data's own geometry.

A trace may have `play`, which tells the page's script what to show of it at each scan:

- `backdrop`: all of it, while the player is at rest.
- `scan`: the points whose `scan` is the present one. If they are `counted`, the caption has their number.
- `path`: lines, one for each `customdata`, which are drawn `whole` or only for the latest of their `time`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from echotrack import columns as c
from echotrack.report import pictures
from echotrack.report.selection import Selection
from echotrack.report.snapshots import Snapshot
from echotrack.report.style import GREY, RED, SCOPE, TRACKS, WHITE, Spec, axis, colorscale, dots, layout, line
from echotrack.report.timeline import COLOUR, EAST, NORTH, SCAN, Timeline

_CROWD = 50  # in a scan: beyond this, marks shrink and labels go


class Plane(NamedTuple):
    """The columns that a view draws across and up, and what it calls them."""

    name: str
    across: str
    up: str
    across_title: str
    up_title: str
    square: bool = True

    def points(self, table: pd.DataFrame) -> tuple[Any, Any]:
        return table[self.across].to_numpy(), table[self.up].to_numpy()

    def axes(self, across: Sequence[float], up: Sequence[float], **more: Any) -> Spec:
        shape = {"scaleanchor": "x"} if self.square else {}
        more |= {"exponentformat": "SI"} if self.square else {}
        return {
            "xaxis": axis(SCOPE, self.across_title, range=list(across), **more),
            "yaxis": axis(SCOPE, self.up_title, range=list(up), **shape, **more),
        }


def run_plane(run: Timeline, unit: str = "m") -> Plane:
    """The plan view or, for a radar with no angle, range against time. One scan of that shows strength instead."""
    table = run.tracks if len(run.tracks) else run.detections
    if not len(table) or table[c.Y].notna().any():
        return Plane("Plan view", c.X, c.Y, f"x ({unit})", f"y ({unit})")
    if table[c.X].notna().any():
        return Plane("Position over time", c.TIME, c.X, run.time_title, f"x ({unit})", square=False)
    if len(run.scans) == 1 and table[c.SNR].notna().any():
        return Plane("Echoes along range", c.RANGE, c.SNR, f"Range ({unit})", "SNR (dB)", square=False)
    return Plane("Range over time", c.TIME, c.RANGE, run.time_title, f"Range ({unit})", square=False)


def frame_plane(shot: Snapshot, run: Timeline) -> Plane:
    across, up = pictures.axis_title(shot, 1), pictures.axis_title(shot, 0)
    if shot.axes[0] == "doppler":
        doppler = c.DOPPLER_CELL if shot.units[0] == "cells" else c.RANGE_RATE
        return Plane("Range and Doppler", c.RANGE, doppler, across, up, square=False)
    if shot.axes[0] == "azimuth":
        return Plane("Around the radar", EAST, NORTH, f"x ({shot.units[1]})", f"y ({shot.units[1]})")
    if shot.units[0] != "m" and run.detections[c.ROW].notna().any():
        return Plane("Image", c.COLUMN, c.ROW, "Column", "Row")
    return Plane("Image", c.X, c.Y, across, up)


def whole_run(plane: Plane, shown: Selection) -> Spec:
    """Everything that was detected and tracked, under the present scan."""
    true_x, true_y = _broken(plane, shown.true_paths)
    faint: Spec = {"hoverinfo": "skip", "opacity": 0.55, "play": {"role": "backdrop"}}
    data = [
        dots("All scans", *plane.points(shown.backdrop), GREY, 3, **faint),
        line("Truth", true_x, true_y, WHITE, 1, "dot", hoverinfo="skip", opacity=0.7),
        *_paths(plane, shown.paths, whole=True),
        _detections(plane, shown.detections, "This scan", WHITE),
        _heads(plane, shown.heads),
    ]
    across, up = zip(*map(plane.points, (shown.backdrop, shown.detections, shown.paths)), strict=True)
    return {"data": _not_empty(data), "layout": layout(SCOPE, **plane.axes(_around(across), _around(up)))}


def over_frames(
    plane: Plane, shots: Sequence[Snapshot], span: pictures.Span, shown: Selection, *, textbook: bool = False
) -> Spec:
    """What is drawn over the frames' pictures: our detections and tracks, or the textbook detector's detections."""
    truth = dots("Truth", *plane.points(shown.targets), WHITE, 17, "square-open", opacity=0.55, hoverinfo="skip")
    data = [truth | {"play": _by_scan(shown.targets)}]
    if textbook:
        data.append(_detections(plane, shown.comparison, "Detections", RED))
    else:
        data += _paths(plane, shown.paths, whole=False)
        data += [_detections(plane, shown.detections, "Detections", WHITE), _heads(plane, shown.heads)]
    edges = np.array([shot.extent for shot in shots])
    across, up = ([each.min(), each.max()][:: 1 if each[0, 0] < each[0, 1] else -1] for each in np.hsplit(edges, 2))
    axes = plane.axes(across, up, showgrid=False, constrain="domain")
    return {"data": [*_not_empty(data), pictures.colour_bar(span)], "layout": layout(SCOPE, **axes)}


def _detections(plane: Plane, table: pd.DataFrame, name: str, colour: str) -> Spec:
    size = 6 if len(table) > _CROWD * table[SCAN].nunique() else 10
    # The dark centre keeps a ring visible on the brightest echo.
    trace = dots(name, *plane.points(table), "rgba(13, 22, 38, 0.4)", size, play=_by_scan(table) | {"counted": True})
    trace["marker"]["line"] = {"color": colour, "width": size / 6}
    if table[c.SNR].isna().all():
        return trace | {"hovertemplate": "%{x}, %{y}<extra></extra>"}
    return trace | {
        "hovertext": table[c.SNR].to_numpy(),
        "hovertemplate": "%{x}, %{y}<br>%{hovertext:.1f} dB<extra></extra>",
    }


def _heads(plane: Plane, heads: pd.DataFrame) -> Spec:
    numbers = heads[c.TRACK].to_numpy(int)
    trace = dots("Tracks", *plane.points(heads), heads[COLOUR].to_numpy(), 7, customdata=numbers, play=_by_scan(heads))
    trace["marker"] |= {"colorscale": colorscale(TRACKS), "cmin": 0, "cmax": len(TRACKS) - 1}
    if len(heads) and heads[SCAN].value_counts().max() <= _CROWD:
        label = {
            "texttemplate": " %{customdata}",
            "textposition": "top right",
            "textfont": {"color": WHITE, "shadow": "0 0 3px black, 0 0 2px black"},
        }
        trace |= {"mode": "markers+text", **label}
    return trace | {"hovertemplate": "Track %{customdata}<br>%{x}, %{y}<extra></extra>", "showlegend": False}


def _paths(plane: Plane, paths: pd.DataFrame, *, whole: bool) -> list[Spec]:
    """One trace for each colour, as a trace for each track would be slow."""
    traces: list[Spec] = []
    for colour, rows in paths.groupby(COLOUR):
        x, y, time, numbers = _broken(plane, rows, c.TIME, c.TRACK)
        more = {"customdata": numbers, "hovertemplate": "Track %{customdata}<extra></extra>", "showlegend": not traces}
        traces.append(line("Tracks", x, y, TRACKS[colour], **more, play={"role": "path", "time": time, "whole": whole}))
    return traces


def _broken(plane: Plane, paths: pd.DataFrame, *more: str) -> list[Any]:
    """Columns with NaN between one object and the next, where Plotly lifts the pen."""
    breaks = np.flatnonzero(np.diff(paths[c.TRACK])) + 1
    return [np.insert(paths[name].to_numpy(), breaks, np.nan) for name in (plane.across, plane.up, *more)]


def _by_scan(table: pd.DataFrame) -> Spec:
    return {"role": "scan", "scan": table[SCAN].to_numpy(int)}


def _not_empty(traces: list[Spec]) -> list[Spec]:
    return [trace for trace in traces if np.isfinite(trace["x"] + trace["y"]).any()]


def _around(columns: Sequence[Any]) -> list[float]:
    """An axis range with a margin, fixed so that it does not jump from scan to scan."""
    values = np.concatenate(columns)
    values = values[~np.isnan(values)]
    if not len(values):
        return [-1, 1]
    margin = 0.04 * np.ptp(values) or 1
    return [values.min() - margin, values.max() + margin]
