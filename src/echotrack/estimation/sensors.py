"""Ready sensors, for a state that begins with its positions and then its velocities."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Floats
from echotrack.errors import InputError, whole_number
from echotrack.estimation import checks, formulas
from echotrack.estimation.arrays import OFFSET
from echotrack.estimation.calls import Keywords
from echotrack.estimation.equations import UNUSED, Sensor
from echotrack.estimation.stages import Stage
from echotrack.geometry import to_xy


class _Position(Sensor):
    def _terms(self, n: int, outputs: int, keywords: Keywords) -> tuple[Floats, Floats]:
        if n < outputs:
            raise InputError(f"a position on {outputs} axes needs as many states, not {n}")
        return np.eye(outputs, n)[None, None], np.zeros((1, 1, outputs))


def position(sigma: ArrayLike, *, axes: int = 2) -> Sensor:
    """Measures the position, with a standard deviation `sigma` (m): one value, or one for each axis."""
    sensor = _Position(R=np.diag(checks.positive("sigma", sigma, whole_number("axes", axes, 1)) ** 2))
    sensor.axes = axes
    return sensor


class _Polar(Sensor):
    # Each keyword's place among the formula's parameters, and its greatest length.
    PLATFORM = (
        ("sensor", formulas.PLACE, 3),
        ("sensor_velocity", formulas.VELOCITY, 3),
        ("heading", formulas.HEADING, 1),
    )

    def __init__(self, sigmas: dict[int, float], axes: int) -> None:
        angles = [i for i, quantity in enumerate(sigmas) if quantity == formulas.AZIMUTH]
        super().__init__(R=np.diag(list(sigmas.values())) ** 2, angles=angles)
        self.kind, self.axes, self.quantities = formulas.POLAR, axes, list(sigmas)
        self.least_states = axes * (2 if formulas.RANGE_RATE in sigmas else 1)
        self.takes |= {name for name, _, _ in self.PLATFORM}

    def _terms(self, n: int, outputs: int, keywords: Keywords) -> tuple[Floats, Floats]:
        if n < self.least_states:
            raise InputError(f"this sensor needs at least {self.least_states} states, not {n}")
        shape = np.broadcast_shapes((1, 1), *(value.shape[:2] for value in keywords.values()))
        parameters = np.zeros((*shape, formulas.QUANTITIES + outputs))
        parameters[..., formulas.AXES], parameters[..., formulas.QUANTITIES :] = self.axes, self.quantities
        for name, first, longest in self.PLATFORM:
            if name in keywords:
                value = np.atleast_3d(checks.floats(name, keywords[name]))
                if value.ndim > 3 or not min(self.axes or 1, longest) <= value.shape[2] <= longest:
                    raise InputError(
                        f"{name} must have {min(self.axes or 1, longest)} to {longest} values a step, not shape "
                        f"{value.shape[2:]}; write {name}=[value] for one that never changes"
                    )
                parameters[..., first : first + value.shape[2]] = value
        return UNUSED, parameters

    def guess(self, stage: Stage, z: Floats, n: int) -> Floats:
        complete: Any = ~np.isnan(z[..., np.not_equal(self.quantities, formulas.RANGE_RATE)]).any(axis=-1)
        first = np.arange(len(z)), complete.argmax(axis=1)
        seen = dict(zip(self.quantities, z[first].T, strict=True))
        if not complete.any(axis=1).all() or not set(range(self.axes or 1)) <= seen.keys():
            raise InputError("no measurement of this sensor fixes a position: give x0 and P0")
        parameters = stage.arrays[OFFSET]
        parameters = np.broadcast_to(parameters, (*z.shape[:2], parameters.shape[-1]))[first]
        distance, elevation = seen[formulas.RANGE], seen.get(formulas.ELEVATION, 0)
        azimuth = seen.get(formulas.AZIMUTH, np.pi / 2) + parameters[:, formulas.HEADING]
        offsets = np.column_stack([*to_xy(distance * np.cos(elevation), azimuth), distance * np.sin(elevation)])
        states = np.zeros((len(z), n))
        states[:, : self.axes] = (parameters[:, formulas.PLACE : formulas.VELOCITY] + offsets)[:, : self.axes]
        return states


def polar(
    range: float | None = None,
    azimuth: float | None = None,
    elevation: float | None = None,
    range_rate: float | None = None,
    *,
    axes: int = 2,
) -> Sensor:
    """A radar. It measures the quantities whose standard deviations are given, in this order.

    Range (m) is slant range, azimuth (rad) is clockwise from y, elevation (rad) is upwards, and range rate (m/s) is
    positive away. On a platform, pass the keywords `sensor` (its place, m, which may have a height even with two axes),
    `sensor_velocity` (m/s) and `heading` (rad, the azimuth that it measures from).
    """
    given = {"range": range, "azimuth": azimuth, "elevation": elevation, "range_rate": range_rate}
    sigmas = {
        i: checks.positive(name, sigma, 1)[0] for i, (name, sigma) in enumerate(given.items()) if sigma is not None
    }
    if not sigmas:
        raise InputError(f"give the standard deviation of at least one of {', '.join(given)}")
    if axes not in ((1, 2, 3) if azimuth is None else (2, 3)):
        raise InputError(f"axes must be 1, 2 or 3, and at least 2 for an azimuth, not {axes!r}")
    return _Polar(sigmas, axes)


def unbiased_xy(
    range: ArrayLike, azimuth: ArrayLike, sigma_range: ArrayLike, sigma_azimuth: ArrayLike
) -> tuple[Floats, Floats]:
    """Positions (..., 2) from the radar (m), and their covariances (..., 2, 2), from range (m) and azimuth (rad).

    Noise in azimuth pulls the plain conversion towards the radar by a factor exp(−σ²/2). This one undoes that, and its
    covariance is the mean squared error given the measurement.
    """
    distance, angle = np.broadcast_arrays(checks.floats("range", range), checks.floats("azimuth", azimuth))
    variance, angle_variance = (
        checks.floats("sigma_range", sigma_range) ** 2,
        checks.floats("sigma_azimuth", sigma_azimuth) ** 2,
    )
    # The errors along and across the measured direction are uncorrelated. expm1 keeps them exact for a narrow beam.
    mean_sine_squared = -np.expm1(-2 * angle_variance) / 2
    across = (distance**2 + variance) * mean_sine_squared
    along = distance**2 * (np.expm1(angle_variance) - mean_sine_squared) + variance * (1 - mean_sine_squared)
    outward, sideways = (np.stack(to_xy(1, angle + turn), axis=-1) for turn in (0, np.pi / 2))
    cov = sum(
        (part[..., None] * unit)[..., :, None] * unit[..., None, :]
        for part, unit in ((along, outward), (across, sideways))
    )
    return (distance * np.exp(angle_variance / 2))[..., None] * outward, np.asarray(cov)
