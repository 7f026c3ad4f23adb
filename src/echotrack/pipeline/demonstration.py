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
from echotrack.pipeline.page import rates
from echotrack.pipeline.progress import Progress, silent
from echotrack.pipeline.result import TRACKED_OUTPUTS, Result
from echotrack.pipeline.settings import Place

TEXTBOOK: dict[str, Any] = {"train": (8, 4), "guard": (2, 2), "statistic": "Mean", "clutter": "Exponential"}


def demo(output: Place, progress: Progress = silent) -> tuple[Result, Result]:
    """Simulate a radar's raw samples, process the file like any other, and return our result and the textbook's."""
    check_output(Path(output), (*TRACKED_OUTPUTS, "truth.csv"))
    progress("Simulating", 0, None)
    scene = simulation.simulate(simulation.demo_scene(), "samples")
    with TemporaryDirectory() as folder:
        np.savez(recording := Path(folder, "boats.npz"), **scene.arrays or {})
        ours = replace(process(recording, truth=scene.truth, progress=progress), name="Boats in sea clutter", files=())
        textbook = process(recording, tracking=False, pfa=TRACKING_PFA, progress=progress, **TEXTBOOK)
    assert ours.sweep
    assert textbook.sweep
    both = pd.merge(rates(ours.sweep), rates(textbook.sweep).rename(columns={"observed": "textbook"}))
    progress("Writing", 0, None)
    with output_folder(Path(output)) as staging:
        ours.write(staging, comparison=textbook.detections, calibration=both)
        write_csv(scene.truth, staging / "truth.csv")
    return ours, textbook
