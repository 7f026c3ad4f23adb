"""Revise every row of the history with what came later: the state, and whether the object existed."""

from echotrack.aliases import Floats
from echotrack.compiled import arithmetic
from echotrack.estimation import steps
from echotrack.estimation.memory import scratch
from echotrack.tracking.stages import survival
from echotrack.tracking.state import KINDS, NONE, STEADY, Axes, History, Model


@arithmetic
def smooth(axes: Axes, history: History, time: Floats, model: Model, least: float) -> None:
    """Smooth in place, given each scan's time. States are left alone where the existence is under `least`."""
    states, n = axes + axes, 2 * len(axes)
    F, noise, filtered = scratch((n, n)), scratch((n, n)), scratch((KINDS,))
    for later in range(len(history.scan) - 1, -1, -1):
        row = history.previous[later]
        if row == NONE:
            continue
        dt = time[history.scan[later]] - time[history.scan[row]]
        surviving = survival(model, dt)
        gone, expected_gone = 1.0, 1.0
        for kind in range(KINDS):
            filtered[kind] = history.existence[row, kind]
            gone -= history.existence[later, kind]
            expected_gone -= filtered[kind] * surviving[kind]
        for kind in range(KINDS):
            # If it is gone by the later scan, it either never was or has just died.
            died = filtered[kind] * (1 - surviving[kind])
            died = max(gone, 0.0) * died / max(expected_gone, died) if died > 0 else 0.0
            history.existence[row, kind] = min(history.existence[later, kind] + died, 1.0)
        history.travelled[row] = history.travelled[later]
        if history.existence[later, STEADY] >= least:
            steps.constant_velocity_step(states, dt, history.process_noise[later], F, noise)
            steps.smooth(
                states, history.mean[row], history.factor[row], F, noise, history.mean[later], history.factor[later]
            )


@arithmetic
def advance(axes: Axes, history: History, dt: Floats) -> None:
    """Predict each row's state by its own `dt`, in place."""
    states, n = axes + axes, 2 * len(axes)
    F, noise = scratch((n, n)), scratch((n, n))
    for row in range(len(history.scan)):
        steps.constant_velocity_step(states, dt[row], history.process_noise[row], F, noise)
        steps.predict(states, history.mean[row], history.factor[row], F, noise)
