"""Find the pairs of track and detection that are near enough to matter, and weigh them."""

import math

from echotrack.estimation import steps
from echotrack.estimation.factors import arithmetic, inlined
from echotrack.estimation.sizes import scratch
from echotrack.geometry import Floats
from echotrack.tracking.measurement import absorb_position, absorb_rate
from echotrack.tracking.state import (
    FLICKERING,
    KINDS,
    MODES,
    NONE,
    Axes,
    Context,
    Integers,
    Model,
    Pairs,
    Scans,
    Sensor,
    Tracks,
)

# A gate reaches to where the existence times the density, relative to its peak, falls to this.
GATE_LEVEL = 3e-6
FLICKERING_PD = 0.3  # as a share of pd
# The likelihood ratios of an identity that is, and is not, the track's. Identities can be garbled.
SAME_IDENTITY, OTHER_IDENTITY = 1e2, 1e-8


@inlined
def detectability(sensor: Sensor, kind: int) -> float:
    """The probability that an object in view is detected."""
    return sensor.pd * FLICKERING_PD if kind == FLICKERING else sensor.pd


@inlined
def next_in_view(sensor: Sensor, in_view: float) -> float:
    return in_view * (1 - sensor.hiding) + (1 - in_view) * sensor.reappearing


@inlined
def _variance(states: Axes, factor: Floats, axis: int) -> float:
    total = factor[axis, axis]
    for k in range(axis + 1, len(states)):
        total += factor[axis, k] ** 2 * factor[k, k]
    return total


@arithmetic
def gate(
    axes: Axes,
    tracks: Tracks,
    count: int,
    scans: Scans,
    context: Context,
    scan: int,
    sensor: Sensor,
    model: Model,
    pairs: Pairs,
    first: Integers,
    miss: Floats,
) -> bool:
    """Write the pairs, each track's `first` pair and the weight of its `miss`. False if the pairs do not fit."""
    d, states = len(axes), axes + axes
    plane, y = min(d, 2), min(d, 2) - 1
    start, stop, strip = scans.first[scan], scans.first[scan + 1], scans.strip[scan]
    mean, factor, reach = scratch((2 * d,)), scratch((2 * d, 2 * d)), scratch((MODES,))
    longest_lag = 0.0
    for j in range(start, stop):
        longest_lag = max(longest_lag, abs(scans.lag[j]))
    one_echo = math.exp(-sensor.extra_echoes)
    size = 0
    for i in range(count):
        existence, detectable = 0.0, 0.0
        for kind in range(KINDS):
            existence += tracks.existence[i, kind]
            detectable += tracks.existence[i, kind] * detectability(sensor, kind)
        detectable *= next_in_view(sensor, tracks.in_view[i, scans.sensor[scan]])
        first[i], miss[i] = size, 1 - detectable
        if start == stop:
            continue

        # Each mode's gate is a circle in the plane, and one box holds them all.
        low_x, high_x, low_y, high_y, echo_variance = math.inf, -math.inf, math.inf, -math.inf, 0.0
        for mode in range(model.modes):
            distance, speed, spread = 0.0, 0.0, 0.0
            for a in range(plane):
                distance += (tracks.mean[i, mode, a] - scans.position[start, a] + scans.offset[start, a]) ** 2
                speed += tracks.mean[i, mode, d + a] ** 2
                deviation = math.sqrt(_variance(states, tracks.factor[i, mode], a))
                deviation += longest_lag * math.sqrt(_variance(states, tracks.factor[i, mode], d + a))
                spread = max(spread, deviation**2)
            spread += (model.sigma_ratio[mode] * sensor.sigma) ** 2 + model.process_noise[mode] * longest_lag**3 / 3
            spread += max(sensor.sigma_azimuth, sensor.sigma_elevation) ** 2 * distance
            spread += model.extent**2 if sensor.extra_echoes > 0 else 0.0
            echo_variance += tracks.mode[i, mode] * spread
            reach[mode] = 2 * spread * math.log(max(detectable * tracks.mode[i, mode] / GATE_LEVEL, 1.0))
            half = math.sqrt(reach[mode]) + longest_lag * math.sqrt(speed)
            low_x, high_x = min(low_x, tracks.mean[i, mode, 0] - half), max(high_x, tracks.mean[i, mode, 0] + half)
            low_y, high_y = min(low_y, tracks.mean[i, mode, y] - half), max(high_y, tracks.mean[i, mode, y] + half)

        below, above = 0, (stop - start + strip - 1) // strip
        while above - below > 1:
            middle = (below + above) // 2
            below, above = (middle, above) if scans.left[start + middle * strip] < low_x else (below, middle)
        for bottom in range(start + below * strip, stop, strip):
            if scans.left[bottom] > high_x:
                break
            top = min(bottom + strip, stop)
            below, above = bottom, top
            while below < above:
                middle = (below + above) // 2
                below, above = (middle + 1, above) if scans.position[middle, y] < low_y else (below, middle)
            for j in range(below, top):
                if scans.position[j, y] > high_y:
                    break
                if not low_x <= scans.position[j, 0] <= high_x:
                    continue
                weight, extra = 0.0, 0.0
                for mode in range(model.modes):
                    distance, axes_seen = 0.0, 0
                    for a in range(d):
                        gap = (
                            scans.position[j, a] - tracks.mean[i, mode, a] - scans.lag[j] * tracks.mean[i, mode, d + a]
                        )
                        if a == plane and distance >= reach[mode]:
                            break
                        if not math.isnan(gap):
                            distance, axes_seen = distance + gap * gap, axes_seen + 1
                    if axes_seen <= plane and distance >= reach[mode]:
                        continue
                    steps.merge(states, mean, factor, tracks.mean[i, mode], tracks.factor[i, mode], 1.0)
                    density = math.exp(
                        absorb_position(
                            axes, mean, factor, scans.position[j], scans.offset[j], scans.lag[j], sensor, model, mode
                        )
                    )
                    by_rate = 1.0
                    if not math.isnan(scans.range_rate[j]):
                        variance, limit = sensor.sigma_range_rate**2, model.max_range_rate
                        by_rate = absorb_rate(axes, mean, factor, scans.range_rate[j], scans.offset[j], variance, limit)
                        by_rate /= context.rate_density[j]
                    weight += tracks.mode[i, mode] * density * by_rate
                    if sensor.extra_echoes > 0:
                        density = math.exp(-distance / (2 * echo_variance)) / (2 * math.pi * echo_variance) ** (
                            axes_seen / 2
                        )
                        # Limbs and wheels: an extra echo is as likely to have another range rate as the same.
                        extra += tracks.mode[i, mode] * density * (1 + by_rate) / 2
                if weight + extra > 0:
                    if size == len(pairs.weight):
                        return False
                    named = tracks.identity[i] != NONE and scans.identity[j] != NONE
                    by_identity = SAME_IDENTITY if tracks.identity[i] == scans.identity[j] else OTHER_IDENTITY
                    by_identity = by_identity if named else 1.0
                    pairs.detection[size], pairs.message[size] = j, 0.0
                    pairs.weight[size] = detectable * one_echo * weight * context.evidence[j] * by_identity
                    pairs.extra[size] = sensor.extra_echoes * extra * min(by_identity, 1.0)
                    size += 1
    first[count] = size
    return True
