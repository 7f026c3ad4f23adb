"""Echoes made from the physics alone, and a plain threshold to find them with."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from echotrack import formats
from echotrack.options import Options

LIGHT = 299_792_458.0
WAVEFORM = {"carrier_frequency": 77e9, "chirp_slope": 30e12, "sample_rate": 5e6, "chirp_period": 120e-6}
LINE = [(-index, 0) for index in range(8)]


@dataclass(frozen=True)
class Target:
    range_m: float = 7.3
    range_rate_mps: float = -2.2
    azimuth_deg: float = 21.0
    elevation_deg: float = 0.0
    amplitude: float = 1.0

    @property
    def direction(self):
        azimuth, elevation = np.radians([self.azimuth_deg, self.elevation_deg])
        return np.array([np.sin(azimuth) * np.cos(elevation), np.sin(elevation)])


def beat(targets, places=LINE, transmitters=2, shape=(32, 96), waveform=WAVEFORM, noise=1.0, seed=0):
    """FMCW samples shaped (chirps, antennas, samples), with each target at its range in the middle of the frame."""
    chirps, samples = shape
    wavelength = LIGHT / waveform["carrier_frequency"]
    turn = np.repeat(np.arange(transmitters), len(places) // transmitters) / transmitters
    fast = (np.arange(samples) - samples / 2) / waveform["sample_rate"]
    slow = (np.arange(chirps)[:, None, None] - chirps / 2 + turn[:, None]) * waveform["chirp_period"]
    cube = noise * np.random.default_rng(seed).normal(size=(chirps, len(places), samples, 2)) @ [1, 1j] / np.sqrt(2)
    for target in targets:
        nearer = (np.array(places) @ target.direction)[:, None] * wavelength / 2
        path = 2 * (target.range_m + target.range_rate_mps * (slow + fast)) - nearer
        frequency = waveform["carrier_frequency"] + waveform["chirp_slope"] * fast
        cube += target.amplitude * np.exp(2j * np.pi * frequency * path / LIGHT)
    return cube.astype(np.complex64)


def blob(shape, centre, peak=1e3, width=0.8, wrap=False):
    """A floor of 1 with one round echo at a fractional cell. With `wrap` the first axis is circular."""
    offsets = [np.arange(size) - place for size, place in zip(shape, centre, strict=True)]
    if wrap:
        offsets[0] = (offsets[0] + shape[0] / 2) % shape[0] - shape[0] / 2
    return (1 + peak * np.exp(-sum(offset**2 for offset in np.ix_(*offsets)) / (2 * width**2))).astype(np.float32)


def opened(source, **options):
    return formats.open(source, Options(**options))


def detections(recording, index=0, factor=25):
    """The detections over `factor` times the frame's median."""
    frame = recording.frame(index)
    power = frame.to_numpy()
    level = np.median(power[np.isfinite(power)]) if np.isfinite(power).any() else np.nan
    cells = np.nonzero(power > factor * level)
    hits = dict(
        zip(frame.dims, cells, strict=True), power=power[cells], threshold=factor * level, level=level, log_p=-20.0
    )
    return recording.measure(index, frame, pd.DataFrame(hits))


def only(table):
    assert len(table) == 1, table
    return table.iloc[0]


def assert_found(found, target, metres=0.03, mps=0.06, degrees=1.0):
    """The default tolerances are an eighth of a cell of `beat`."""
    assert abs(found.range_m - target.range_m) < metres
    assert abs(found.range_rate_mps - target.range_rate_mps) < mps
    assert abs(found.azimuth_deg - target.azimuth_deg) < degrees
    assert abs(found.x - target.range_m * target.direction[0]) < metres + target.range_m * np.radians(degrees)
