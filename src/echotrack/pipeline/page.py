"""A result as a report, with what was learnt put into words."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from echotrack import report
from echotrack.pipeline.result import Result

if TYPE_CHECKING:
    from echotrack.pipeline.frames import Sweep

_TRACKER = {
    "period": "The sensor looks at each object every {} s.",
    "sigma": "A detection is off by about {} m.",
    "sigma_azimuth_deg": "Its azimuth is off by a further {}°.",
    "sigma_range_rate": "Its range rate is off by about {} m/s.",
    "pd": "An object in view is detected with probability {}.",
    "birth_speed": "New objects move at about {} m/s on each axis.",
}


def page(result: Result, parts: dict[str, Any]) -> str:
    """The text of the report. `parts` take the place of the result's own."""
    learnt = {name: value for name, value in result.settings["learnt"].items() if name != "detector"}
    given = {name: value for name, value in result.settings["given"].items() if name != "detector"}
    own: dict[str, Any] = {
        "title": result.name,
        "detections": result.detections,
        "tracks": result.tracks,
        "given": given,
        "learnt": learnt,
        "explanations": _on_tracker(learnt),
        "facts": result.facts,
        "notes": result.notes,
        "truth": result.truth,
        "scores": result.scores,
    }
    if sweep := result.sweep:
        rates = pd.DataFrame(
            {name: getattr(sweep.calibration, name) for name in ("asked", "observed", "between_echoes")}
        )
        own |= {"times": sweep.times, "snapshots": sweep.snapshots, "calibration": rates}
        own["explanations"] = _on_detector(sweep) + own["explanations"]
    return report.page(**own | parts)


def _on_tracker(learnt: dict[str, Any]) -> list[str]:
    """A setting has several values where there are several sensors, or two modes of motion."""
    return [
        sentence.format(" or ".join(f"{value:,.3g}" for value in np.ravel(learnt[name])))
        for name, sentence in _TRACKER.items()
        if name in learnt
    ]


def _on_detector(sweep: "Sweep") -> list[str]:
    """What the detector does and what it learnt, in sentences."""
    detector, sentences = sweep.detector, []
    if sweep.tested_cells:
        train, guard = (" × ".join(map(str, sizes)) for sizes in (detector.train, detector.guard))
        level = "" if detector.statistic is None else f" Their level is measured by {detector.statistic}."
        sentences.append(
            f"Each cell is compared with {detector.window.size:,} reference cells: "
            f"{train} on each side, beyond {guard} guard cells.{level}"
        )
    if hasattr(detector.clutter, "describe"):
        sentences += detector.clutter.describe()
    else:
        sentences.append(f"The clutter's law is {detector.clutter}.")
    if len(sweep.schedule) > 1:
        sentences.append(f"The detector learnt {len(sweep.schedule)} times, to follow slow change. This was the last.")
    return sentences
