"""The Kalman filter, and its extended and unscented forms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Flags, Floats
from echotrack.errors import InputError
from echotrack.estimation import checks
from echotrack.estimation.arrays import MATRIX, NOISE, Arrays, Record
from echotrack.estimation.covariances import factorized
from echotrack.estimation.equations import UNUSED
from echotrack.estimation.formulas import LINEAR, SAMPLED
from echotrack.estimation.interface import Filter, Job, Outcome
from echotrack.estimation.linear import filter_series, predict_once, smooth_series, update_once
from echotrack.estimation.live import Live
from echotrack.estimation.models import Model
from echotrack.estimation.nonlinear import TANGENT, Rule, ask_and_take_turns, take_turns
from echotrack.estimation.results import Run, check_finite, empty_record, not_finite
from echotrack.estimation.sizes import fixed, suited
from echotrack.estimation.stages import Stage


class _Linearizer:
    """The arrays that the nonlinear loop works in. With `keep`, its lines for the motion are kept for every step."""

    def __init__(self, rule: Rule, n: int, angles: Flags, shape: tuple[int, ...], *, keep: bool = False) -> None:
        series, steps, m = shape
        kept = (series, steps) if keep else (1, 1)
        self.rule, self.sizes = rule, (suited(n, series * steps), suited(m, series * steps))
        self.state = np.empty((series, n)), np.empty((series, n, n))
        self.record = empty_record(series, steps, n, m, series)
        self.lines = np.empty((*kept, n, n)), np.empty((*kept, n)), np.empty((*kept, n, n)), angles
        points, h_values, f_values = (np.empty((series, 2 * n + 1, size)) for size in (n, m, n))
        self.samples = points, np.empty(series), h_values, f_values

    def run(
        self, sensor: Stage, motion: Stage, z: Floats, means: Floats, factors: Floats, first: int, stop: int
    ) -> None:
        """Take turns from this state, and call the user's functions when the loop asks."""
        self.state[0][:], self.state[1][:] = means, factors
        unscented, stages, (points, _, *values) = self.rule != TANGENT, (sensor, motion), self.samples
        kinds = (
            SAMPLED if unscented and sensor.function else sensor.kind,
            SAMPLED if unscented and motion.function else motion.kind,
        )
        work = sensor.arrays, motion.arrays, z, self.state, self.samples, self.record, self.lines
        if not (sensor.function or motion.function):
            take_turns(*self.sizes, self.rule, kinds, work, first, stop)
            return
        (series, count, n), means = points.shape, self.state[0]
        for turn in ask_and_take_turns(*self.sizes, self.rule, kinds, work, first, stop):
            stage, step, answer = stages[turn % 2], turn // 2, values[turn % 2]
            if unscented or stage.jacobian is None:
                answer[:] = stage.values(points.reshape(-1, n), step).reshape(series, count, -1)
            else:
                slopes = stage.jacobian.evaluate(means.copy(), stage.keywords, step, (series, stage.outputs, n))
                answer[:, 0], answer[:, 1 : n + 1] = stage.values(means.copy(), step), slopes.mT


class GaussianLive(Live):
    """A Kalman, extended or unscented filter that runs one step at a time."""

    def __init__(self, model: Model, rule: Rule, mean: Floats, factor: Floats) -> None:
        super().__init__([model], mean, factor)
        self._rule, self._states = rule, fixed(len(mean))
        self._linearizers: dict[int, _Linearizer] = {}
        # An update needs no more of the motion than its angles.
        self._still = Stage(LINEAR, (UNUSED, UNUSED[0], UNUSED, model.motion.angle_flags(len(mean))), UNUSED)

    def _predict(self, motions: Sequence[Stage]) -> Arrays:
        """Returns the line that stood in for the motion."""
        motion = motions[0]
        if motion.kind != LINEAR:
            return self._take_turn(motion, motion, self._mean, 1).lines  # No z is read in this turn.
        predict_once(self._states, motion.arrays, self._mean, self._factor)
        return motion.arrays

    def _update(self, sensors: Sequence[Stage], z: Floats) -> float:
        sensor = sensors[0]
        if sensor.kind == LINEAR:
            mean, factor, surprise = self._mean, self._factor, self._surprise
            log_likelihood = update_once(
                self._states, fixed(len(z)), sensor.arrays, self._still.angles, z, mean, factor, surprise
            )
            if math.isnan(log_likelihood):
                checks.no_infinity(z)
                raise not_finite(f"at step {self.step}")
            return log_likelihood
        checks.no_infinity(z)
        _, _, self._surprise[-1], self._surprise[:-1], _, totals = self._take_turn(sensor, self._still, z, 0).record
        return float(totals[0])

    def _take_turn(self, sensor: Stage, motion: Stage, z: Floats, turn: int) -> _Linearizer:
        if len(z) not in self._linearizers:
            self._linearizers[len(z)] = _Linearizer(self._rule, len(self._mean), self._still.angles, (1, 1, len(z)))
        linearizer = self._linearizers[len(z)]
        *_, log_likelihood = linearizer.record
        log_likelihood[0] = 0
        linearizer.run(sensor, motion, z[None, None], self._mean, self._factor, turn, turn + 1)
        self._mean[:], self._factor[:] = self._finite(linearizer.state[0]), self._finite(linearizer.state[1])
        return linearizer


class GaussianFilter(Filter[GaussianLive]):
    """A filter whose estimate is a mean and a covariance, carried in square-root form."""

    _exact = True
    _rule: Rule = TANGENT

    def __init__(self, model: Model) -> None:
        super().__init__(model)

    def smooth(self, z: ArrayLike, x0: ArrayLike | None = None, P0: ArrayLike | None = None, **keywords: Any) -> Run:
        """Estimate each state from all the measurements. The arguments and innovations are those of `filter`."""
        return self._run(self._smooth, z, x0, P0, keywords)

    def _start(self, mean: Floats, factor: Floats, series: int) -> GaussianLive:
        return GaussianLive(self.model, self._rule, mean, factor)

    def _filter(self, job: Job) -> Outcome:
        return self._forward(job, keep=False)[0], None

    def _smooth(self, job: Job) -> Outcome:
        record, motion = self._forward(job, keep=True)
        means, factors, *_ = record
        check_finite(means, factors)
        series, steps, n = means.shape
        smooth_series(suited(n, series * steps), motion, means, factors)
        return record, None

    def _forward(self, job: Job, *, keep: bool) -> tuple[Record, Arrays]:
        """The record, and the linear motion to smooth with."""
        z, x0, P0, (motion,), (sensor,) = job
        (series, steps, m), n = z.shape, x0.shape[1]
        if self.model.is_linear:
            deciding = [stage.arrays[part] for stage in (motion, sensor) for part in (MATRIX, NOISE)]
            alike = all(len(array) == 1 for array in (P0, *deciding))
            if alike and series > 1:
                gaps = np.isnan(z)
                alike = not gaps.any() or bool((gaps == gaps[0]).all())
            record = empty_record(series, steps, n, m, min(series, 1) if alike else series)
            sizes = suited(n, series * steps), suited(m, series * steps)
            filter_series(*sizes, motion.arrays, sensor.arrays, z, x0, P0, record)
            return record, motion.arrays
        if not z.size:
            return empty_record(series, steps, n, m, series), motion.arrays
        keep = keep and motion.kind != LINEAR
        linearizer = _Linearizer(self._rule, n, motion.angles, z.shape, keep=keep)
        linearizer.run(sensor, motion, z, x0, factorized(P0), 0, 2 * steps - 1)
        return linearizer.record, linearizer.lines if keep else motion.arrays


class KalmanFilter(GaussianFilter):
    """The exact filter and smoother for a linear model.

    >>> run = KalmanFilter(LinearModel(F=1, Q=0.1, H=1, R=1)).filter([1.2, 0.9, 1.1], x0=0, P0=100)
    """

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if not model.is_linear:
            raise InputError("this model is not linear: use ExtendedKalmanFilter or UnscentedKalmanFilter")


class ExtendedKalmanFilter(GaussianFilter):
    """Replaces f and h by their tangents at the estimate. Jacobians that the model lacks are found by differences."""


class UnscentedKalmanFilter(GaussianFilter):
    """Passes 2n + 1 sigma points through f and h. They lie α √(n + κ) standard deviations from the mean.

    `beta` is 2 for a Gaussian. Neither it nor `kappa` may be negative, which keeps every covariance positive.
    """

    def __init__(self, model: Model, *, alpha: float = 1.0, beta: float = 2.0, kappa: float = 0.0) -> None:
        super().__init__(model)
        if not (0 < alpha < math.inf and 0 <= beta < math.inf and 0 <= kappa < math.inf):
            raise InputError(f"alpha must be positive, and beta and kappa not negative; found {alpha}, {beta}, {kappa}")
        self._rule = float(alpha), float(beta), float(kappa)
