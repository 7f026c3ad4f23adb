"""The compiled loop of the extended and unscented filters.

Both replace a function by a line about the present state, and then take a linear step. They differ in the line: the
tangent, or the regression through sigma points with its scatter added to the noise. A tangent that has no formula is
the same regression through points that lie very close.
"""

import math
from collections.abc import Iterator

import numpy as np

from echotrack.aliases import Flags, Floats
from echotrack.compiled import arithmetic, inlined
from echotrack.estimation.arrays import (
    ANGLES,
    MATRIX,
    NOISE,
    OFFSET,
    Arrays,
    Record,
    apply,
    at,
    copy_matrix,
    copy_vector,
    innovate,
    wrap_angles,
)
from echotrack.estimation.factors import ROUNDING, expand, factorize, log_peak, unit
from echotrack.estimation.formulas import DIFFERENTIATED, LINEAR, SAMPLED, evaluate, wrapped
from echotrack.estimation.memory import borrowed, scratch
from echotrack.estimation.sizes import Size
from echotrack.estimation.steps import condition, correct, propagate, transform

# A value, a Jacobian and noise: the line that stands in for a function.
Line = tuple[Floats, Floats, Floats]
# Points around a mean, how many standard deviations out they lie, and a function's values at them.
Samples = tuple[Floats, float, Floats]
# The sensor, the motion, z, the state's means and factors, each series' points (2n + 1, n) with their radius and the
# values of h and f there, the record, and the motion's lines for the smoother.
Work = tuple[Arrays, Arrays, Floats, tuple[Floats, Floats], tuple[Floats, Floats, Floats, Floats], Record, Arrays]
# The unscented transform's α, β and κ. An α of 0 asks for the tangent.
Rule = tuple[float, float, float]
TANGENT, ALPHA = (0.0, 0.0, 0.0), 0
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
def _place_all(states: Size, rule: Rule, work: Work, closer: Floats, afresh: bool) -> None:
    _, motion, _, (means, factors), (points, radii, _, _), _, _ = borrowed(work)
    for s in range(len(means)):
        closer[s] = 1.0 if afresh else closer[s]
        radii[s] = _place(states, rule, motion[ANGLES], means[s], factors[s], closer[s], points[s])


@inlined
def _differences(values: Floats, n: int, j: int, i: int, is_angle: bool) -> tuple[float, float]:
    """Half the first and second central differences of output i along direction j."""
    ahead, behind = values[1 + j, i] - values[0, i], values[1 + n + j, i] - values[0, i]
    if is_angle:
        ahead, behind = wrapped(ahead), wrapped(behind)
    return (ahead - behind) / 2, (ahead + behind) / 2


@arithmetic
def _are_straight(states: Size, values: Floats, angles: Flags, closer: Floats) -> bool:
    """Whether every series' points were close enough for a tangent. If not, `closer` says which to draw in."""
    n, all_straight, values = len(states), True, borrowed(values)
    for s in range(len(values)):
        straight = True
        for i in range(len(angles)):
            rises, bends = 0.0, 0.0
            for j in range(n):
                rise, bend = _differences(values[s], n, j, i, angles[i])
                rises, bends = rises + abs(rise), bends + abs(bend)
            straight &= bends <= CLOSE * rises + n * ROUNDING * abs(values[s, 0, i])
        closer[s] *= 1.0 if straight else CLOSE
        all_straight &= straight
    return all_straight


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
    samples: Samples,
    line: Line,
) -> None:
    """Write the line for series `s` at step `k`. A formula's parameters are in the place of the offsets."""
    (points, radius, values), (value, slope, _) = samples, line
    if kind == DIFFERENTIATED:
        for i in range(len(outputs)):
            value[i] = values[0, i]
            for j in range(len(states)):
                slope[i, j] = values[1 + j, i]
    elif kind != SAMPLED and not rule[ALPHA]:
        evaluate(kind, at(equation[OFFSET], s, k), mean, value, slope)
    else:
        if kind != SAMPLED:
            for point in range(2 * len(states) + 1):
                evaluate(kind, at(equation[OFFSET], s, k), points[point], values[point], slope[:0])
        _regress(states, outputs, rule, equation[ANGLES], factor, radius, values, line)


@inlined
def _predict(
    states: Size,
    rule: Rule,
    kind: int,
    motion: Arrays,
    s: int,
    k: int,
    mean: Floats,
    factor: Floats,
    samples: Samples,
    lines: Arrays,
) -> None:
    F, noise = at(motion[MATRIX], s, k), at(motion[NOISE], s, k)
    if kind == LINEAR:
        apply(states, states, motion, s, k, mean, mean)
    else:
        F, offset, noise = at(lines[MATRIX], s, k), at(lines[OFFSET], s, k), at(lines[NOISE], s, k)
        value = scratch((len(states),))
        copy_matrix(states, states, at(motion[NOISE], s, k), noise)
        if rule[ALPHA]:
            expand(states, noise, noise)
        _linearize(states, states, rule, kind, motion, s, k, mean, factor, samples, (value, F, noise))
        if rule[ALPHA]:
            factorize(states, noise, noise)
        transform(states, states, F, mean, offset)
        for i in range(len(states)):
            mean[i], offset[i] = value[i], value[i] - offset[i]
    propagate(states, factor, F, noise)


@inlined
def _update(
    states: Size,
    measured: Size,
    rule: Rule,
    kind: int,
    sensor: Arrays,
    s: int,
    k: int,
    mean: Floats,
    factor: Floats,
    samples: Samples,
    z: Floats,
    record: Record,
) -> None:
    n, m, (_, _, innovations, spreads, nis, log_likelihood) = len(states), len(measured), record
    expected, H, R, gain = scratch((m,)), scratch((m, n)), scratch((m, m)), scratch((m, n))
    copy_matrix(measured, measured, at(sensor[NOISE], s, k), R)
    if kind == LINEAR:
        apply(states, measured, sensor, s, k, mean, expected)
        copy_matrix(measured, states, at(sensor[MATRIX], s, k), H)
    else:
        _linearize(states, measured, rule, kind, sensor, s, k, mean, factor, samples, (expected, H, R))
    condition(states, measured, factor, H, R, z, gain, spreads[s, k])
    anything = innovate(measured, z, expected, innovations[s, k])
    wrap_angles(measured, sensor[ANGLES], innovations[s, k])
    for i in range(m):
        if not (math.isfinite(expected[i]) or math.isnan(z[i])):
            mean[0] = math.nan  # Or else a function that failed would pass for a gap.
    distance = correct(states, measured, mean, gain, spreads[s, k], innovations[s, k])
    nis[s, k] = distance if anything else math.nan
    log_likelihood[s] += log_peak(measured, spreads[s, k]) - distance / 2


@arithmetic
def take_turns(
    states: Size, measured: Size, rule: Rule, kinds: tuple[int, int], work: Work, first: int, stop: int
) -> None:
    """Take the state through a range of turns: 2k is the update at step k, and 2k + 1 the prediction after it."""
    sensor, motion, z, (means, factors), (points, radii, h_values, f_values), record, lines = borrowed(work)
    recorded_means, recorded_factors = record[:2]
    for turn in range(first, stop):
        k, moving = turn // 2, turn % 2
        kind = kinds[1] if moving else kinds[0]
        for s in range(len(z)):
            mean, factor = means[s], factors[s]
            if rule[ALPHA] and kind != LINEAR and kind != SAMPLED:
                radii[s] = _place(states, rule, motion[ANGLES], mean, factor, 1.0, points[s])
            if moving:
                _predict(states, rule, kind, motion, s, k, mean, factor, (points[s], radii[s], f_values[s]), lines)
                wrap_angles(states, motion[ANGLES], mean)
            else:
                samples = points[s], radii[s], h_values[s]
                _update(states, measured, rule, kind, sensor, s, k, mean, factor, samples, z[s, k], record)
                wrap_angles(states, motion[ANGLES], mean)
                copy_vector(states, mean, recorded_means[s, k])
                copy_matrix(states, states, factor, recorded_factors[s, k])


@arithmetic
def ask_and_take_turns(
    states: Size, measured: Size, rule: Rule, kinds: tuple[int, int], work: Work, first: int, stop: int
) -> Iterator[int]:
    """`take_turns`, but yield each turn that needs a user's function: resuming costs far less than a call.

    The caller writes the function's values at the points, or else its value at the mean and its Jacobian's columns.
    """
    sensor, motion, z, _, (_, _, h_values, f_values), _, _ = work
    closer = np.empty(len(z))
    for turn in range(first, stop):
        kind = kinds[turn % 2]
        if kind == DIFFERENTIATED:
            yield turn
        for attempt in range(ATTEMPTS if kind == SAMPLED else 0):
            _place_all(states, rule, work, closer, attempt == 0)
            yield turn
            values, angles = (f_values, motion[ANGLES]) if turn % 2 else (h_values, sensor[ANGLES])
            if rule[ALPHA] or _are_straight(states, values, angles, closer):
                break
        take_turns(states, measured, rule, kinds, work, turn, turn + 1)
