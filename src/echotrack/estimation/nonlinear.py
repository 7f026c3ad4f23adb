"""The compiled loop of the extended and unscented filters.

Both replace a function by a line about the present state, and then take a linear step. They differ in the line: the
tangent, or the regression through sigma points with its scatter added to the noise. A tangent that has no formula is
the same regression through points that lie very close.
"""

import math
from collections.abc import Iterator

import numpy as np

from echotrack.compiled import kernel
from echotrack.estimation.factors import ROUNDING, arithmetic, expand, factorize, inlined, log_peak, unit
from echotrack.estimation.formulas import DIFFERENTIATED, LINEAR, SAMPLED, evaluate, wrapped
from echotrack.estimation.linear import (
    Arrays,
    Flags,
    Record,
    apply,
    at,
    copy_matrix,
    copy_vector,
    innovate,
    wrap_angles,
)
from echotrack.estimation.sizes import Size, borrowed, scratch
from echotrack.estimation.steps import condition, correct, propagate, transform
from echotrack.geometry import Floats

# A value, a Jacobian and noise: the line that stands in for a function.
Line = tuple[Floats, Floats, Floats]
# The unscented transform's α, β and κ. An α of 0 asks for the tangent.
Rule = tuple[float, float, float]
TANGENT = (0.0, 0.0, 0.0)
# A tangent's points lie this many standard deviations out, and this much closer again while the function bends.
CLOSE = 1e-3
ATTEMPTS = 3


@arithmetic
def _place(
    states: Size, rule: Rule, angles: Flags, mean: Floats, factor: Floats, closer: float, points: Floats
) -> float:
    """Write the mean and the 2n points around it, and return how many standard deviations out they lie."""
    n, (alpha, _, kappa) = len(states), rule
    radius = alpha * math.sqrt(n + kappa) if alpha else CLOSE * closer
    for j in range(n):
        if not alpha and factor[j, j] > 0:  # Far from the origin, small steps drown in rounding.
            radius = min(max(radius, 1e-9 * abs(mean[j]) / math.sqrt(factor[j, j])), 1.0)
    for i in range(n):
        if angles[i]:  # A point that went far round the circle would seem to be near.
            for j in range(i, n):
                radius = min(radius, 2 / (abs(unit(factor, i, j)) * math.sqrt(factor[j, j])))
    for j in range(n):
        points[0, j], step = mean[j], radius * math.sqrt(factor[j, j])
        for i in range(n):
            points[1 + j, i] = mean[i] + step * unit(factor, i, j)
            points[1 + n + j, i] = mean[i] - step * unit(factor, i, j)
    return radius


@inlined
def _differences(values: Floats, n: int, j: int, i: int, is_angle: bool) -> tuple[float, float]:
    """Half the first and second central differences of output i along direction j."""
    ahead, behind = values[1 + j, i] - values[0, i], values[1 + n + j, i] - values[0, i]
    if is_angle:
        ahead, behind = wrapped(ahead), wrapped(behind)
    return (ahead - behind) / 2, (ahead + behind) / 2


@inlined
def _is_straight(n: int, values: Floats, angles: Flags) -> bool:
    """Whether the points were close enough for a tangent."""
    straight = True
    for i in range(len(angles)):
        rises, bends = 0.0, 0.0
        for j in range(n):
            rise, bend = _differences(values, n, j, i, angles[i])
            rises, bends = rises + abs(rise), bends + abs(bend)
        straight &= bends <= CLOSE * rises + n * ROUNDING * abs(values[0, i])
    return straight


@arithmetic
def _regress(
    states: Size, outputs: Size, rule: Rule, angles: Flags, factor: Floats, radius: float, values: Floats, line: Line
) -> None:
    """Write the line through the values at the points, and add their scatter about it to the noise's covariance."""
    n, m, (alpha, beta, kappa), (value, slope, noise) = len(states), len(outputs), rule, line
    bends, shift, inverse = scratch((m, n)), scratch((m,)), scratch((n,))
    for j in range(n):
        inverse[j] = 1 / (radius * math.sqrt(factor[j, j])) if factor[j, j] > 0 else 0.0
    for i in range(m):
        shift[i] = 0.0
        for j in range(n):
            rise, bends[i, j] = _differences(values, n, j, i, angles[i])
            slope[i, j] = rise * inverse[j]
            for k in range(j):
                slope[i, j] -= slope[i, k] * factor[k, j]
            shift[i] += bends[i, j] / radius**2 if alpha else 0.0
        value[i] = values[0, i] + shift[i]
    for i in range(m if alpha else 0):
        for j in range(m):
            scatter = (beta - radius**2 / (n + kappa)) * shift[i] * shift[j]
            for k in range(n):
                scatter += bends[i, k] * bends[j, k] / radius**2
            noise[i, j] += scatter


@inlined
def _linearize(
    states: Size,
    outputs: Size,
    rule: Rule,
    kind: int,
    equation: Arrays,
    s: int,
    k: int,
    mean: Floats,
    factor: Floats,
    samples: tuple[Floats, float, Floats],
    line: Line,
) -> None:
    """Write the line for series `s` at step `k`. A formula's parameters are in the place of the offsets."""
    (points, radius, values), (value, slope, _) = samples, line
    if kind == LINEAR:
        apply(states, outputs, equation, s, k, mean, value)
        copy_matrix(outputs, states, at(equation[0], s, k), slope)
    elif kind == DIFFERENTIATED:
        for i in range(len(outputs)):
            value[i] = values[0, i]
            for j in range(len(states)):
                slope[i, j] = values[1 + j, i]
    elif kind != SAMPLED and not rule[0]:
        evaluate(states, outputs, kind, at(equation[1], s, k), mean, value, slope)
    else:
        if kind != SAMPLED:
            for point in range(2 * len(states) + 1):
                evaluate(states, outputs, kind, at(equation[1], s, k), points[point], values[point], slope)
        _regress(states, outputs, rule, equation[3], factor, radius, values, line)


@kernel
def run_series(
    states: Size,
    measured: Size,
    rule: Rule,
    kinds: tuple[int, int],
    sensor: Arrays,
    motion: Arrays,
    z: Floats,
    state: tuple[Floats, Floats],
    exchange: tuple[Floats, Floats, Floats],
    record: Record,
    lines: Arrays,
    turns: tuple[int, int],
) -> Iterator[int]:
    """Take the means and factors in `state` through a range of turns: 2k is the update at step k, 2k + 1 the prediction.

    The loop yields the turn whenever it needs a user's function. The caller evaluates that at the points (series,
    2n + 1, n) in `exchange`, and writes the values beside them, h's and then f's; or else the value at the mean and
    the Jacobian's columns. `lines` keeps the motion's lines for the smoother.
    """
    n, m, series = len(states), len(measured), len(z)
    radii, closer = np.empty(series), np.empty(series)
    for turn in range(turns[0], turns[1]):
        k, moving = turn // 2, turn % 2
        kind = SAMPLED if kinds[moving] == DIFFERENTIATED and rule[0] else kinds[moving]
        if kind == DIFFERENTIATED:
            yield turn
        elif kind == SAMPLED or (kind != LINEAR and rule[0]):
            for s in range(series):
                closer[s] = 1.0
            for _ in range(ATTEMPTS):
                for s in range(series):
                    mean, factor, points = borrowed(state[0])[s], borrowed(state[1])[s], borrowed(exchange[0])[s]
                    radii[s] = _place(states, rule, motion[3], mean, factor, closer[s], points)
                if kind == SAMPLED:
                    yield turn
                done = True
                for s in range(0 if rule[0] else series):
                    if not _is_straight(n, borrowed(exchange[1 + moving])[s], motion[3] if moving else sensor[3]):
                        closer[s], done = closer[s] * CLOSE, False
                if done:
                    break
        for s in range(series):
            mean, factor = borrowed(state[0])[s], borrowed(state[1])[s]
            samples = borrowed(exchange[0])[s], borrowed(radii)[s], borrowed(exchange[1 + moving])[s]
            if moving:
                _, slope, noise = line = scratch((n,)), at(lines[0], s, k), at(lines[2], s, k)
                scattered = kind != LINEAR and rule[0] > 0
                copy_matrix(states, states, at(motion[2], s, k), noise)
                if scattered:
                    expand(states, noise, noise)
                _linearize(states, states, rule, kind, motion, s, k, mean, factor, samples, line)
                if scattered:
                    factorize(states, noise, noise)
                offset = at(lines[1], s, k)
                transform(states, states, slope, mean, offset)
                for i in range(n):
                    mean[i], offset[i] = line[0][i], line[0][i] - offset[i]
                propagate(states, factor, slope, noise)
            else:
                expected, H, R, gain = scratch((m,)), scratch((m, n)), scratch((m, m)), scratch((m, n))
                innovation, spread = at(record[2], s, k), at(record[3], s, k)
                copy_matrix(measured, measured, at(sensor[2], s, k), R)
                _linearize(states, measured, rule, kind, sensor, s, k, mean, factor, samples, (expected, H, R))
                condition(states, measured, factor, H, R, at(z, s, k), gain, spread)
                anything = innovate(measured, at(z, s, k), sensor[3], expected, innovation)
                distance = correct(states, measured, mean, gain, spread, innovation)
                record[4][s, k] = distance if anything else math.nan
                record[5][s] += log_peak(measured, spread) - distance / 2
            wrap_angles(states, motion[3], mean)
            if not moving:
                copy_vector(states, mean, at(record[0], s, k))
                copy_matrix(states, states, factor, at(record[1], s, k))
