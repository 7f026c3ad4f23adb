"""A start from the first measurements, for when nothing is known of the state."""

import numpy as np

from echotrack.aliases import Flags, Floats
from echotrack.errors import InputError
from echotrack.estimation.arrays import NOISE
from echotrack.estimation.calls import across
from echotrack.estimation.covariances import expanded
from echotrack.estimation.equations import Sensor
from echotrack.estimation.formulas import LINEAR
from echotrack.estimation.stages import Stage
from echotrack.geometry import wrap

# A state that so many measurements leave open is taken to be unobservable.
PATIENCE = 200
ITERATIONS = 20
# The least eigenvalue of an information matrix, scaled to a unit diagonal, that counts as knowledge.
KNOWN = 1e-12


def first_state(equation: Sensor, motion: Stage, sensor: Stage, z: Floats) -> tuple[Floats, Floats, Flags]:
    """The weighted least-squares state at step 0 from the fewest first steps that fix it (Gauss–Newton).

    Returns means (series, n), covariances (series, n, n), and which steps (series, steps) were used.
    """
    if motion.function or sensor.function:
        raise InputError("give x0 and P0: only linear and ready models can start from their first measurements")
    mean, linear = equation.guess(sensor, z, motion.outputs), motion.kind == sensor.kind == LINEAR
    for _ in range(ITERATIONS):
        information, pull, used = _normal_equations(motion, sensor, z, mean)
        scales = _scales(information)
        cov = np.linalg.pinv(information * scales, KNOWN, hermitian=True) * scales
        shift = (cov @ pull)[..., 0]
        mean += shift
        if linear or np.abs(shift * pull[..., 0]).max() < 1e-6:
            break
    if not _is_fixed(information).all():
        raise InputError("the first measurements do not fix the whole state: give x0 and P0")
    return mean, cov, used


def _scales(information: Floats) -> Floats:
    """What to multiply by for a unit diagonal, so that units do not matter."""
    diagonal = np.diagonal(information, axis1=1, axis2=2)
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    return np.asarray(scale[:, :, None] * scale[:, None, :])


def _is_fixed(information: Floats) -> Flags:
    return np.asarray(np.linalg.eigvalsh(information * _scales(information))[:, 0] > KNOWN)


def _normal_equations(motion: Stage, sensor: Stage, z: Floats, x: Floats) -> tuple[Floats, Floats, Flags]:
    (series, steps, m), n = z.shape, motion.outputs
    information, pull, used = np.zeros((series, n, n)), np.zeros((series, n, 1)), np.zeros((series, steps), np.bool_)
    sensitivity, drift = np.eye(n), np.zeros((n, n))
    F, H, unfixed = np.empty((series, n, n)), np.empty((series, m, n)), np.ones(series, np.bool_)
    counts = np.zeros(series)
    for k in range(steps):
        seen = ~np.isnan(z[:, k]) & unfixed[:, None]
        if seen.any():
            residual = z[:, k] - sensor.values(x, k, H)
            residual = np.where(seen, np.where(sensor.angles, wrap(residual), residual), 0)
            rows, R = np.where(seen[..., None], H, 0), across(sensor.source, k)
            noise = np.where(seen[:, :, None] & seen[:, None, :], R + rows @ drift @ rows.mT, np.eye(m))
            try:
                weighted = np.linalg.solve(noise, rows @ sensitivity).mT
            except np.linalg.LinAlgError:
                raise InputError("measurements with no noise cannot start a filter: give x0 and P0") from None
            information += weighted @ rows @ sensitivity
            pull += weighted @ residual[..., None]
            used[:, k] = seen.any(axis=1)
            counts += used[:, k]
            unfixed &= ~_is_fixed(information) & (counts < PATIENCE)
            if not unfixed.any():
                break
        x, noise = motion.values(x, k, F), across(motion.arrays[NOISE], k)
        sensitivity, drift = F @ sensitivity, F @ drift @ F.mT + expanded(noise.copy())
    return information, pull, used
