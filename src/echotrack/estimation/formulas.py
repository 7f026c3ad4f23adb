"""The compiled functions of the ready nonlinear models, with their Jacobians."""

import math

from echotrack.compiled import kernel
from echotrack.estimation.factors import inlined
from echotrack.estimation.sizes import Size, borrowed, scratch
from echotrack.geometry import Floats

# What an equation is: a matrix, one of the formulas here, or a user's function with or without its Jacobian.
LINEAR, TURN, POLAR, DIFFERENTIATED, SAMPLED = range(5)
RANGE, AZIMUTH, ELEVATION, RANGE_RATE = range(4)
# Where the polar formula finds its parameters. The quantities measured come last.
AXES, HEADING, PLACE, VELOCITY, QUANTITIES = 0, 1, 2, 5, 8


@inlined
def wrapped(angle: float) -> float:
    """The same angle within ±π."""
    return angle if abs(angle) <= math.pi else angle - 2 * math.pi * math.floor(angle / (2 * math.pi) + 0.5)


@inlined
def _turn(n: int, dt: float, x: Floats, value: Floats, slope: Floats) -> None:
    axes = n // 2
    vx, vy, angle = x[axes], x[axes + 1], x[n - 1] * dt
    sine, cosine = math.sin(angle), math.cos(angle)
    # The distances run along and across the first heading at unit speed, and their derivatives by the turn rate.
    if abs(angle) < 1e-3:
        along, across = dt * (1 - angle**2 / 6), dt * angle * (1 / 2 - angle**2 / 24)
        along_slope, across_slope = -(dt**2) * angle / 3, dt**2 * (1 / 2 - angle**2 / 8)
    else:
        along, across = dt * sine / angle, dt * 2 * math.sin(angle / 2) ** 2 / angle
        along_slope, across_slope = dt * (dt * cosine - along) / angle, dt * (dt * sine - across) / angle
    for i in range(n):
        slope[i, i] = 1.0
    for i in range(axes):
        slope[i, axes + i] = dt
    for row, same, other in ((0, along, across), (axes, cosine, sine)):
        slope[row, axes], slope[row, axes + 1] = same, -other
        slope[row + 1, axes], slope[row + 1, axes + 1] = other, same
    for i in range(n):
        value[i] = 0.0
        for j in range(n):
            value[i] += slope[i, j] * x[j]
    slope[0, n - 1], slope[1, n - 1] = along_slope * vx - across_slope * vy, across_slope * vx + along_slope * vy
    slope[axes, n - 1], slope[axes + 1, n - 1] = -dt * value[axes + 1], dt * value[axes]


@inlined
def _polar(m: int, parameters: Floats, x: Floats, value: Floats, slope: Floats) -> None:
    axes = int(parameters[AXES])
    east = x[0] - parameters[PLACE]
    north = (x[1] if axes > 1 else 0.0) - parameters[PLACE + 1]
    up = (x[2] if axes > 2 else 0.0) - parameters[PLACE + 2]
    offset, ground_squared = (east, north, up), east * east + north * north
    distance = math.sqrt(ground_squared + up * up)
    for i in range(m):
        quantity = parameters[QUANTITIES + i]
        if quantity == RANGE:
            value[i] = distance
            for j in range(axes):
                slope[i, j] = offset[j] / distance
        elif quantity == AZIMUTH:
            value[i] = wrapped(math.atan2(east, north) - parameters[HEADING])
            slope[i, 0], slope[i, 1] = north / ground_squared, -east / ground_squared
        elif quantity == ELEVATION:
            ground = math.sqrt(ground_squared)
            value[i] = math.atan2(up, ground)
            for j in range(axes):
                slope[i, j] = (ground if j == 2 else -offset[j] * up / ground) / distance**2
        else:
            value[i] = 0.0
            for j in range(3):
                value[i] += offset[j] * ((x[axes + j] if j < axes else 0.0) - parameters[VELOCITY + j]) / distance
            for j in range(axes):
                slope[i, axes + j] = offset[j] / distance
                slope[i, j] = (x[axes + j] - parameters[VELOCITY + j] - value[i] * offset[j] / distance) / distance


@kernel(no_cpython_wrapper=True, no_cfunc_wrapper=True)
def evaluate(
    states: Size, outputs: Size, kind: int, parameters: Floats, x: Floats, value: Floats, slope: Floats
) -> None:
    """Write a formula's value and Jacobian at `x`."""
    for i in range(len(outputs)):
        for j in range(len(states)):
            slope[i, j] = 0.0
    if kind == TURN:
        _turn(len(states), parameters[0], borrowed(x), borrowed(value), borrowed(slope))
    else:
        _polar(len(outputs), borrowed(parameters), borrowed(x), borrowed(value), borrowed(slope))


@kernel
def evaluate_all(
    states: Size, outputs: Size, kind: int, parameters: Floats, x: Floats, values: Floats, slopes: Floats
) -> None:
    """`evaluate` for each row of `x`. `parameters` has one row or as many; `slopes` may have none."""
    parameters, x, values, slopes = borrowed(parameters), borrowed(x), borrowed(values), borrowed(slopes)
    unwanted = scratch((len(outputs), len(states)))
    for i in range(len(x)):
        slope = slopes[i] if len(slopes) else unwanted
        evaluate(states, outputs, kind, parameters[min(i, len(parameters) - 1)], x[i], values[i], slope)
