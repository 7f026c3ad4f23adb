"""The demo: boats in spiky sea clutter, by a textbook detector and by echotrack."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from echotrack import simulation
from echotrack.formats.output import check_output, output_folder, write_csv
from echotrack.pipeline.chain import TRACKING_PFA, process
from echotrack.pipeline.progress import Progress, silent
from echotrack.pipeline.result import TRACKED_OUTPUTS, Result
from echotrack.pipeline.settings import Place

TEXTBOOK: dict[str, Any] = {"train": (4, 8), "guard": 2, "statistic": "Mean", "clutter": "Exponential"}


def demo(output: Place, progress: Progress = silent) -> dict[str, dict[str, str]]:
    """Simulate a radar's raw samples, process the file like any other, and return a summary for each detector."""
    check_output(Path(output), (*TRACKED_OUTPUTS, "truth.csv"))
    progress("Simulating", 0, None)
    scene = simulation.demo_scene()
    boats = simulation.simulate(scene, "samples")
    with TemporaryDirectory() as folder:
        np.savez(recording := Path(folder, "boats.npz"), **boats.arrays or {})
        ours = process(recording, truth=boats.truth, progress=progress)
        textbook = process(recording, tracking=False, pfa=TRACKING_PFA, progress=progress, **TEXTBOOK)

    # On fresh frames of the same sea without the boats, every hit is a false alarm.
    sea = simulation.simulate(scene.model_copy(update={"targets": ()}), "frames", scene.seed + 1).arrays or {}
    rates = pd.DataFrame({"observed": _rates(ours, sea["frames"]), "textbook": _rates(textbook, sea["frames"])})

    progress("Writing", 0, None)
    with output_folder(Path(output)) as staging:
        named = replace(ours, name="Boats in sea clutter")
        named.write(staging, comparison=textbook.detections, calibration=rates.reset_index(names="asked"))
        write_csv(boats.truth, staging / "truth.csv")
    return {
        "Textbook cell averaging": _summary(textbook, rates["textbook"]),
        "echotrack, given nothing": _summary(ours, rates["observed"]),
    }


def _rates(result: Result, frames: Any) -> pd.Series:
    """The false-alarm rate of the result's detector, by the rate asked for."""
    assert result.sweep
    calibration = result.sweep.detector.calibration(frames)
    return pd.Series(calibration.observed, calibration.asked)


def _summary(result: Result, rates: pd.Series) -> dict[str, str]:
    counted = f"{rates[TRACKING_PFA] / TRACKING_PFA:.1f} times the {TRACKING_PFA:g} asked for"
    return result.summary() | {"False alarms": counted}
