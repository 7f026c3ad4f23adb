"""Detections to tracks, by a Poisson multi-Bernoulli filter that learns its own parameters."""

from echotrack.tracking.batch import Tracking, track
from echotrack.tracking.live import Stream
from echotrack.tracking.reader import Reader

__all__ = ["Reader", "Stream", "Tracking", "track"]
