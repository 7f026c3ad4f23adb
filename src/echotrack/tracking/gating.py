"""Find the pairs of track and detection that are near enough to matter, and weigh them."""

import math

from echotrack.aliases import Floats, Integers
from echotrack.compiled import arithmetic, inlined
from echotrack.estimation.memory import scratch
from echotrack.tracking.measurement import absorb, copy_state
from echotrack.tracking.state import (
    CONFIRMED,
    FLICKERING,
    KINDS,
    MODES,
    NONE,
    Axes,
    Context,
    Model,
    Pairs,
    Scans,
    Sensor,
    Tracks,
    Verdicts,
)

# A gate ends where the track's expected density of detections falls to the largest of these: a share of its peak,
# a share of the clutter's density and, until it is confirmed, a share of the density of new objects.
GATE_LEVEL, GATE_CLUTTER, GATE_BIRTHS = 3e-6, 3e-3, 0.1
SURE = 0.997  # Only a detection brings a probability this high.
GLINT = 0.15  # Strong objects stay strong, but this share of their echoes have any strength.
FLICKERING_PD = 0.3  # as a share of pd
# The likelihood ratios of an identity that is, and is not, the track's. Identities can be garbled.
SAME_IDENTITY, OTHER_IDENTITY = 1e2, 1e-8


@inlined
def total_existence(existence: Floats, row: int) -> float:
    return float(existence[row, 0] + existence[row, 1] + existence[row, 2])


@inlined
def detectability(sensor: Sensor, kind: int) -> float:
    """The probability that an object in view is detected."""
    return sensor.pd * FLICKERING_PD if kind == FLICKERING else sensor.pd


@inlined
def next_in_view(sensor: Sensor, in_view: float) -> float:
    return in_view * (1 - sensor.hiding) + (1 - in_view) * sensor.reappearing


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
    d, y = len(axes), min(len(axes), 2) - 1
    start, stop, strip = scans.first[scan], scans.first[scan + 1], scans.strip[scan]
    place, spread, reach = scratch((d,)), scratch((MODES,)), scratch((MODES,))
    lag, size, one_echo = 0.0, 0, math.exp(-sensor.extra_echoes)
    for j in range(start, stop):
        lag = max(lag, abs(scans.lag[j]))
    for a in range(d):
        place[a] = scans.position[start, a] - scans.offset[start, a] if start < stop else 0.0

    for i in range(count):
        detectable = 0.0
        for kind in range(KINDS):
            detectable += tracks.existence[i, kind] * detectability(sensor, kind)
        detectable *= next_in_view(sensor, tracks.in_view[i, scans.sensor[scan]])
        first[i], miss[i] = size, 1 - detectable
        confirmed = total_existence(tracks.existence, i) > CONFIRMED
        births = 0.0 if confirmed else model.haste * sensor.birth_density * tracks.crowding[i] * model.height
        edge = max(
            GATE_BIRTHS * births,
            model.haste * GATE_CLUTTER * sensor.clutter_density * tracks.crowding[i] * model.height,
        )

        # Each mode's gate is a circle in the plane, and one box holds them all.
        low_x, high_x, low_y, high_y = math.inf, -math.inf, math.inf, -math.inf
        for mode in range(model.modes):
            mean, share = tracks.mean[i, mode], detectable * tracks.mode[i, mode]
            spread[mode] = tracks.inflation[i] * _spread(
                axes, mean, tracks.factor[i, mode], place, lag, sensor, model, mode
            )
            area = 2 * math.pi * spread[mode] if d > 1 else math.sqrt(2 * math.pi * spread[mode])
            level = max(GATE_LEVEL, edge * area)
            reach[mode] = spread[mode] * _width(level / share, model.tail) if share > max(level, births * area) else 0.0
            reach[mode] = max(reach[mode], sensor.exclusion**2 if confirmed else 0.0)
            if reach[mode] > 0:
                half = math.sqrt(reach[mode]) + lag * max(abs(mean[d]), abs(mean[d + y]))
                low_x, high_x = min(low_x, mean[0] - half), max(high_x, mean[0] + half)
                low_y, high_y = min(low_y, mean[y] - half), max(high_y, mean[y] + half)

        strips = (stop - start + strip - 1) // strip
        bottom = start + strip * max(_count_below(scans.left, start, strip, strips, low_x) - 1, 0)
        while bottom < stop and scans.left[bottom] <= high_x:
            top = min(bottom + strip, stop)
            for j in range(bottom + _count_below(scans.along, bottom, 1, top - bottom, low_y), top):
                if scans.along[j] > high_y:
                    break
                if low_x <= scans.position[j, 0] <= high_x:
                    weight, extra, near = _weigh(axes, tracks, i, scans, context, j, sensor, model, spread, reach)
                    if weight + extra > 0 or near:
                        if size == len(pairs.weight):
                            return False
                        pairs.detection[size], pairs.message[size], pairs.extra[size] = j, 0.0, extra
                        pairs.weight[size], pairs.near[size] = detectable * one_echo * weight, confirmed and near
                        size += 1
            bottom = top
    first[count] = size
    return True


@arithmetic
def exclude(tracks: Tracks, count: int, sensor: int, pairs: Pairs, first: Integers, verdicts: Verdicts) -> None:
    """Keep the detections near a confirmed track from starting or feeding any that is less established.

    A fine sensor sees the parts of what a coarse one sees whole, and each part would make a good track. The track
    that another sensor has most surely in view comes first, and those that it has just detected are equals.
    """
    for enforce in (False, True):
        for i in range(count):
            standing = min(total_existence(tracks.existence, i), SURE)
            for s in range(tracks.in_view.shape[1]):
                standing += min(tracks.in_view[i, s], SURE) if s != sensor and standing > CONFIRMED else 0.0
            for p in range(first[i], first[i + 1]):
                j = pairs.detection[p]
                if pairs.near[p] and standing > verdicts.standing[j]:
                    verdicts.standing[j], verdicts.newborn[j] = standing, 0.0
                elif enforce and standing < verdicts.standing[j]:
                    pairs.weight[p], pairs.extra[p] = 0.0, 0.0


@inlined
def _spread(
    axes: Axes, mean: Floats, factor: Floats, place: Floats, lag: float, sensor: Sensor, model: Model, mode: int
) -> float:
    """About the largest variance, on an axis of the plane, of a detection made within `lag` of a state."""
    d, distance, position, velocity = len(axes), 0.0, 0.0, 0.0
    for a in range(min(d, 2)):
        distance += (mean[a] - place[a]) ** 2
        position, velocity = max(position, _variance(axes, factor, a)), max(velocity, _variance(axes, factor, d + a))
    spread = (math.sqrt(position) + lag * math.sqrt(velocity)) ** 2 if lag > 0 else position
    spread += (model.sigma_ratio[mode] * sensor.sigma) ** 2 + model.process_noise[mode] * lag**3 / 3
    spread += max(sensor.sigma_azimuth, sensor.sigma_elevation) ** 2 * distance
    return spread + (model.extent**2 if sensor.extra_echoes > 0 else 0.0)


@inlined
def _width(level: float, tail: float) -> float:
    """The squared Mahalanobis distance at which a density in the plane falls to this share of its peak."""
    return (math.exp(-2 * math.log(level) / (1 / tail + 2)) - 1) / tail if tail > 0 else -2 * math.log(level)


@inlined
def _variance(axes: Axes, factor: Floats, state: int) -> float:
    total: float = factor[state, state]
    for k in range(state + 1, 2 * len(axes)):
        total += factor[state, k] ** 2 * factor[k, k]
    return total


@inlined
def _count_below(values: Floats, start: int, stride: int, count: int, limit: float) -> int:
    """How many of `count` rising values, `stride` apart from `start` on, are below the limit."""
    low = 0
    while count > 0:
        half = count // 2
        below = values[start + (low + half) * stride] < limit
        low, count = low + (half + 1) * below, half - (below and count % 2 == 0)
    return low


@inlined
def _weigh(
    axes: Axes,
    tracks: Tracks,
    i: int,
    scans: Scans,
    context: Context,
    j: int,
    sensor: Sensor,
    model: Model,
    spread: Floats,
    reach: Floats,
) -> tuple[float, float, bool]:
    """The density of a detection as a track's main echo and as an extra one, and whether it is within the exclusion."""
    d = len(axes)
    mean, factor = scratch((2 * d,)), scratch((2 * d, 2 * d))
    weight, extra, near = 0.0, 0.0, 0.0
    for mode in range(model.modes):
        distance = 0.0
        for a in range(min(d, 2)):
            distance += (
                scans.position[j, a] - tracks.mean[i, mode, a] - scans.lag[j] * tracks.mean[i, mode, d + a]
            ) ** 2
        if distance >= reach[mode]:
            continue
        copy_state(axes, mean, factor, tracks.mean[i, mode], tracks.factor[i, mode])
        by_position, by_rate, _ = absorb(axes, mean, factor, tracks.inflation[i], scans, j, sensor, model, mode)
        by_rate = 1.0 if math.isnan(by_rate) else by_rate / context.rate_density[j]
        weight += tracks.mode[i, mode] * by_position * by_rate
        near += tracks.mode[i, mode] if distance < sensor.exclusion**2 else 0.0
        if sensor.extra_echoes > 0:
            rise = scans.position[j, 2] - tracks.mean[i, mode, 2] if d > 2 else math.nan
            distance, seen = (distance, min(d, 2)) if math.isnan(rise) else (distance + rise**2, 3)
            density = math.exp(-distance / (2 * spread[mode])) / math.sqrt(2 * math.pi * spread[mode]) ** seen
            # Limbs and wheels: an extra echo is as likely to have another range rate as the same.
            extra += tracks.mode[i, mode] * density * (1 + by_rate) / 2
    memory, loudness = model.strength_memory, context.loudness[j]
    surprise = loudness - memory * tracks.loudness[i]
    if weight > 0 and not math.isnan(surprise):
        as_before = math.exp((loudness**2 - surprise**2 / (1 - memory**2)) / 2) / math.sqrt(1 - memory**2)
        weight *= (1 - GLINT) * as_before + GLINT
    by_identity = 1.0
    if tracks.identity[i] != NONE and scans.identity[j] != NONE:
        by_identity = SAME_IDENTITY if tracks.identity[i] == scans.identity[j] else OTHER_IDENTITY
    extra *= sensor.extra_echoes * min(by_identity, 1.0)
    return weight * context.evidence[j] * by_identity, extra, near > 0.5 and by_identity >= 1
