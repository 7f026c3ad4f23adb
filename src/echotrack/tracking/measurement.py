"""How a detection depends on a track's state, as compiled functions over the estimation steps.

Each track has its own `inflation` of all its covariances, which is known only roughly. That leaves the Kalman gain as
it is and makes the predictions Student's t, so a track outlives a wild detection and adapts to a noisy object.
"""

import math

from echotrack.aliases import Floats
from echotrack.compiled import arithmetic, inlined
from echotrack.estimation import steps
from echotrack.estimation.arrays import copy_matrix, copy_vector
from echotrack.estimation.formulas import wrapped
from echotrack.estimation.memory import scratch
from echotrack.tracking.state import Axes, Model, Scans, Sensor

ONE = (0,)
# A range rate is not used while its prediction's standard deviation is over this share of the unambiguous limit.
AMBIGUOUS = 0.6


@inlined
def copy_state(axes: Axes, mean: Floats, factor: Floats, other_mean: Floats, other_factor: Floats) -> None:
    copy_vector(axes + axes, other_mean, mean)
    copy_matrix(axes + axes, axes + axes, other_factor, factor)


@inlined
def absorb(
    axes: Axes,
    mean: Floats,
    factor: Floats,
    inflation: float,
    scans: Scans,
    j: int,
    sensor: Sensor,
    model: Model,
    mode: int,
) -> tuple[float, float, float]:
    """Update a state with detection `j`.

    Returns the likelihood of its position, that of its range rate (NaN if it has none), and the new inflation.
    """
    rate, offset, ratio = scans.range_rate[j], scans.offset[j], model.sigma_ratio[mode]
    distance, determinant, count = _absorb_position(
        axes, mean, factor, scans.position[j], offset, scans.lag[j], sensor, ratio, model.process_noise[mode]
    )
    by_position, by_rate = _student(distance, determinant, count, inflation, model.tail), math.nan
    if not math.isnan(rate):
        error, variance = _absorb_rate(axes, mean, factor, rate, offset, sensor.sigma_range_rate, model.max_range_rate)
        by_rate = rate_density(error, inflation * variance, model)
    return by_position, by_rate, (inflation + model.tail * distance) / (1 + model.tail * count)


@inlined
def absorb_extra(
    axes: Axes,
    mean: Floats,
    factor: Floats,
    share: float,
    scans: Scans,
    j: int,
    sensor: Sensor,
    model: Model,
    mode: int,
) -> None:
    """Update a state with the position of detection `j`, which is an extra echo of it with probability `share`."""
    ratio = math.sqrt((model.sigma_ratio[mode] ** 2 + (model.extent / sensor.sigma) ** 2) / share)
    _absorb_position(
        axes, mean, factor, scans.position[j], scans.offset[j], scans.lag[j], sensor, ratio, model.process_noise[mode]
    )


@inlined
def rate_density(error: float, variance: float, model: Model) -> float:
    """The density of a range rate that is only known within its limits, given the error of its prediction."""
    if variance > (AMBIGUOUS * model.max_range_rate) ** 2:
        return 0.5 / model.max_range_rate
    return _student(_nearest_alias(error, model.max_range_rate) ** 2 / variance, variance, 1, 1.0, model.tail)


@inlined
def _student(distance: float, determinant: float, count: int, inflation: float, tail: float) -> float:
    """Student's density in `count` dimensions with 1/`tail` degrees of freedom, at a squared Mahalanobis distance."""
    for _ in range(count):
        determinant *= 2 * math.pi * inflation
    distance /= inflation
    exponent = (1 / tail + count) * math.log(1 + tail * distance) if tail > 0 else distance
    # The ratio of gamma functions is 1 in two dimensions, and this to first order in the others.
    return (1 + tail * count * (count - 2) / 4) * math.exp(-exponent / 2) / math.sqrt(determinant)


@inlined
def _nearest_alias(rate: float, limit: float) -> float:
    return rate if abs(rate) <= limit else wrapped(rate, limit)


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
) -> tuple[float, float, int]:
    """Use a position measured `lag` later. Returns the innovation's squared distance, determinant and length."""
    d = len(axes)
    H, R, innovation = scratch((d, 2 * d)), scratch((d, d)), scratch((d,))
    gain, spread, across, up = scratch((d, 2 * d)), scratch((d, d)), scratch((3,)), scratch((3,))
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
    steps.condition(axes + axes, axes, factor, H, R, innovation, gain, spread)
    determinant, count = 1.0, 0
    for i in range(d):
        if not math.isnan(innovation[i]):
            determinant, count = determinant * spread[i, i], count + 1
    return steps.correct(axes + axes, axes, mean, gain, spread, innovation), determinant, count


@arithmetic
def _absorb_rate(
    axes: Axes, mean: Floats, factor: Floats, rate: float, offset: Floats, sigma: float, limit: float
) -> tuple[float, float]:
    """Use a range rate, unless it is ambiguous. Returns the error of its prediction, and that error's variance."""
    d = len(axes)
    H, R, innovation, predicted = scratch((1, 2 * d)), scratch((1, 1)), scratch((1,)), scratch((1, 1))
    distance = 0.0
    for i in range(d):
        distance += offset[i] ** 2
    for i in range(d):
        H[0, i], H[0, d + i] = 0.0, 1.0 if d == 1 else offset[i] / math.sqrt(distance) if distance > 0 else 0.0
        rate -= H[0, d + i] * mean[d + i]
    steps.project(axes + axes, ONE, factor, H, predicted)
    if predicted[0, 0] + sigma**2 <= (AMBIGUOUS * limit) ** 2:
        R[0, 0], innovation[0] = sigma**2, _nearest_alias(rate, limit)
        steps.update(axes + axes, ONE, mean, factor, H, R, innovation)
    return rate, predicted[0, 0] + sigma**2
