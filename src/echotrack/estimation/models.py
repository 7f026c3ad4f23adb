"""State-space models: a motion and a sensor together."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Floats
from echotrack.errors import InputError, whole_number
from echotrack.estimation import checks
from echotrack.estimation.calls import Function
from echotrack.estimation.covariances import factorized, root_of
from echotrack.estimation.equations import Equation, Matrix, Motion, Sensor
from echotrack.estimation.formulas import LINEAR, POLAR
from echotrack.estimation.stages import Stage
from echotrack.geometry import wrap


def known_keywords(given: Mapping[str, Any], equations: Iterable[Equation]) -> dict[str, Any]:
    """The keywords that are not None, with time stamps turned into steps. One that nothing takes is an error."""
    takes = set().union(*(equation.takes for equation in equations))
    keywords = {name: value for name, value in given.items() if value is not None}
    keywords |= {
        name: checks.seconds(keywords[name]) for name in ("time", "dt") if type(keywords.get(name, 0.0)) is not float
    }
    if "time" in keywords and "dt" in takes and "dt" not in keywords and np.ndim(keywords["time"]):
        time = checks.finite("time", keywords["time"] if "time" in takes else keywords.pop("time"))
        keywords["dt"] = np.diff(time, append=time[..., -1:])
        if (keywords["dt"] < 0).any():
            raise InputError(f"time must not run backwards, as it does{checks.place(keywords['dt'] < 0)}")
    if "**" not in takes and (unknown := keywords.keys() - takes):
        raise InputError(f"the model has no use for {min(unknown)}= here; it takes {', '.join(sorted(takes))}")
    return keywords


class Model(checks.Unassignable):
    """A motion and a sensor, ready-made or your own.

    >>> model = Model(constant_velocity(q=0.5), polar(range=10, azimuth=0.01))
    """

    def __init__(self, motion: Motion, sensor: Sensor) -> None:
        if not (isinstance(motion, Motion) and isinstance(sensor, Sensor)):
            raise InputError("a Model takes a Motion and then a Sensor")
        if (
            motion.axes
            and sensor.axes
            and (sensor.axes > motion.axes or (sensor.kind == POLAR and sensor.axes < motion.axes))
        ):
            raise InputError(
                f"the motion has {motion.axes} axes and the sensor {sensor.axes}: give both the same axes="
            )
        self.motion, self.sensor = motion, sensor

    @property
    def is_linear(self) -> bool:
        """Whether the plain Kalman filter can run it."""
        return self.motion.kind == self.sensor.kind == LINEAR

    def bind(self, n: int, m: int, series: int | None, steps: int, keywords: Mapping[str, Any]) -> tuple[Stage, Stage]:
        """The motion and the sensor with their values filled in."""
        return self.motion.bind(n, n, series, steps, keywords), self.sensor.bind(n, m, series, steps, keywords)

    def simulate(
        self,
        steps: int,
        x0: ArrayLike,
        P0: ArrayLike | None = None,
        *,
        series: int | None = None,
        seed: int | np.random.Generator | None = None,
        **keywords: Any,
    ) -> tuple[Floats, Floats]:
        """True states (steps, n) and their measurements (steps, m), with a leading axis if `series` is given.

        The first state is `x0`, or is drawn around it with covariance `P0`. `keywords` are as for `filter`.
        """
        generator, steps = np.random.default_rng(seed), whole_number("steps", steps, 1)
        count = 1 if series is None else whole_number("series", series, 1)
        n = self.motion.size or np.atleast_1d(x0).shape[-1]
        x, cov = checks.prior(x0, np.zeros((n, n)) if P0 is None else P0, n, count)
        keywords = known_keywords(keywords, (self.motion, self.sensor))
        motion, sensor = self.bind(n, self.sensor.size or 0, series, steps, keywords)
        x += (root_of(factorized(cov)) @ generator.standard_normal((count, n, 1)))[..., 0]
        v, w = (
            (stage.root @ stage.draw((count, steps, stage.source.shape[-1], 1), generator))[..., 0]
            for stage in (motion, sensor)
        )
        states, z = np.empty_like(v), np.empty_like(w)
        for k in range(steps):
            states[:, k], z[:, k] = x, sensor.values(x.copy(), k) + w[:, k]
            x = motion.values(x, k) + v[:, k]
        for values, stage in ((states, motion), (z, sensor)):
            values[..., stage.angles] = wrap(values[..., stage.angles])
        return (states[0], z[0]) if series is None else (states, z)


class LinearModel(Model):
    """x(k+1) = F x + G u + Γ v and z = H x + w, where v and w are white with covariances Q and R.

    With n states and m measured values, F is (n, n) and H is (m, n). Without `Gamma`, Q is (n, n). Each matrix is
    constant, has leading axes that broadcast against (series, steps), or is a function of keywords, such as
    `lambda dt: [[1, dt], [0, 1]]`. F[k] takes step k to k + 1. `angles`, `state_angles`, `v` and `w` are as for
    `NonlinearModel`.
    """

    def __init__(
        self,
        F: Matrix,
        Q: Matrix,
        H: Matrix,
        R: Matrix,
        G: Matrix | None = None,
        Gamma: Matrix | None = None,
        *,
        angles: Sequence[int] = (),
        state_angles: Sequence[int] = (),
        v: Any = None,
        w: Any = None,
    ) -> None:
        super().__init__(
            Motion(F=F, Q=Q, G=G, Gamma=Gamma, angles=state_angles, v=v), Sensor(H=H, R=R, angles=angles, w=w)
        )


class NonlinearModel(Model):
    """x(k+1) = f(x) + Γ v and z = h(x) + w, where v and w are white with covariances Q and R.

    `f` and `h` are NumPy functions of many states at once, (..., n), and of any keywords that they name, such as `dt`.
    One that is right only for a single state is called on each in turn, which is slower.
    The Jacobians, (..., n, n) and (..., m, n), are optional. Q, R and `Gamma` are as for `LinearModel`.

    `angles` and `state_angles` list the components of z and x that are angles (rad). `v` and `w` are SciPy
    distributions, such as `stats.t(3)`, for noise that is not Gaussian. They give only its shape, unless they have no
    variance, and matter only to `simulate` and the particle filter.
    """

    def __init__(
        self,
        f: Function,
        Q: Matrix,
        h: Function,
        R: Matrix,
        Gamma: Matrix | None = None,
        *,
        f_jacobian: Function | None = None,
        h_jacobian: Function | None = None,
        angles: Sequence[int] = (),
        state_angles: Sequence[int] = (),
        v: Any = None,
        w: Any = None,
    ) -> None:
        super().__init__(
            Motion(f=f, Q=Q, Gamma=Gamma, jacobian=f_jacobian, angles=state_angles, v=v),
            Sensor(h=h, R=R, jacobian=h_jacobian, angles=angles, w=w),
        )
