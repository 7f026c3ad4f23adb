"""Learning from the data what the user left out: the window, the clutter's regions, and the law in each."""

from echotrack.detection.learning.calibration import Calibration, calibration
from echotrack.detection.learning.clutter import LearntClutter
from echotrack.detection.learning.correlation import choose_window
from echotrack.detection.learning.fitting import learn_clutter
from echotrack.detection.learning.sample import Sample, take_sample
from echotrack.detection.learning.schedule import Stretch, stretches

__all__ = [
    "Calibration",
    "LearntClutter",
    "Sample",
    "Stretch",
    "calibration",
    "choose_window",
    "learn_clutter",
    "stretches",
    "take_sample",
]
