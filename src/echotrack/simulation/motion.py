"""Where the targets are, and what the radar sees of them at each scan."""

import numpy as np
import pandas as pd

from echotrack import columns as c
from echotrack.aliases import Floats
from echotrack.geometry import to_polar, to_xy
from echotrack.simulation.echoes import echo_amplitudes
from echotrack.simulation.scene import Fmcw, Scanning, Scene, Target

SCAN, AMPLITUDE = "scan", "amplitude"

_STEPS_A_SCAN = 16


def fly(scene: Scene, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Truth and echoes, each with a row for every target at every scan in which the radar covers it.

    An echo has `scan`, the `time` when the beam passes, range, range rate, azimuth and a complex `amplitude`.
    """
    # A scene with no targets gets its empty tables from one that is out of range.
    targets = scene.targets or (Target(position=(0, 2 * scene.radar.range_axis[-1])),)
    truth, echoes = zip(*(_one(scene, target, number, rng) for number, target in enumerate(targets, 1)), strict=True)
    return pd.concat(truth, ignore_index=True), pd.concat(echoes, ignore_index=True)


def _one(scene: Scene, target: Target, number: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    radar, times = scene.radar, scene.times
    last = times[-1] if target.vanishes is None else min(target.vanishes, times[-1])
    slack = 1e-9 * scene.period
    scans = np.flatnonzero((times >= target.appears - slack) & (times <= last + slack))
    grid, path = _path(target, scene.period, len(scans), rng)

    def states(when: Floats) -> list[Floats]:
        return [np.interp(when, grid, component) for component in path]

    x, y, vx, vy = states(times[scans])
    distance, azimuth = to_polar(x, y)
    truth = {c.TIME: times[scans], c.TARGET: number, c.X: x, c.Y: y, c.VX: vx, c.VY: vy, c.RANGE: distance}
    covered = (distance > 0) & (distance <= radar.range_axis[-1]) & ((y > 0) | (not isinstance(radar, Fmcw)))

    when = times[scans]
    if isinstance(radar, Scanning):
        when = when + (azimuth / (2 * np.pi) % 1 - 0.5) * scene.period
    x, y, vx, vy = states(when)
    distance, azimuth = to_polar(x, y)
    nearest = np.maximum(distance, radar.range_step)
    snr_db = radar.reference_snr_db + 10 * np.log10(target.rcs * (radar.reference_range / nearest) ** 4)
    if target.snr_db is not None:
        snr_db[:] = target.snr_db
    echoes = {
        SCAN: scans,
        c.TIME: when,
        c.RANGE: distance,
        c.RANGE_RATE: vx * np.sin(azimuth) + vy * np.cos(azimuth),
        c.AZIMUTH: np.degrees(azimuth),
        AMPLITUDE: echo_amplitudes(snr_db, target.swerling, rng),
    }
    return pd.DataFrame(truth)[covered], pd.DataFrame(echoes)[covered]


def _path(target: Target, period: float, scans: int, rng: np.random.Generator) -> tuple[Floats, list[Floats]]:
    """Fine steps of time, from a scan before the target appears to one after its last, and x, y, vx, vy at each."""
    step = period / _STEPS_A_SCAN
    grid = target.appears + step * np.arange(-_STEPS_A_SCAN, (scans + 1) * _STEPS_A_SCAN + 1)

    def since_appearing(values: Floats) -> Floats:
        return np.asarray(values - values[_STEPS_A_SCAN])

    speed, heading = (np.full(len(grid), value) for value in to_polar(*target.velocity))
    manoeuvres = sorted(target.manoeuvres, key=lambda manoeuvre: manoeuvre.at)
    for manoeuvre, end in zip(manoeuvres, [*(later.at for later in manoeuvres[1:]), np.inf], strict=False):
        spent = since_appearing(grid.clip(manoeuvre.at, end))
        heading += np.radians(manoeuvre.turn_deg) * spent
        speed = np.maximum(speed + manoeuvre.acceleration * spent, 0)
    jolts = rng.normal(0, np.sqrt(target.process_noise * step), (2, len(grid)))
    velocity = [
        planned + since_appearing(np.cumsum(jolt)) for planned, jolt in zip(to_xy(speed, heading), jolts, strict=True)
    ]
    travelled = [since_appearing(step * (np.cumsum(each) - each / 2)) for each in velocity]  # The trapezoid rule.
    return grid, [*np.add(travelled, np.reshape(target.position, (2, 1))), *velocity]
