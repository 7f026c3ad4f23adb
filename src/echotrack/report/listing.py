"""The page's words and numbers: the headline figures, and the table of tracks."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from echotrack import columns as c
from echotrack.report.style import TRACKS, number
from echotrack.report.timeline import Timeline


class Listing(NamedTuple):
    """A table. Each row has its `track`, `colour`, `start` and `end` (s), and `cells` of a sort key and a text."""

    headings: list[str]
    rows: list[dict[str, Any]]


def headline(run: Timeline, scan_word: str, tracked: bool) -> list[tuple[str, str]]:
    """Values and their labels."""
    counts = {"track": run.tracks[c.TRACK].nunique()} if tracked else {}
    counts |= {"detection": len(run.detections)}
    counts |= {"textbook detection": len(run.comparison)} if len(run.comparison) else {}
    counts |= {scan_word: len(run.scans)}
    tiles = [(f"{count:,}", word + "s" * (count != 1)) for word, count in counts.items()]
    if len(run.scans) > 1:
        seconds = np.ptp(run.scans)
        size, unit = (3600, "hours") if seconds >= 7200 else (60, "minutes") if seconds >= 120 else (1, "seconds")
        tiles.append((number(seconds / size), unit))
    return tiles


def track_listing(run: Timeline, numbers: pd.Series) -> Listing:
    """A row for each of the numbered tracks: those that move first, and the longest first."""
    tracks = run.tracks[run.tracks[c.TRACK].isin(numbers)]
    speed = np.hypot(tracks[c.VX], tracks[c.VY].fillna(0))
    each = tracks.assign(speed=speed.fillna(tracks[c.RANGE_RATE].abs())).groupby(c.TRACK)
    start, end = each[c.TIME].first(), each[c.TIME].last()
    axes = [c.X, c.Y] if tracks[c.X].notna().any() else [c.RANGE]
    table = pd.DataFrame(
        {
            "Starts (s)": start,
            "Lasts (s)": end - start,
            "Detections": run.detections.groupby(c.TRACK).size(),
            "Speed (m/s)": each["speed"].mean(),
            "Travels (m)": (each[axes].diff() ** 2).sum(axis=1).pow(0.5).groupby(tracks[c.TRACK]).sum(),
            "SNR (dB)": run.detections.groupby(c.TRACK)[c.SNR].median(),
            "Existence": each[c.EXISTENCE].mean(),
        },
        index=start.index,
    )
    still, colours = table.index.isin(run.still), run.colours(table.index)
    table = table.dropna(axis=1, how="all")
    values = table.to_numpy(float)
    rows = [
        {
            "track": int(table.index[row]),
            "colour": TRACKS[colours[row]],
            "still": still[row],
            "start": start.iloc[row],
            "end": end.iloc[row],
            "cells": [(np.nan_to_num(value), number(value)) for value in values[row]],
        }
        for row in np.lexsort([start - end, still])
    ]
    return Listing(list(table.columns), rows)


def setting(value: Any) -> str:
    """A given or learnt value on one line."""
    if isinstance(value, dict):
        return ", ".join(f"{key}: {setting(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(setting, value)) + "]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
