"""The whole chain: file → frames → hits → detections → tracks."""

from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from echotrack import formats, threads
from echotrack.columns import TARGET, TIME, TRACK
from echotrack.errors import InputError, naming
from echotrack.formats.output import check_output, output_folder
from echotrack.formats.tables import read_table
from echotrack.options import DetectorOptions, FrameOptions, Options
from echotrack.pipeline.cluster import workers
from echotrack.pipeline.progress import Progress, silent
from echotrack.pipeline.result import OUTPUTS, TRACKED_OUTPUTS, Result
from echotrack.pipeline.settings import Place, Settings, resolve

DETECTING_PFA = 1e-6
TRACKING_PFA = 1e-4  # The tracker rejects false alarms, so the detector can let more through.


def track(
    detections: pd.DataFrame, *, settings: Settings | Place | None = None, reuse_learnt: bool = False, **options: Any
) -> Result:
    """Track the objects behind a table of detections, learning from it whatever is left out.

    Args:
        detections: `time` (s), and `x, y` (m) or `range_m, azimuth_deg`. It is left as it was.
        settings: An earlier result's settings, or a settings file. What was given there is given again.
        reuse_learnt: Also fix what was learnt there.
        options: Any settings, such as `sigma`, `process_noise`, `pd`, `clutter_density` or `causal`.
    """
    return process(detections, settings=settings, reuse_learnt=reuse_learnt, **options)


def process(
    source: Any,
    *,
    output: Place | None = None,
    tracking: bool = True,
    truth: pd.DataFrame | Place | None = None,
    settings: Settings | Place | None = None,
    reuse_learnt: bool = False,
    scheduler: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Result:
    """Turn any input that the command takes into detections and tracks.

    Args:
        source: A file, a folder, a NumPy array, an xarray DataArray or a DataFrame.
        output: A folder to write the tables, the settings and the report into.
        tracking: Whether to go on from detections to tracks.
        truth: A table of `time, target, x, y` to score the tracks against.
        settings: An earlier result's settings, or a settings file. What was given there is given again.
        reuse_learnt: Also fix what was learnt there.
        scheduler: The address of a Dask scheduler, to spread the frames or the tiles of a scene over.
        progress: Called with the stage's name, the pieces done and their total.
        options: Any settings, such as `pfa`, `axes` or `sigma`.
    """
    given = resolve(options, settings, reuse_learnt)
    if scheduler and isinstance(source, str | PathLike):
        source = Path(source).absolute()  # The workers have working folders of their own.
    opened = formats.open(source, Options(**given))
    settings_file = Path(settings) if isinstance(settings, str | PathLike) else None
    inputs = (*opened.files, *([Path(truth)] if isinstance(truth, str | PathLike) else []))
    if output is not None:
        check_output(Path(output), TRACKED_OUTPUTS if tracking else OUTPUTS, inputs, settings_file)
    if truth is not None:
        truth = read_table(truth, "truth", Options(**opened.defaults | given))

    with workers(scheduler) as spread:
        result = run(name_of(source), opened, given, tracking, spread, progress)
    if isinstance(source, pd.DataFrame) and len(source) == len(result.detections):
        result.detections.index = source.index
    if truth is not None:
        result = scored(result, truth)
    if output is not None:
        progress("Writing", 0, None)
        with output_folder(Path(output), inputs, settings_file) as staging:
            result.write(staging)
    return result


def run(
    name: str,
    opened: Any,
    given: dict[str, Any],
    tracking: bool,
    spread: threads.Spread = threads.stream,
    progress: Progress = silent,
) -> Result:
    """Take a recording or a table that is open through the stages that it needs. Each loads its own code."""
    options = Options(**opened.defaults | given)
    learnt: dict[str, Any] = {}
    notes, sweep, tracks = list(opened.notes), None, None
    if isinstance(opened, formats.Table):
        detections = opened.detections
        if unused := [
            each.name for group in (DetectorOptions, FrameOptions) for each in fields(group) if each.name in given
        ]:
            notes.append(f"The input holds detections and not frames, so these do nothing: {', '.join(unused)}.")
    else:
        from echotrack.pipeline import detectors, frames

        usual_pfa = TRACKING_PFA if tracking else DETECTING_PFA
        with naming(name):
            detections, sweep = frames.sweep(opened, options, usual_pfa, spread, progress)
        if not sweep.tested_cells and not sweep.hits:
            notes.append("No cell could be tested: the frames are missing, constant or too small.")
        learnt |= detectors.to_settings(sweep.schedule)
    if tracking:
        from echotrack.tracking import track as track_detections

        progress("Tracking", 0, None)
        tracked = track_detections(detections, options)
        detections, tracks = tracked.detections, tracked.tracks
        learnt = tracked.learnt | learnt
        notes += tracked.notes
    settings = Settings(given=given, learnt=learnt)
    return Result(name, detections, tracks, settings, notes, opened.facts, sweep, files=opened.files, site=options.site)


def scored(result: Result, truth: pd.DataFrame) -> Result:
    """The result with the truth, and its tracks' scores against the part of it that the radar was on for."""
    from echotrack.evaluation import evaluate
    from echotrack.evaluation.timing import scan_times, usual_step

    if result.tracks is None:
        raise InputError("truth is for scoring tracks, and this run makes none")
    times, seen = scan_times(truth, TARGET), result.detections[TIME]
    slack = 0.99 * max(usual_step(truth, TARGET), usual_step(result.tracks, TRACK))
    watched = times[(seen.min() - slack <= times) & (times <= seen.max() + slack)]
    return replace(result, truth=truth, scores=evaluate(result.tracks, truth, times=watched if len(watched) else None))


def name_of(source: Any) -> str:
    """What to call an input."""
    if isinstance(source, str | PathLike):
        return Path(source).resolve().name
    return "a table" if isinstance(source, pd.DataFrame) else "an array"
