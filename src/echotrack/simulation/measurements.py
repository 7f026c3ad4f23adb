"""Detections drawn straight from the echoes, as a perfect detector would report them."""

import numpy as np
import pandas as pd

from echotrack import columns as c
from echotrack.geometry import wrap
from echotrack.simulation.echoes import noise
from echotrack.simulation.motion import AMPLITUDE
from echotrack.simulation.scene import Fmcw, Scene
from echotrack.simulation.signals import FIELD_OF_VIEW, mean_power


def detections(scene: Scene, echoes: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Echoes that pass the threshold for the radar's pfa, and false alarms at that rate, in time order.

    Clutter counts as noise of the same mean power. Each error's deviation is the resolution over √(2 SNR).
    """
    radar = scene.radar
    row = c.RANGE_RATE if isinstance(radar, Fmcw) else c.AZIMUTH
    threshold = -np.log(radar.pfa)
    rows, ranges = echoes[row].to_numpy(), echoes[c.RANGE].to_numpy()
    level = 1 + sum(mean_power(patch, radar, rows, ranges) for patch in scene.clutter)
    amplitude = echoes[AMPLITUDE].to_numpy() / np.sqrt(level)
    power = np.abs(amplitude + noise(amplitude.shape, rng)).astype(float) ** 2

    error = rng.standard_normal((3, len(power))) / np.sqrt(2 * np.maximum(np.abs(amplitude) ** 2, 1))
    seen = {c.TIME: echoes[c.TIME].to_numpy(), c.RANGE: np.abs(ranges + radar.range_step * error[0])}
    count = rng.poisson(radar.pfa * len(radar.row_axis) * radar.ranges * scene.scans)
    false = {c.TIME: rng.choice(scene.times, count), c.RANGE: rng.uniform(0, radar.range_axis[-1], count)}
    if isinstance(radar, Fmcw):
        fold = radar.max_range_rate
        seen[row] = wrap(rows + radar.row_step * error[1], fold)
        false[row] = rng.uniform(-fold, fold, count)
        if radar.antennas > 1:  # An array measures the sine of the azimuth.
            sine = np.sin(np.radians(echoes[c.AZIMUTH].to_numpy())) + 2 / radar.antennas * error[2]
            seen[c.AZIMUTH] = np.degrees(np.arcsin(sine.clip(-1, 1)))
            false[c.AZIMUTH] = rng.uniform(*FIELD_OF_VIEW, count)
    else:
        seen[row] = (rows + radar.beamwidth_deg * error[1]) % 360
        false[row] = rng.uniform(0, 360, count)
        false[c.TIME] += (false[row] / 360 - 0.5) * scene.period
    seen[c.SNR], false[c.SNR] = 10 * np.log10(power), 10 * np.log10(threshold + rng.exponential(size=count))
    table = pd.concat([pd.DataFrame(seen)[power > threshold], pd.DataFrame(false)])
    return table.sort_values([c.TIME, c.RANGE], ignore_index=True)
