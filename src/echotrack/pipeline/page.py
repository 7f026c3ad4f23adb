"""A result as a report, with what was learnt put into words."""

from typing import Any

import numpy as np
import pandas as pd

from echotrack import report
from echotrack.pipeline.result import Result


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
        own["explanations"] = sweep.describe() + own["explanations"]
    return report.page(**own | parts)


_TRACKER = {
    "period": "The sensor looks at each object every {} s.",
    "sigma": "A detection is off by about {} m.",
    "sigma_azimuth_deg": "Its azimuth is off by a further {}°.",
    "sigma_range_rate": "Its range rate is off by about {} m/s.",
    "pd": "An object in view is detected with probability {}.",
    "birth_speed": "New objects move at about {} m/s on each axis.",
}


def _on_tracker(learnt: dict[str, Any]) -> list[str]:
    """A setting has several values where there are several sensors, or two modes of motion."""
    return [
        sentence.format(" or ".join(f"{value:,.3g}" for value in np.ravel(learnt[name])))
        for name, sentence in _TRACKER.items()
        if name in learnt
    ]
