"""Settings of the tracker."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TrackerOptions:
    """Tracker"""
