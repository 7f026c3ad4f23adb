"""The stages of a scan that change the tracks: predict, update and give birth."""

import math

from echotrack.aliases import Floats, Integers
from echotrack.compiled import arithmetic, inlined
from echotrack.estimation import steps
from echotrack.estimation.memory import scratch
from echotrack.tracking.gating import detectability, next_in_view
from echotrack.tracking.measurement import absorb, absorb_extra, copy_state, rate_density
from echotrack.tracking.state import (
    KINDS,
    MODES,
    NONE,
    STEADY,
    Axes,
    Context,
    Model,
    Pairs,
    Scans,
    Sensor,
    Tracks,
    Verdicts,
)

BRIEF_SURVIVAL = 0.75  # in a period, on top of that of the other kinds
RELAXATION = 0.97  # the power that draws a track's inflation back to 1 at each detection
LOUDNESS_GAIN = 0.3  # the weight of the latest detection in a track's loudness
# A part of a mixture with a smaller share than this is left out of its moments.
SLIGHT = 2e-3
# A new track's position has this many times the spread of its detection, before that is used.
VAGUE = 100.0


@inlined
def survival(model: Model, dt: float) -> tuple[float, float, float]:
    """The probability that each kind lasts `dt` longer."""
    lasting = (1 - model.death) ** (dt / model.period)
    return lasting, lasting * BRIEF_SURVIVAL ** (dt / model.period), lasting


@inlined
def _crowding(scans: Scans, context: Context, j: int, model: Model) -> float:
    """As it would be if the detection had a height."""
    return float(context.crowding[j] / (model.height if math.isnan(scans.position[j, -1]) else 1.0))


@inlined
def _newcomers(sensor: Sensor, unseen: float, crowding: float) -> float:
    """The density of first detections, over the crowding. The objects there at the start do not gather in clutter."""
    return sensor.birth_density + unseen * sensor.population_density / max(crowding, 1.0)


@arithmetic
def predict(axes: Axes, tracks: Tracks, count: int, dt: float, model: Model) -> None:
    """Mix each track's modes and move them on by `dt`, and let it die."""
    states, n = axes + axes, 2 * len(axes)
    F, noise = scratch((n, n)), scratch((MODES, n, n))
    calm_mean, calm_factor = scratch((n,)), scratch((n, n))
    for mode in range(model.modes):
        steps.constant_velocity_step(states, dt, model.process_noise[mode], F, noise[mode])
    surviving = survival(model, dt)
    switch = 1 - (1 - model.mode_switching) ** (dt / model.period)
    for i in range(count):
        for kind in range(KINDS):
            tracks.existence[i, kind] *= surviving[kind]
        if model.modes > 1:
            to_calm = tracks.mode[i, 1] * switch * model.mode_share[0]
            to_agile = tracks.mode[i, 0] * switch * model.mode_share[1]
            tracks.mode[i, 0] += to_calm - to_agile
            tracks.mode[i, 1] += to_agile - to_calm
            copy_state(axes, calm_mean, calm_factor, tracks.mean[i, 0], tracks.factor[i, 0])
            if to_calm > SLIGHT * tracks.mode[i, 0]:
                share = to_calm / tracks.mode[i, 0]
                steps.merge(
                    states, tracks.mean[i, 0], tracks.factor[i, 0], tracks.mean[i, 1], tracks.factor[i, 1], share
                )
            if to_agile > SLIGHT * tracks.mode[i, 1]:
                share = to_agile / tracks.mode[i, 1]
                steps.merge(states, tracks.mean[i, 1], tracks.factor[i, 1], calm_mean, calm_factor, share)
        for mode in range(model.modes):
            steps.predict(states, tracks.mean[i, mode], tracks.factor[i, mode], F, noise[mode])


@arithmetic
def expect_newcomers(
    scans: Scans, context: Context, scan: int, sensor: Sensor, model: Model, unseen: float, verdicts: Verdicts
) -> float:
    """Weigh each detection as clutter and as a new object. Returns how many of both the scan is expected to hold."""
    for j in range(scans.first[scan], scans.first[scan + 1]):
        by_rate = 1.0
        if not math.isnan(scans.range_rate[j]):
            by_rate = 0.0
            for mode in range(model.modes):
                variance = model.birth_speed[mode] ** 2 + sensor.sigma_range_rate**2
                by_rate += model.mode_share[mode] * rate_density(scans.range_rate[j], variance, model)
            # No range rate is impossible for a new object, however it was expected to move.
            by_rate = max(by_rate / context.rate_density[j], SLIGHT)
        births = _newcomers(sensor, unseen, _crowding(scans, context, j, model))
        verdicts.newborn[j] = births * context.crowding[j] * context.evidence[j] * by_rate
        verdicts.clutter[j] = sensor.clutter_density * context.crowding[j]
        verdicts.unclaimed[j] = verdicts.total[j] = verdicts.clutter[j] + verdicts.newborn[j]
        verdicts.owner[j] = NONE
    return (sensor.clutter_density + _newcomers(sensor, unseen, 1.0)) * sensor.volume


@arithmetic
def update(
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
    undetected: Floats,
) -> None:
    """Replace each track by the moments of its mixture: missed, or detected as any of its pairs."""
    states, n, s = axes + axes, 2 * len(axes), scans.sensor[scan]
    mean, factor, weight = scratch((MODES, n)), scratch((MODES, n, n)), scratch((MODES,))
    inflations = scratch((MODES,))
    prior_mean, prior_factor, prior_mode = scratch((MODES, n)), scratch((MODES, n, n)), scratch((MODES,))
    for i in range(count):
        detected, existence, detectable, missed = 0.0, 0.0, 0.0, 0.0
        for p in range(first[i], first[i + 1]):
            detected += pairs.main[p]
        for kind in range(KINDS):
            existence += tracks.existence[i, kind]
            detectable += tracks.existence[i, kind] * detectability(sensor, kind)
        in_view = next_in_view(sensor, tracks.in_view[i, s])
        for kind in range(KINDS):
            pd = detectability(sensor, kind)
            as_missed = tracks.existence[i, kind] * (1 - in_view * pd) * undetected[i]
            as_detected = tracks.existence[i, kind] * pd * detected / detectable if detected > 0 else 0.0
            tracks.existence[i, kind] = min(as_missed + as_detected, 1.0)
            missed += as_missed
        posterior = missed + detected
        if posterior < model.negligible:
            continue
        tracks.in_view[i, s] = (detected + in_view * (existence - detectable) * undetected[i]) / posterior
        if detected < SLIGHT * posterior:
            continue

        for mode in range(model.modes):
            for p in range(first[i], first[i + 1]):
                share, j = (pairs.owned[p] - pairs.main[p]) / posterior, pairs.detection[p]
                if share > 0.25:
                    absorb_extra(
                        axes, tracks.mean[i, mode], tracks.factor[i, mode], share, scans, j, sensor, model, mode
                    )
            copy_state(axes, prior_mean[mode], prior_factor[mode], tracks.mean[i, mode], tracks.factor[i, mode])
            prior_mode[mode] = tracks.mode[i, mode]
            tracks.mode[i, mode] *= missed
        prior_inflation, inflation = tracks.inflation[i], missed * tracks.inflation[i]
        for p in range(first[i], first[i + 1]):
            if pairs.main[p] < SLIGHT * posterior:
                continue
            j, total = pairs.detection[p], 0.0
            if pairs.main[p] > posterior / 2:
                tracks.identity[i] = tracks.identity[i] if scans.identity[j] == NONE else scans.identity[j]
                tracks.crowding[i] = _crowding(scans, context, j, model)
            if not math.isnan(context.loudness[j]):
                loudness = context.loudness[j] if math.isnan(tracks.loudness[i]) else tracks.loudness[i]
                tracks.loudness[i] = loudness + LOUDNESS_GAIN * pairs.main[p] / posterior * (
                    context.loudness[j] - loudness
                )
            for mode in range(model.modes):
                copy_state(axes, mean[mode], factor[mode], prior_mean[mode], prior_factor[mode])
                by_position, by_rate, inflations[mode] = absorb(
                    axes, mean[mode], factor[mode], prior_inflation, scans, j, sensor, model, mode
                )
                weight[mode] = prior_mode[mode] * by_position * (1.0 if math.isnan(by_rate) else by_rate)
                total += weight[mode]
            for mode in range(model.modes):
                part = pairs.main[p] * weight[mode] / total
                if part > 0:
                    tracks.mode[i, mode] += part
                    inflation += part * inflations[mode]
                    share = part / tracks.mode[i, mode]
                    share = 1.0 if share > 1 - SLIGHT else share
                    steps.merge(states, tracks.mean[i, mode], tracks.factor[i, mode], mean[mode], factor[mode], share)
        total = 0.0
        for mode in range(model.modes):
            total += tracks.mode[i, mode]
        for mode in range(model.modes):
            tracks.mode[i, mode] = tracks.mode[i, mode] / total if total > 0 else prior_mode[mode]
        tracks.inflation[i] = max(inflation / total, 1.0) ** RELAXATION if total > 0 else prior_inflation


@arithmetic
def give_birth(
    axes: Axes,
    tracks: Tracks,
    count: int,
    scans: Scans,
    context: Context,
    scan: int,
    sensor: Sensor,
    model: Model,
    unseen: float,
    verdicts: Verdicts,
) -> int:
    """Add a track for each detection that may be a new object, with its index as the serial. Returns the count."""
    d = len(axes)
    for j in range(scans.first[scan], scans.first[scan + 1]):
        verdicts.clutter[j] /= verdicts.total[j]
        # Each of a new object's echoes starts a track, and only one of those is real.
        existence = verdicts.newborn[j] / verdicts.total[j] / (1 + sensor.extra_echoes)
        if existence < model.negligible:
            continue
        i, count = count, count + 1
        tracks.serial[i], tracks.identity[i], tracks.row[i], tracks.travelled[i] = j, scans.identity[j], NONE, 0.0
        tracks.inflation[i], tracks.loudness[i] = 1.0, context.loudness[j]
        tracks.crowding[i] = _crowding(scans, context, j, model)
        # What was there from the start has lasted, so it is taken to be steady.
        fresh = sensor.birth_density / _newcomers(sensor, unseen, tracks.crowding[i])
        for kind in range(KINDS):
            tracks.existence[i, kind] = existence * (fresh * model.kind_share[kind] + (1 - fresh) * (kind == STEADY))
        for s in range(tracks.in_view.shape[1]):
            tracks.in_view[i, s] = 1.0 if s == scans.sensor[scan] else 0.5
        total, distance = 0.0, 0.0
        for a in range(d):
            tracks.origin[i, a] = 0.0 if math.isnan(scans.position[j, a]) else scans.position[j, a]
            distance += scans.offset[j, a] ** 2
        for mode in range(model.modes):
            mean, factor, speed = tracks.mean[i, mode], tracks.factor[i, mode], model.birth_speed[mode]
            spread = (model.sigma_ratio[mode] * max(sensor.sigma, sensor.sigma_z)) ** 2 + (speed * scans.lag[j]) ** 2
            spread += max(sensor.sigma_azimuth, sensor.sigma_elevation) ** 2 * distance
            for a in range(2 * d):
                for b in range(2 * d):
                    factor[a, b] = 0.0
            for a in range(d):
                mean[a], mean[d + a] = tracks.origin[i, a], 0.0
                factor[a, a] = model.height**2 if math.isnan(scans.position[j, a]) else VAGUE**2 * spread
                factor[d + a, d + a] = speed**2
            by_rate = absorb(axes, mean, factor, 1.0, scans, j, sensor, model, mode)[1]
            tracks.mode[i, mode] = model.mode_share[mode] * (1.0 if math.isnan(by_rate) else max(by_rate, 1e-100))
            total += tracks.mode[i, mode]
        for mode in range(model.modes):
            tracks.mode[i, mode] /= total
    return count
