"""What every reader of detections gives to the pipeline."""

import math
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from echotrack import columns as c

# What a recording knows and the tracker needs, by setting. As columns they stay with the detections, wherever those go.
SETTING_COLUMNS = {"period": "period_s", "max_range_rate": "max_range_rate_mps"}


@dataclass(frozen=True, eq=False)
class Table:
    """Detections that a radar has already made.

    Attributes:
        detections: The input's rows in their order, numbered from 0. Columns that echotrack uses have their
            standard names and units, and the others are carried through.
        files: Every file that was read.
        facts: What the file holds, as labels and values for people to read.
        notes: Sentences that the user should see, such as what was assumed or left out.
        defaults: Settings that the file implies, by option name. Those that the user gives come first.
    """

    detections: pd.DataFrame
    files: tuple[Path, ...] = ()
    facts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)


def describe(detections: pd.DataFrame) -> dict[str, str]:
    """The facts that any table of detections has."""
    facts = {"Rows": f"{len(detections):,}"}
    if len(detections):
        start, end = detections[c.TIME].min(), detections[c.TIME].max()
        facts["Time"] = f"{end - start:,.3f} s, from {start:.3f} s"
    return facts


def implied_settings(detections: pd.DataFrame) -> dict[str, Any]:
    """The tracker's settings that a table states: in a column of one value, or by having an aircraft's address."""
    settings: dict[str, Any] = {}
    for name, column in SETTING_COLUMNS.items():
        values = detections[column].dropna().unique() if column in detections else []
        if len(values) == 1 and isinstance(values[0], Real) and 0 < float(values[0]) < math.inf:
            settings[name] = float(values[0])
    if {"address", "flight_level"}.issubset(detections.columns) and detections["address"].notna().any():
        settings["identity"] = "address"
    return settings
