"""Simulated scenes as files, and tracks scored against truth."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from echotrack import evaluation, simulation
from echotrack.formats.output import check_output, output_folder, write_csv
from echotrack.formats.tables import read_table
from echotrack.options import Options
from echotrack.pipeline.chain import track
from echotrack.pipeline.cluster import workers
from echotrack.pipeline.settings import Place, Settings, resolve


def simulate(scene: Place | None, output: Place, kind: Any = None, seed: int | None = None) -> list[Path]:
    """Write a scene's "samples", "frames" or "detections" with its truth, and return the files. None is the demo's."""
    inputs = [] if scene is None else [Path(scene)]
    check_output(Path(output), ["truth.csv"], inputs)
    made = simulation.simulate(simulation.read_scene(*inputs) if inputs else simulation.demo_scene(), kind, seed)
    with output_folder(Path(output), inputs) as staging:
        if made.detections is not None:
            write_csv(made.detections, staging / "detections.csv")
        if made.arrays is not None:
            np.savez(staging / "recording.npz", **made.arrays)
        write_csv(made.truth, staging / "truth.csv")
        return sorted(Path(output, path.name) for path in staging.iterdir())


def evaluate(tracks: Place, truth: Place, cutoff: float | None = None, **options: Any) -> evaluation.Scores:
    """Score a file of tracks against a file of truth.

    `cutoff` (m) is the distance beyond which a track is false, and `options` are the settings for tables.
    """
    reading = Options(**resolve(options, None))
    return evaluation.evaluate(
        read_table(tracks, "tracks", reading), read_table(truth, "truth", reading), cutoff=cutoff
    )


def study(
    scene: Place,
    *,
    cutoff: float,
    runs: int = 20,
    seed: int = 0,
    settings: Settings | Place | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Track many runs of a scene file's detections: each score's mean, with its 95% interval."""
    tracker = partial(_tracks, resolve(options, settings))
    described = simulation.read_scene(Path(scene))
    with workers(scheduler) as spread:
        return evaluation.tracking_study(tracker, described, cutoff=cutoff, runs=runs, seed=seed, spread=spread)


def _tracks(given: dict[str, Any], detections: pd.DataFrame) -> pd.DataFrame:
    return track(detections, **given).tracks
