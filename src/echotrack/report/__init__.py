"""Figures, and the page made of them."""

from echotrack.report.figures import calibration, counts, cut, frame, gospa, plan
from echotrack.report.html import page
from echotrack.report.snapshots import Snapshot, frames_to_show, snapshot

__all__ = ["Snapshot", "calibration", "counts", "cut", "frame", "frames_to_show", "gospa", "page", "plan", "snapshot"]
