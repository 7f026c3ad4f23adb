"""How a detection depends on a track's state, as compiled functions over the estimation steps."""

import math

from echotrack.estimation import steps
from echotrack.estimation.factors import arithmetic, inlined
from echotrack.estimation.sizes import scratch
from echotrack.geometry import Floats
from echotrack.tracking.state import Axes, Model, Scans, Sensor

ONE = (0,)
# A range rate is not used while its prediction's standard deviation is over this share of the unambiguous limit.
AMBIGUOUS = 0.6


@inlined
def copy_state(axes: Axes, mean: Floats, factor: Floats, other_mean: Floats, other_factor: Floats) -> None:
    for a in range(2 * len(axes)):
        mean[a] = other_mean[a]
        for b in range(2 * len(axes)):
            factor[a, b] = other_factor[a, b]


@inlined
def absorb(
    axes: Axes, mean: Floats, factor: Floats, scans: Scans, j: int, sensor: Sensor, model: Model, mode: int
) -> tuple[float, float]:
    """Update a state with detection `j`. Returns the likelihoods of its position and its range rate (NaN if none)."""
    rate, offset = scans.range_rate[j], scans.offset[j]
    ratio, noise = model.sigma_ratio[mode], model.process_noise[mode]
    by_position = math.exp(
        _absorb_position(axes, mean, factor, scans.position[j], offset, scans.lag[j], sensor, ratio, noise)
    )
    if math.isnan(rate):
        return by_position, math.nan
    return by_position, _absorb_rate(axes, mean, factor, rate, offset, sensor.sigma_range_rate**2, model.max_range_rate)


@arithmetic
def _absorb_position(
    axes: Axes,
    mean: Floats,
    factor: Floats,
    position: Floats,
    offset: Floats,
    lag: float,
    sensor: Sensor,
    sigma_ratio: float,
    process_noise: float,
) -> float:
    """Update a state with a position measured `lag` later, and return the log-likelihood."""
    d = len(axes)
    H, R, innovation = scratch((d, 2 * d)), scratch((d, d)), scratch((d,))
    across, up = scratch((3,)), scratch((3,))
    x, y, z = offset[0], offset[1] if d > 1 else 0.0, offset[2] if d > 2 else 0.0
    ground = math.sqrt(x * x + y * y) if d > 2 else 0.0
    slope = z / ground if ground > 0 else 0.0
    across[0], across[1], across[2] = y, -x, 0.0
    up[0], up[1], up[2] = -x * slope, -y * slope, ground
    drift = process_noise * abs(lag) ** 3 / 3
    for i in range(d):
        for j in range(d):
            H[i, j], H[i, d + j] = 0.0, 0.0
            R[i, j] = sensor.sigma_azimuth**2 * across[i] * across[j] + sensor.sigma_elevation**2 * up[i] * up[j]
        H[i, i], H[i, d + i] = 1.0, lag
        R[i, i] += (sigma_ratio * (sensor.sigma if i < 2 else sensor.sigma_z)) ** 2 + drift
        innovation[i] = position[i] - mean[i] - lag * mean[d + i]
    return steps.update(axes + axes, axes, mean, factor, H, R, innovation)


@inlined
def rate_density(innovation: float, variance: float, limit: float) -> float:
    """The density of a range rate that is only known within ±`limit`, given its prediction's error."""
    if variance > (AMBIGUOUS * limit) ** 2:
        return 0.5 / limit
    return math.exp(-0.5 * nearest_alias(innovation, limit) ** 2 / variance) / math.sqrt(2 * math.pi * variance)


@inlined
def nearest_alias(rate: float, limit: float) -> float:
    return rate if abs(rate) <= limit else rate - 2 * limit * math.floor(rate / (2 * limit) + 0.5)


@arithmetic
def _absorb_rate(
    axes: Axes, mean: Floats, factor: Floats, rate: float, offset: Floats, variance: float, limit: float
) -> float:
    """Update a state with a range rate, unless it is ambiguous, and return the likelihood."""
    d = len(axes)
    H, R, innovation, predicted = scratch((1, 2 * d)), scratch((1, 1)), scratch((1,)), scratch((1, 1))
    distance = 0.0
    for i in range(d):
        distance += offset[i] ** 2
    for i in range(d):
        H[0, i], H[0, d + i] = 0.0, 1.0 if d == 1 else offset[i] / math.sqrt(distance) if distance > 0 else 0.0
        rate -= H[0, d + i] * mean[d + i]
    steps.project(axes + axes, ONE, factor, H, predicted)
    if predicted[0, 0] + variance <= (AMBIGUOUS * limit) ** 2:
        R[0, 0], innovation[0] = variance, nearest_alias(rate, limit)
        steps.update(axes + axes, ONE, mean, factor, H, R, innovation)
    return rate_density(rate, predicted[0, 0] + variance, limit)
