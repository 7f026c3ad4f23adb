"""Small inputs whose right answers are known."""

import numpy as np
import pandas as pd

RANGE_STEP, DOPPLER_STEP, PERIOD = 0.5, 0.25, 0.2
SPEED = 2.5  # one range cell a frame, and ten Doppler cells
TEXTBOOK = {"train": (4, 6), "guard": (1, 2), "statistic": "Mean", "clutter": "Exponential"}


def write_maps(path, frames=30, seed=0, absent=()):
    """Range-Doppler maps of noise, with one target that leaves from 10 m."""
    power = np.random.default_rng(seed).exponential(size=(frames, 32, 96)).astype(np.float32)
    for frame in set(range(frames)) - set(absent):
        power[frame, 16 + 10, 20 + frame] = 500
    np.savez(
        path,
        frames=power,
        axes="time,doppler,range",
        scale="power",
        time=PERIOD * np.arange(frames),
        doppler=DOPPLER_STEP * (np.arange(32) - 16),
        range=RANGE_STEP * np.arange(96),
    )
    return path


def two_boats(scans=30, seed=0):
    """Two targets on straight lines, seen with 2 m of noise, and two false alarms a scan."""
    rng = np.random.default_rng(seed)
    time = np.repeat(np.arange(scans, dtype=float), 4)
    boat = np.tile([1, 2, 0, 0], scans)
    x = np.where(boat == 1, 100 + 5 * time, 800 - 3 * time) + rng.normal(0, 2, len(time))
    y = np.where(boat == 1, 200 + 2 * time, 700 + 4 * time) + rng.normal(0, 2, len(time))
    x[boat == 0], y[boat == 0] = rng.uniform(0, 1000, (2, 2 * scans))
    return pd.DataFrame({"time": time, "x": x, "y": y, "boat": boat})


def contents(folder):
    """Every file under a folder, by name."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
