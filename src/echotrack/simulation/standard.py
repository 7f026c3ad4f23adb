"""The scene that trackers are compared on, for any number of targets."""

import numpy as np
from pandas import DataFrame

from echotrack.columns import SNR, TARGET, TIME, VX, VY, X, Y
from echotrack.errors import InputError

_DENSITY = 1e-5  # targets/m²
_THRESHOLD = -np.log(1e-4)  # over the mean power of exponential noise


def standard_scene(
    targets: int = 10,
    *,
    seed: int = 0,
    scans: int = 30,
    snr: bool = False,
    sigma: float = 10.0,
    process_noise: float = 1.0,
    speed: float = 10.0,
    pd: float = 0.9,
    false_alarms: float | None = None,
    turnover: float = 0.02,
) -> tuple[DataFrame, DataFrame]:
    """Targets of nearly constant velocity, born ten to a square kilometre and seen once a second.

    Args:
        targets: How many there are at each scan. They are born in a square around the origin, 1 km wide at least.
        seed: The same seed gives the same scene, with or without `snr`.
        scans: How many scans there are, from time 0.
        snr: Add `snr_db`, for Swerling 1 echoes over a threshold set for a pfa of 1e-4.
        sigma: The standard deviation of a detection on each axis (m).
        process_noise: The spectral density of the acceleration on each axis (m²/s³).
        speed: The standard deviation of a new target's velocity on each axis (m/s).
        pd: The probability of detection.
        false_alarms: Their mean number in a scan, uniform over the square. As many as targets, if left out.
        turnover: The probability that a target is replaced by a new one at a scan.

    Returns:
        Detections (`time, x, y`) in random order within a scan, and truth (`time, target, x, y, vx, vy`).
    """
    false_alarms = targets if false_alarms is None else false_alarms
    if min(targets, scans - 1, sigma, process_noise, speed, false_alarms) < 0 or not 0 < pd <= 1:
        raise InputError("the scene needs one scan or more, a pd in (0, 1], and no negative setting")
    rng = np.random.default_rng(seed)
    half_width = np.sqrt(max(targets, 10) / _DENSITY) / 2
    noise_root = np.sqrt(process_noise) * np.linalg.cholesky([[1 / 3, 1 / 2], [1 / 2, 1]])
    echo_power = _THRESHOLD / -np.log(min(pd, 0.999))  # the mean at which a share pd passes the threshold

    position, velocity = np.zeros((2, targets, 2))
    names, born = np.zeros(targets, int), np.ones(targets, bool)
    detections, truth = [], []
    for time in range(scans):
        names[born] = names.max(initial=0) + 1 + np.arange(born.sum())
        position[born] = rng.uniform(-half_width, half_width, (born.sum(), 2))
        velocity[born] = rng.normal(0, speed, (born.sum(), 2))
        truth.append(np.column_stack([np.full(targets, time), names, position, velocity]))

        echoes = rng.normal(position[rng.random(targets) < pd], sigma)
        clutter = rng.uniform(-half_width, half_width, (rng.poisson(false_alarms), 2))
        power = _THRESHOLD + rng.exponential(np.repeat([echo_power, 1], [len(echoes), len(clutter)]))
        rows = np.column_stack([np.full(len(power), time), np.vstack([echoes, clutter]), 10 * np.log10(power)])
        detections.append(rng.permutation(rows) if len(rows) else np.array([[time, np.nan, np.nan, np.nan]]))

        jolt = rng.standard_normal((targets, 2, 2)) @ noise_root.T
        position, velocity = position + velocity + jolt[..., 0], velocity + jolt[..., 1]
        born = rng.random(targets) < turnover

    return (
        DataFrame(np.vstack(detections), columns=[TIME, X, Y, SNR]).drop(columns=[] if snr else SNR),
        DataFrame(np.vstack(truth), columns=[TIME, TARGET, X, Y, VX, VY]).astype({TARGET: int}),
    )
