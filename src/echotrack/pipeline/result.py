"""What a run gives back: its tables, and how to say, show and save them."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from echotrack import columns
from echotrack.formats.output import output_folder, write_tables
from echotrack.pipeline.settings import Settings, to_toml

if TYPE_CHECKING:
    from echotrack.evaluation import Scores
    from echotrack.pipeline.frames import Sweep

OUTPUTS = ("detections.csv", "settings.toml", "report.html")
TRACKED_OUTPUTS = (*OUTPUTS, "tracks.csv")


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """The outcome of `process` or `track`.

    Attributes:
        name: What the input is called.
        detections: One row for each detection or empty scan. After tracking it has `track`, which is NA for clutter.
        tracks: One row for each track at each scan. None if there was no tracking.
        settings: `settings["given"]` and `settings["learnt"]`, by keyword. Either can be passed back in.
        notes: What was assumed or left out.
        facts: What the input holds.
        sweep: For frames, the `detector`, its `calibration`, and `snapshots` for the figures of `echotrack.report`.
        truth: The true targets, if they were given.
        scores: The tracks' scores against them.
        files: The files that were read.
        site: The latitude and longitude where x and y are zero, if known.
    """

    name: str
    detections: pd.DataFrame
    tracks: pd.DataFrame | None
    settings: Settings
    notes: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    sweep: "Sweep | None" = None
    truth: pd.DataFrame | None = None
    scores: "Scores | None" = None
    files: tuple[Path, ...] = ()
    site: tuple[float, ...] | None = None

    def summary(self) -> dict[str, str]:
        """Labels and values for people to read."""
        located = self.detections.filter([columns.X, columns.RANGE]).notna().any(axis=1)
        lines = {"Frames": f"{len(self.sweep.times):,}"} if self.sweep else {}
        lines["Detections"] = f"{located.sum():,}"
        if self.sweep:
            pfa, cells = self.sweep.detector.pfa, self.sweep.tested_cells
            expected = f"{pfa * cells:,.0f}" if pfa * cells >= 10 else f"{pfa * cells:.2g}"
            lines["Hits"] = f"{self.sweep.hits:,}"
            lines["False alarms"] = f"about {expected} hits expected, at pfa {pfa:g}" if cells else "no rate is claimed"
        if self.tracks is not None:
            moving = self.tracks.groupby(columns.TRACK)[columns.MOVING].any()
            lines["Tracks"] = f"{len(moving):,}, of which {moving.sum():,} move"
        return lines | (self.scores.summary() if self.scores else {})

    def report(self, **parts: Any) -> str:
        """The text of report.html. `parts` go to `echotrack.report.page`, in place of the run's own."""
        from echotrack.pipeline.page import page

        return page(self, parts)

    def save(self, directory: str | PathLike[str]) -> None:
        """Write the files that the command writes. They replace an earlier run's all at once, and no other file."""
        with output_folder(Path(directory), self.files) as staging:
            self.write(staging)

    def write(self, staging: Path, run: dict[str, str] | None = None, **parts: Any) -> None:
        """Write the files into an empty folder. `run` is noted in settings.toml, and `parts` go to the report."""
        write_tables(staging, self.detections, self.tracks, self.site)
        (staging / "settings.toml").write_bytes(to_toml(self.settings, **run or {}).encode(errors="replace"))
        (staging / "report.html").write_bytes(self.report(**parts).encode(errors="replace"))

    def __repr__(self) -> str:
        lines = [f"  {label}: {value}" for label, value in self.summary().items()]
        return "\n".join([f"Result of {self.name}", *lines, *(f"  Note: {note}" for note in self.notes)])
