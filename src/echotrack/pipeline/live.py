"""Tracks out as scans come in."""

from dataclasses import replace
from io import BufferedIOBase
from typing import Any, BinaryIO

import pandas as pd

from echotrack.formats import tables
from echotrack.formats.output import write_csv
from echotrack.formats.table import implied_settings
from echotrack.options import Options
from echotrack.pipeline.settings import Place, Settings, resolve
from echotrack.tracking import Reader, Stream


class Tracker:
    """A live tracker: give it each scan as it comes, and get that scan's tracks.

    It takes the keywords of `echotrack.track`, and learns what they leave out from the last few thousand detections,
    so its memory is bounded. Its rows are those that `track(..., causal=True)` gives for all the scans together.

    Example:
        >>> tracker = Tracker()
        >>> for _, scan in detections.groupby("time"):
        ...     print(tracker.step(scan))
    """

    def __init__(self, *, settings: Settings | Place | None = None, reuse_learnt: bool = False, **options: Any) -> None:
        self._given = resolve(options | {"causal": True}, settings, reuse_learnt)
        self._options = Options(**self._given)
        self._stream: Stream | None = None

    def step(self, scan: pd.DataFrame) -> pd.DataFrame:
        """Take in one or more scans, and return a row for each track at each of them.

        Where each detection has its own time, rows come once for each turn of the antenna. A late scan is used, and
        its rows have the latest time so far. One that is older than all that the tracker remembers is refused.
        """
        table = tables.read(scan, self._options)
        if site := table.defaults.get("site"):  # Later latitudes must count from the same place.
            self._options = replace(self._options, site=site)
        return self._step(table.detections)

    @property
    def learnt(self) -> dict[str, Any]:
        """What has been learnt so far, as values of settings."""
        return self._stream.learnt if self._stream else {}

    def _step(self, detections: pd.DataFrame) -> pd.DataFrame:
        if self._stream is None:
            self._stream = Stream(Reader(detections, Options(**implied_settings(detections) | self._given)))
        return self._stream.step(detections)


def track_stream(scans: BufferedIOBase, tracks: BinaryIO, **settings: Any) -> None:
    """Read detections as CSV, and write each scan's tracks as CSV once it is complete. Keywords are `Tracker`'s."""
    tracker = Tracker(**settings)
    for number, scan in enumerate(tables.read_scans(scans, tracker._options)):
        write_csv(tracker._step(scan), tracks, header=number == 0)
        tracks.flush()
