"""Ready motions. The state is all the positions (m), then all the velocities (m/s), then anything else.

Each takes the keyword `dt` (s), or `time` (s) for a whole series.
"""

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Floats
from echotrack.errors import InputError, whole_number
from echotrack.estimation import checks
from echotrack.estimation.calls import Batched, Keywords
from echotrack.estimation.equations import UNUSED, Motion
from echotrack.estimation.formulas import TURN

FACTORIALS = np.array([1, 1, 2])


class Powers:
    """A matrix whose elements are each a coefficient times a power of dt."""

    def __init__(self, coefficients: Floats, exponents: Floats) -> None:
        self.coefficients, self.exponents = coefficients, exponents

    def __call__(self, dt: ArrayLike) -> Floats:
        step = checks.floats("dt", dt, copy=False)
        if step.ndim != 2 or np.count_nonzero((step >= 0) & (step < np.inf)) < step.size:
            raise InputError("dt must be one number of seconds for each step, finite and not negative")
        return np.asarray(self.coefficients * step[..., None, None] ** self.exponents)

    def padded(self, size: int, coefficient: float, exponent: int) -> "Powers":
        """With more rows and columns, which have one term on the diagonal."""
        coefficients, exponents = np.diag(np.full(size, coefficient)), np.diag(np.full(size, float(exponent)))
        corner = np.s_[: len(self.exponents), : len(self.exponents)]
        coefficients[corner], exponents[corner] = self.coefficients, self.exponents
        return Powers(coefficients, exponents)


def _kinematics(
    order: int, q: ArrayLike | None, sigma: ArrayLike | None, axes: int, states: int | None
) -> tuple[Powers, Powers]:
    """F and Γ Q Γᵀ where each axis has `order` states, each the derivative of the one before."""
    if axes not in (1, 2, 3):
        raise InputError(f"axes must be 1, 2 or 3, not {axes!r}")
    if (q is None) == (sigma is None):
        raise InputError("give the process noise as either q (continuous) or sigma (direct discrete)")
    row, column = np.indices((order, order))
    ahead, every = np.maximum(column - row, 0), np.ones((axes, axes))
    F = Powers(np.kron((column >= row) / FACTORIALS[ahead], np.eye(axes)), np.kron(ahead, every))
    # How many integrations lie between the noise and each state.
    top = 2 if q is None else order - 1
    left, right = top - row, top - column
    shape, exponents = 1 / (FACTORIALS[left] * FACTORIALS[right]), left + right
    if q is None:
        strength = checks.positive("sigma", sigma, axes) ** 2
    else:
        strength, shape, exponents = checks.positive("q", q, axes), shape / (exponents + 1), exponents + 1
    Q = Powers(np.kron(shape, np.diag(strength)), np.kron(exponents, every))
    size = whole_number("states", order * axes if states is None else states, order * axes)
    return F.padded(size, 1.0, 0), Q.padded(size, 0.0, 0)


def _sized(motion: Motion, Q: Powers, axes: int) -> Motion:
    motion.size, motion.axes = len(Q.exponents), axes
    return motion


def constant_velocity(
    q: ArrayLike | None = None, *, sigma: ArrayLike | None = None, axes: int = 2, states: int | None = None
) -> Motion:
    """Straight motion under white acceleration. The state is (x, y, vx, vy) for two axes.

    Give `q` (m²/s³) for continuous noise, or `sigma` (m/s²) for the direct discrete form, Γ = (dt²/2, dt). Either is
    one value or one for each axis. `states` pads the state with constants, to match the other modes of an IMM.
    """
    F, Q = _kinematics(2, q, sigma, axes, states)
    return _sized(Motion(F=Batched("F", F), Q=Batched("Q", Q)), Q, axes)


def constant_acceleration(q: ArrayLike | None = None, *, sigma: ArrayLike | None = None, axes: int = 2) -> Motion:
    """Motion under white jerk. The state is (x, y, vx, vy, ax, ay) for two axes.

    Give `q` (m²/s⁵) for continuous noise, or `sigma` (m/s²), the change of acceleration in a step, for the direct
    discrete form, Γ = (dt²/2, dt, 1).
    """
    F, Q = _kinematics(3, q, sigma, axes, None)
    return _sized(Motion(F=Batched("F", F), Q=Batched("Q", Q)), Q, axes)


class _Turn(Motion):
    def _terms(self, n: int, outputs: int, keywords: Keywords) -> tuple[Floats, Floats]:
        return UNUSED, checks.floats("dt", keywords["dt"])[..., None]


def coordinated_turn(
    q: ArrayLike | None = None, *, sigma: ArrayLike | None = None, turn_q: float, axes: int = 2
) -> Motion:
    """A level turn at constant speed. The state is (x, y, vx, vy, ω), or (x, y, z, vx, vy, vz, ω) for three axes.

    The turn rate ω (rad/s) is anticlockwise seen from above, and wanders under white noise of density `turn_q`
    (rad²/s³). `q` and `sigma` are as for `constant_velocity`.
    """
    if axes not in (2, 3):
        raise InputError(f"a turn needs 2 or 3 axes, not {axes!r}")
    Q = _kinematics(2, q, sigma, axes, None)[1].padded(2 * axes + 1, checks.positive("turn_q", turn_q, 1)[0], 1)
    motion = _Turn(Q=Batched("Q", Q))
    motion.kind = TURN
    return _sized(motion, Q, axes)
