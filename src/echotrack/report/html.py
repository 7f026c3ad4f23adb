"""The report: one page that holds everything it needs."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from numpy.typing import ArrayLike
from plotly.offline import get_plotlyjs

from echotrack.columns import TRACK
from echotrack.evaluation import Scores
from echotrack.report import charts, listing
from echotrack.report.embedding import to_json
from echotrack.report.player import Player
from echotrack.report.snapshots import Snapshot
from echotrack.report.timeline import Timeline

_MOST_LINES = 200  # in a list of sentences or values
_MOST_LETTERS = 600  # in a line


def page(
    *,
    title: str,
    detections: pd.DataFrame,
    tracks: pd.DataFrame | None = None,
    times: ArrayLike | None = None,
    snapshots: Sequence[Snapshot] = (),
    given: Mapping[str, Any] | None = None,
    learnt: Mapping[str, Any] | None = None,
    explanations: Sequence[str] = (),
    facts: Mapping[str, Any] | None = None,
    notes: Sequence[str] = (),
    calibration: pd.DataFrame | None = None,
    scores: Scores | None = None,
    truth: pd.DataFrame | None = None,
    comparison: pd.DataFrame | None = None,
) -> str:
    """The text of an HTML file that opens offline. Write it as UTF-8.

    It is under 25 MB whatever the input, says what it left out for that, and is the same for the same input.

    Args:
        title: What to call the run, such as the name of its file.
        detections: The table of detections.
        tracks: The table of tracks, if there was tracking.
        times: The time of every frame (s), if there were frames.
        snapshots: Some of the frames. `frames_to_show` says which.
        given: The settings that the user gave.
        learnt: The settings that were learnt.
        explanations: Sentences on what was learnt.
        facts: Labels and values that describe the input.
        notes: Sentences that the reader must not miss.
        calibration: Rates of false alarms, as `asked` and `observed`, and perhaps `between_echoes` or `textbook`.
        scores: The tracks' scores against truth.
        truth: The true targets, to draw.
        comparison: The detections of a textbook detector on the same frames, to draw beside ours.
    """
    if times is None and snapshots:
        times = [shot.time for shot in snapshots]
    run = Timeline.of(detections, tracks, truth, comparison, times)
    player = Player.of(run, snapshots)
    figures = {}
    if len(run.scans) > 1:
        figures["counts"] = charts.counts(run)
    if calibration is not None and len(calibration):
        figures["calibration"] = charts.calibration(calibration)
    if scores is not None:
        figures["gospa"] = charts.gospa(scores, run.origin, run.time_title)

    thinned = player.thinned
    if len(run.scans) > charts.MOST_POINTS:
        thinned.append(f"Charts over time show {charts.MOST_POINTS:,} of {len(run.scans):,} scans.")
    scan_word = "scan" if times is None else "frame"
    data = {"times": player.shown.times.tolist(), "start": player.start, "views": player.views, "charts": figures}
    return _template().render(
        title=title,
        headline=listing.headline(run, scan_word, tracked=tracks is not None),
        player=player,
        charts=figures,
        listing=listing.track_listing(run, player.shown.paths[TRACK]),
        notes=notes,
        explanations=explanations,
        scores=scores.summary() if scores else {},
        tables={"Input": facts, "Given": given, "Learnt": learnt},
        thinned=thinned,
        data=to_json(data),
        plotly=get_plotlyjs(),
    )


@cache
def _template() -> Template:
    loader = PackageLoader("echotrack.report", "assets")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["setting"] = listing.setting
    environment.globals.update(most_lines=_MOST_LINES, most_letters=_MOST_LETTERS)
    return environment.get_template("page.html")
