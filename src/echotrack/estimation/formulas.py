"""The functions of the ready nonlinear models, with their Jacobians.

No formula branches on the state. So the same lines serve compiled, for one state, and in NumPy, for many along a last
axis. Each writes its `value`, and the elements of `slope` that are not zero, unless that is empty.
"""

import numpy as np

from echotrack.aliases import Floats
from echotrack.compiled import arithmetic, inlined
from echotrack.estimation.memory import borrowed
from echotrack.geometry import wrap

# What an equation is: a matrix, one of the formulas here, or a user's function with or without its Jacobian.
LINEAR, TURN, POLAR, DIFFERENTIATED, SAMPLED = range(5)
RANGE, AZIMUTH, ELEVATION, RANGE_RATE = range(4)
# Where the polar formula finds its parameters. The quantities measured come last.
AXES, HEADING, PLACE, VELOCITY, QUANTITIES = 0, 1, 2, 5, 8


wrapped = inlined(wrap)


def turn(parameters: Floats, x: Floats, value: Floats, slope: Floats) -> None:
    """A level turn over the time `parameters[0]`."""
    axes, dt = len(x) // 2, parameters[0]
    vx, vy, half = x[axes], x[axes + 1], x[2 * axes] * dt / 2
    half_sine, half_cosine, straight = np.sin(half), np.cos(half), half == 0
    sine, cosine, chord = 2 * half_sine * half_cosine, 1 - 2 * half_sine**2, (half_sine + straight) / (half + straight)
    # How far unit speed leads along and across the first heading.
    along, across = dt * chord * half_cosine, dt * chord * half_sine
    for i in range(len(x)):
        value[i] = x[i] + dt * x[axes + i] if i < axes else x[i]
    value[0], value[1] = x[0] + along * vx - across * vy, x[1] + across * vx + along * vy
    value[axes], value[axes + 1] = cosine * vx - sine * vy, sine * vx + cosine * vy
    if len(slope):
        for i in range(len(x)):
            slope[i, i] = 1.0
        for i in range(axes):
            slope[i, axes + i] = dt
        for row, same, other in ((0, along, across), (axes, cosine, sine)):
            slope[row, axes], slope[row, axes + 1] = same, -other
            slope[row + 1, axes], slope[row + 1, axes + 1] = other, same
        along_slope, across_slope = dt * (dt * cosine - along) / (2 * half + straight), dt * (along - dt * chord**2 / 2)
        slope[0, -1], slope[1, -1] = along_slope * vx - across_slope * vy, across_slope * vx + along_slope * vy
        slope[axes, -1], slope[axes + 1, -1] = -dt * value[axes + 1], dt * value[axes]


def polar(layout: Floats, parameters: Floats, x: Floats, value: Floats, slope: Floats) -> None:
    """What a radar measures. `layout` is the parameters of any one state, for those that all share."""
    axes = int(layout[AXES])
    east = x[0] - parameters[PLACE]
    north = (x[1] if axes > 1 else 0.0) - parameters[PLACE + 1]
    up = (x[2] if axes > 2 else 0.0) - parameters[PLACE + 2]
    offset, ground_squared = (east, north, up), east * east + north * north
    distance, sloped = np.sqrt(ground_squared + up * up), axes if len(slope) else 0
    for i in range(len(value)):
        quantity = layout[QUANTITIES + i]
        if quantity == RANGE:
            value[i] = distance
            for j in range(sloped):
                slope[i, j] = offset[j] / distance
        elif quantity == AZIMUTH:
            value[i] = np.arctan2(east, north) - parameters[HEADING]
            if sloped:
                slope[i, 0], slope[i, 1] = north / ground_squared, -east / ground_squared
        elif quantity == ELEVATION:
            ground = np.sqrt(ground_squared)
            value[i] = np.arctan2(up, ground)
            for j in range(sloped):
                slope[i, j] = (ground if j == 2 else -offset[j] * up / ground) / distance**2
        else:
            value[i] = 0.0
            for j in range(3):
                value[i] += offset[j] * ((x[axes + j] if j < axes else 0.0) - parameters[VELOCITY + j]) / distance
            for j in range(sloped):
                slope[i, axes + j] = offset[j] / distance
                slope[i, j] = (x[axes + j] - parameters[VELOCITY + j] - value[i] * offset[j] / distance) / distance


_turn, _polar = inlined(turn), inlined(polar)


@arithmetic
def evaluate(kind: int, parameters: Floats, x: Floats, value: Floats, slope: Floats) -> None:
    """A formula at one state."""
    parameters, x, value, slope = borrowed((parameters, x, value, slope))
    for i in range(len(slope)):
        for j in range(len(x)):
            slope[i, j] = 0.0
    if kind == TURN:
        _turn(parameters, x, value, slope)
    else:
        _polar(parameters, parameters, x, value, slope)


@np.errstate(divide="ignore", invalid="ignore")  # As when compiled: filters report what is not finite.
def evaluate_all(kind: int, parameters: Floats, x: Floats, values: Floats, slopes: Floats | None) -> None:
    """A formula at each row of `x`. `parameters` has one row, or as many."""
    slope = np.empty(0) if slopes is None else np.moveaxis(slopes, 0, -1)
    slope.fill(0)
    if kind == TURN:
        turn(parameters.T, x.T, values.T, slope)
    else:
        polar(parameters[0], parameters.T, x.T, values.T, slope)
