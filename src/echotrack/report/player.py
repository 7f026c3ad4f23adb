"""The views that play, and what changes in them from scan to scan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echotrack.columns import RANGE
from echotrack.report import pictures, views
from echotrack.report.embedding import to_json
from echotrack.report.selection import Selection, scans_to_play
from echotrack.report.snapshots import SIDE, Snapshot
from echotrack.report.style import Spec
from echotrack.report.thinning import evenly
from echotrack.report.timeline import SCAN, Timeline

_MOST_BYTES = 11_000_000  # of pictures and cuts


@dataclass(frozen=True)
class Player:
    """Views of a run, each a figure with a `title` and a `kind`.

    Attributes:
        shown: The rows that they draw.
        views: The figures. Those of the kind "frame" lie over the pictures.
        frames: For each scan that can be played, its `picture` and its `cut` as JSON. Empty for a table.
        start: The scan to open at.
        thinned: A sentence for each thing that was left out.
    """

    shown: Selection
    views: list[Spec]
    frames: list[str]
    start: int
    thinned: list[str]

    @classmethod
    def of(cls, run: Timeline, snapshots: Sequence[Snapshot]) -> "Player":
        scans, first = np.unique(run.scans_at([shot.time for shot in snapshots]), return_index=True)
        shots = [snapshots[index] for index in first]
        span = pictures.picture_span(shots)
        frames = _frames(shots, span) if shots else []
        kept = np.arange(len(frames))
        while sum(len(frames[index]) for index in kept) > _MOST_BYTES:
            kept = evenly(len(frames), len(kept) * 9 // 10)
        shown = Selection.of(run, scans[kept] if shots else scans_to_play(run))

        figures: list[Spec] = []
        thinned = list(shown.thinned)
        if shots and shots[0].picture is not None:
            plane = views.frame_plane(shots[0], run)
            titles = {"Textbook CFAR": True, "echotrack": False} if len(run.comparison) else {plane.name: False}
            for title, textbook in titles.items():
                figure = views.over_frames(plane, shots, span, shown, textbook=textbook)
                figures.append(figure | {"title": title, "kind": "frame", "blocky": max(shots[0].picture.shape) <= 320})
            if max(shots[0].shape) > SIDE:
                cells = " × ".join(f"{size:,}" for size in shots[0].shape)
                thinned.append(f"Frames have {cells} cells. Each pixel shows the strongest cell under it.")
        if shots and len(shots[0].along) < shots[0].shape[-1]:
            thinned.append(f"The cut shows {len(shots[0].along):,} of {shots[0].shape[-1]:,} cells, around its peak.")
        plane = views.run_plane(run, shots[0].units[-1] if shots else "m")
        adds_angles = plane.square and len(run.detections) and shots and shots[0].axes[0] == "doppler"
        if len(run.scans) > 1 or not figures or adds_angles:
            figures.append(views.whole_run(plane, shown) | {"title": plane.name, "kind": "run"})
            if plane.across == RANGE and shots:
                figures[-1]["layout"]["xaxis"]["range"] = shots[0].extent[:2]
        return cls(shown, figures, [frames[index] for index in kept], _busiest(shown), thinned)


def _frames(shots: Sequence[Snapshot], span: pictures.Span) -> list[str]:
    cut_span = pictures.cut_span(shots)
    pictured = ({} if shot.picture is None else pictures.picture(shot, span) for shot in shots)
    return [
        to_json({"picture": each, "cut": pictures.cut(shot, cut_span)})
        for each, shot in zip(pictured, shots, strict=True)
    ]


def _busiest(shown: Selection) -> int:
    """The middle one of the scans with the most tracks, or else with the most detections."""
    table = shown.heads if len(shown.heads) else shown.detections
    counts = np.bincount(table[SCAN].to_numpy(np.intp), minlength=1)
    busiest = np.flatnonzero(counts == counts.max())
    return int(busiest[len(busiest) // 2])
