"""Settings of detection tables and ASTERIX."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """Tables"""
