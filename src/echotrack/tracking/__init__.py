"""Detections to tracks, by a Poisson multi-Bernoulli filter that learns its own parameters."""

from echotrack.tracking.batch import Tracking, track
from echotrack.tracking.live import Tracker

__all__ = ["Tracker", "Tracking", "track"]
