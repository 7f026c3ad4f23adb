"""A result as a report, with what was learnt put into words."""

from typing import Any

import numpy as np
import pandas as pd

from echotrack import report
from echotrack.pipeline.frames import Sweep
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
        own |= {"times": sweep.times, "snapshots": sweep.snapshots, "calibration": rates(sweep)}
        own["explanations"] = _on_detector(sweep) + own["explanations"]
    return report.page(**own | parts)


def rates(sweep: Sweep) -> pd.DataFrame:
    """The false-alarm rates asked for and observed."""
    return pd.DataFrame({"asked": sweep.calibration.asked, "observed": sweep.calibration.observed})


def _on_detector(sweep: Sweep) -> list[str]:
    detector = sweep.detector
    train, guard = (" × ".join(map(str, sizes)) for sizes in (detector.train, detector.guard))
    sentences = (
        [
            f"Each cell is compared with the {detector.statistic} of {detector.window.size:,} reference cells: "
            f"{train} on each side, beyond {guard} guard cells."
        ]
        if sweep.tested_cells
        else []
    )
    describe = getattr(detector.clutter, "describe", lambda: [f"The clutter's law is {detector.clutter}."])
    renewals = [f"The detector learnt {len(sweep.schedule)} times, to follow slow change. This is its last fit."]
    return sentences + describe() + (renewals if len(sweep.schedule) > 1 else [])


_TRACKER = {
    "period": "The sensor looks at each object every {} s.",
    "sigma": "A detection is off by about {} m.",
    "sigma_range_rate": "Its range rate is off by about {} m/s.",
    "pd": "An object in view is detected with probability {}.",
    "birth_speed": "New objects move at about {} m/s.",
}


def _on_tracker(learnt: dict[str, Any]) -> list[str]:
    """A setting has several values where there are several sensors, or two modes of motion."""
    return [
        sentence.format(" or ".join(f"{value:,.3g}" for value in np.ravel(learnt[name])))
        for name, sentence in _TRACKER.items()
        if name in learnt
    ]
