"""Which detector each frame of a recording gets: one fitted on the frames near it, or one that was saved."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from echotrack import threads
from echotrack.detection import Detector, learning
from echotrack.errors import InputError
from echotrack.options import Options
from echotrack.radar.recording import Recording

Schedule = list[tuple[int, Detector]]
"""Detectors, each with the index of the first frame that it is used on."""

_KEYWORDS = ("pfa", "train", "guard", "statistic", "clutter")


def assign(recording: Recording, cells: int, options: Options, usual_pfa: float) -> Iterator[tuple[Detector, range]]:
    """Fitted detectors, each with the frames to use it on, fitted when its turn comes. `cells` is a frame's size."""
    given = {name: value for name in _KEYWORDS if (value := getattr(options, name)) is not None}
    schedule = _saved(options.detector) if options.detector else [(0, Detector(usual_pfa, wrap=recording.wrap))]
    for (start, detector), (stop, _) in zip(schedule, [*schedule[1:], (len(recording), None)], strict=True):
        detector = _with_given(detector, given)
        frames = range(len(recording))[start:stop]
        if not detector.left_out:
            yield detector, frames
            continue
        for fit, use in learning.stretches(len(frames), cells, options.causal):
            sample = threads.spread(recording.frame, frames[fit.start : fit.stop : fit.step])
            yield detector.fit(sample), frames[use.start : use.stop]


def to_settings(schedule: Schedule) -> dict[str, Any]:
    """The setting that gives these detectors again, unless they learnt nothing or run the user's own code."""
    if schedule[0][1].learnt:
        with suppress(InputError):
            return {"detector": [{"from_frame": start} | detector.to_dict() for start, detector in schedule]}
    return {}


def _saved(setting: Path | Detector | tuple[dict[str, Any], ...]) -> Schedule:
    if isinstance(setting, tuple):
        starts = [saved.get("from_frame", 0) for saved in setting]
        if not all(isinstance(start, int) for start in starts) or starts[0] or starts != sorted(set(starts)):
            raise InputError(f"the saved detectors' from_frame must rise from 0, and it goes {starts}")
        plain = ({name: value for name, value in saved.items() if name != "from_frame"} for saved in setting)
        schedule = list(zip(starts, map(Detector.from_dict, plain), strict=True))
    else:
        schedule = [(0, Detector.load(setting) if isinstance(setting, Path) else setting)]
    # A recording gives linear power, whatever scale the detector was fitted on.
    return [(start, replace(detector, scale="power")) for start, detector in schedule]


def _with_given(detector: Detector, given: dict[str, Any]) -> Detector:
    """What was learnt holds only for the window and statistic that it was learnt with."""
    forgotten: dict[str, Any] = {name: None for name in detector.learnt if name in _KEYWORDS}
    fresh = replace(detector, learnt=(), **forgotten | given)
    if all(getattr(fresh, name) == getattr(detector, name) for name in given.keys() - {"pfa"}):
        return replace(detector, pfa=fresh.pfa)
    return fresh
