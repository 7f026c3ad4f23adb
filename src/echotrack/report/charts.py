"""Figures that sum up a whole run."""

from typing import Any

import numpy as np
import pandas as pd

from echotrack.columns import TIME
from echotrack.evaluation import Scores
from echotrack.report.style import AMBER, BLUE, GREY, PAPER, RED, Spec, axis, layout, line
from echotrack.report.thinning import evenly
from echotrack.report.timeline import SCAN, Timeline

MOST_POINTS = 2000


def calibration(table: pd.DataFrame) -> Spec:
    """Observed against asked rates of false alarms. A rate of zero has no place on the axes, and is left out."""
    table = table.sort_values("asked")
    asked = table["asked"].to_numpy(float)
    ends = np.array([asked.min() / 2, min(asked.max() * 2, 1)])
    band = {"fill": "toself", "fillcolor": "rgba(31, 111, 208, 0.09)", "hoverinfo": "skip"}
    data = [
        line("Within 2×", np.r_[ends, ends[::-1]], np.r_[ends * 2, ends[::-1] / 2], GREY, 0, **band),
        line("As asked", ends, ends, GREY, 1, "dash", hoverinfo="skip", showlegend=False),
    ]
    curves = {"textbook": ("Textbook CFAR", RED), "observed": ("echotrack", BLUE)}
    if "between_echoes" in table:
        curves |= {"observed": ("All cells", GREY), "between_echoes": ("Between strong echoes", BLUE)}
    for column, (name, colour) in curves.items():
        if column in table:
            rate = table[column].to_numpy(float)
            hover = "Asked %{x:.0e}, observed %{y:.2e}<br>%{customdata:.3~r} times as many<extra></extra>"
            more = {"mode": "lines+markers", "customdata": rate / asked, "hovertemplate": hover}
            data.append(line(name, asked, np.where(rate > 0, rate, np.nan), colour, 2, **more))
    decades = {"type": "log", "exponentformat": "power", "dtick": 1}
    axes = {"xaxis": axis(PAPER, "Asked for, in each cell", **decades), "yaxis": axis(PAPER, "Observed", **decades)}
    return {"data": data, "layout": layout(PAPER, **axes)}


def counts(run: Timeline) -> Spec:
    """The numbers of tracks and true targets, over the number of detections."""
    scans = evenly(len(run.scans), MOST_POINTS)
    times = run.scans[scans]

    def steps(name: str, numbers: Any, colour: str, *style: Any, **more: Any) -> Spec:
        trace = line(name, times, numbers, colour, *style, **more)
        trace["line"]["shape"] = "hvh"
        return trace | ({"mode": "markers"} if len(times) == 1 else {})

    data = []
    for name, objects, style in ("Tracks", run.tracks, (AMBER, 2.5)), ("Truth", run.truth, (PAPER.ink, 1.2, "dot")):
        if len(objects):
            present = np.searchsorted(times, run.at_scans(objects, scans)[TIME])
            data.append(steps(name, np.bincount(present, minlength=len(times)), *style, yaxis="y2"))
    axes = {"yaxis": axis(PAPER, "Detections", rangemode="tozero", domain=[0, 0.44 if data else 1])}
    if data:
        most = max(trace["y"].max(initial=1) for trace in data)
        whole = {"dtick": 1} if most < 5 else {}
        axes["yaxis2"] = axis(PAPER, "Objects", range=[0, 1.1 * most], domain=[0.54, 1], **whole)
    for name, table, colour in ("Textbook CFAR", run.comparison, RED), ("Detections", run.detections, BLUE):
        if len(table) or name == "Detections":
            data.append(steps(name, np.bincount(table[SCAN], minlength=len(run.scans))[scans], colour, 1.2))
    return {"data": data, "layout": layout(PAPER, xaxis=axis(PAPER, run.time_title), hovermode="x", **axes)}


def gospa(scores: Scores, origin: float = 0.0, time_title: str = "Time (s)") -> Spec:
    """GOSPA at each scan, shared out among its parts."""
    scans = scores.scans.iloc[evenly(len(scores.scans), MOST_POINTS)]
    parts = {"localisation": ("Position error", BLUE), "missed": ("Missed", AMBER), "false": ("False", RED)}
    share = (scans["gospa"] / scans[list(parts)].sum(axis=1)).fillna(0)
    times = scans[TIME].to_numpy() - origin
    data = [
        line(name, times, (share * scans[part]).to_numpy(), colour, 0, stackgroup="gospa")
        for part, (name, colour) in parts.items()
    ]
    axes = {"xaxis": axis(PAPER, time_title), "yaxis": axis(PAPER, "GOSPA (m)", hoverformat=".3~r")}
    return {"data": data, "layout": layout(PAPER, hovermode="x", **axes)}
