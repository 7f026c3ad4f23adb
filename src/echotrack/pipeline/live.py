"""Tracks out as scans come in."""

from dataclasses import fields
from io import BufferedIOBase
from typing import Any, BinaryIO

from echotrack.formats.output import write_csv
from echotrack.formats.table import implied_settings
from echotrack.formats.tables import read_scans
from echotrack.options import Options, TrackerOptions
from echotrack.pipeline.settings import Place, Settings, resolve
from echotrack.tracking import Tracker


def track_stream(
    scans: BufferedIOBase,
    tracks: BinaryIO,
    *,
    settings: Settings | Place | None = None,
    reuse_learnt: bool = False,
    **options: Any,
) -> None:
    """Read detections as CSV, and write each scan's tracks as CSV as soon as the scan is complete."""
    given = resolve(options, settings, reuse_learnt)
    for_tracker = {field.name: given[field.name] for field in fields(TrackerOptions) if field.name in given}
    for number, scan in enumerate(read_scans(scans, Options(**given))):
        if number == 0:
            tracker = Tracker(**implied_settings(scan) | for_tracker)
        write_csv(tracker.step(scan), tracks, header=number == 0)
        tracks.flush()
