"""What every filter offers: whole series, forecasts, and a start for going step by step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Floats
from echotrack.errors import InputError, whole_number
from echotrack.estimation import checks
from echotrack.estimation.arrays import Record
from echotrack.estimation.covariances import expanded, factorized
from echotrack.estimation.formulas import LINEAR
from echotrack.estimation.live import Live
from echotrack.estimation.models import Model, known_keywords
from echotrack.estimation.results import LostTargetError, Run, check_finite
from echotrack.estimation.stages import Stage
from echotrack.estimation.start import first_state

# A prior this much wider than what the first measurements tell has no weight in double precision.
FLAT = 1e14

LiveType = TypeVar("LiveType", bound=Live)


class Job(NamedTuple):
    """Checked input: z (series, steps, m), x0 (series, n), P0 (1 or series, n, n), and each model's stages."""

    z: Floats
    x0: Floats
    P0: Floats
    motions: Sequence[Stage]
    sensors: Sequence[Stage]


# What a filter makes of a job: the record, and the probabilities of its modes if it has any.
Outcome = tuple[Record, Floats | None]


class Filter(ABC, checks.Unassignable, Generic[LiveType]):
    """The interface that all filters share."""

    # Whether it is exact on a linear model, however wide the prior.
    _exact = False

    def __init__(self, *models: Model) -> None:
        for model in models:
            if not isinstance(model, Model):
                raise InputError(f"a filter takes a LinearModel, NonlinearModel or Model, not {type(model).__name__}")
        self.models, self.model = models, models[0]

    def filter(self, z: ArrayLike, x0: ArrayLike | None = None, P0: ArrayLike | None = None, **keywords: Any) -> Run:
        """Estimate each state from the measurements up to it.

        `z` is (steps, m) or (series, steps, m), NaN where missing. `x0` (n) and `P0` (n, n), or one of each for each
        series, describe the state at the first measurement, before it is used. Leave them out, with a linear or ready
        model, to start from the first measurements alone.

        `keywords` are what the model's functions take, such as `dt`, `u` or `sensor`. Each is a number, one value for
        each step, or one for each series and step. `time` (s) stands for the `dt` between time stamps. A matrix
        given by name, such as `R`, replaces the model's.
        """
        return self._run(self._filter, z, x0, P0, keywords)

    def forecast(
        self, z: ArrayLike, x0: ArrayLike | None = None, P0: ArrayLike | None = None, *, steps: int, **keywords: Any
    ) -> Run:
        """The states for so many `steps` after the last measurement. `keywords` cover those steps too."""
        measured, batch = checks.measurements(z, self.model.sensor.size)
        padding = ((0, 0), (0, whole_number("steps", steps, 1)), (0, 0))
        padded = np.pad(measured, padding, constant_values=np.nan)
        run = self.filter(padded if batch else padded[0], x0, P0, **keywords)
        future = np.s_[:, -steps:] if batch else np.s_[-steps:]
        return run._map(lambda name, values: values if name == "log_likelihood" else values[future].copy())

    def start(self, x0: ArrayLike, P0: ArrayLike) -> LiveType:
        """Begin to filter step by step, from a state with mean `x0` (n) and covariance `P0` (n, n)."""
        means, covs = checks.prior(x0, P0, self.model.motion.size, 1)
        return self._start(means[0], factorized(covs[0]), 0)

    @abstractmethod
    def _start(self, mean: Floats, factor: Floats, series: int) -> LiveType: ...

    @abstractmethod
    def _filter(self, job: Job) -> Outcome: ...

    def _step_through(self, job: Job, record: Record) -> Iterator[tuple[int, int, LiveType]]:
        """Fill the record with a live filter, and show that after each series and step."""
        means, factors, innovations, spreads, nis, log_likelihood = record
        for s, z in enumerate(job.z):
            live = self._start(job.x0[s].copy(), factorized(job.P0[min(s, len(job.P0) - 1)]), s)
            live._surprise = np.empty((z.shape[1] + 1, z.shape[1]))
            for k in range(len(z)):
                try:
                    if k > 0:
                        live._predict([motion.at(s, k - 1) for motion in job.motions])
                    live.step = k
                    log_likelihood[s] += live._update([sensor.at(s, k) for sensor in job.sensors], z[k])
                except LostTargetError as error:
                    raise LostTargetError(f"in series {s}, {error}") if len(job.z) > 1 else error from None
                means[s, k], factors[s, k] = live._state()
                spreads[s, k], innovations[s, k], nis[s, k] = live._surprise[:-1], live._surprise[-1], live.nis
                yield s, k, live

    def _run(self, work: Callable[[Job], Outcome], z: ArrayLike, x0: Any, P0: Any, given: dict[str, Any]) -> Run:
        z, batch = checks.measurements(z, None if "H" in given else self.model.sensor.size)
        job, prior_term = self._job(z, batch, x0, P0, given)
        (means, factors, innovations, spreads, nis, log_likelihood), probabilities = work(job)
        covs, innovation_covs = expanded(factors), expanded(spreads)
        check_finite(means, covs)
        if (missing := np.isnan(innovations[: len(spreads)])).any():
            innovation_covs[missing[..., None] | missing[..., None, :]] = np.nan
        angles = tuple(np.flatnonzero(job.motions[0].angles).tolist())
        run = Run(means, covs, innovations, innovation_covs, nis, log_likelihood + prior_term, probabilities, angles)
        if not batch:
            return run._map(lambda _, values: values[0])
        return run._map(lambda _, v: v if len(v) == len(z) else np.broadcast_to(v, (len(z), *v.shape[1:])))

    def _job(self, z: Floats, batch: bool, x0: Any, P0: Any, given: dict[str, Any]) -> tuple[Job, Any]:
        """The checked input, and what to add to the log-likelihood so that a flat prior's width drops out."""
        (series, steps, m), n = z.shape, self.model.motion.size
        keywords = known_keywords(given, [part for model in self.models for part in (model.motion, model.sensor)])
        if (x0 is None) != (P0 is None) or (x0 is None and n is None):
            raise InputError("give both x0 and P0" + ", or neither" * (n is not None))
        if x0 is not None:
            x0, P0 = checks.prior(x0, P0, n, series)
        bound = [model.bind(n or x0.shape[1], m, series if batch else None, steps, keywords) for model in self.models]
        motions, sensors = zip(*bound, strict=True)
        for sensor in sensors:
            unknown = np.isnan(sensor.source.diagonal(0, 2, 3))
            if unknown.any() and (needed := unknown & ~np.isnan(z)).any():
                raise InputError(
                    f"R is NaN for a value that was measured, z{checks.place(needed if batch else needed[0])}"
                )
        if x0 is not None:
            return Job(z, x0, P0, motions, sensors), 0.0
        x0, P0, used = self._first_state(z, bound)
        if not (self._exact and motions[0].kind == sensors[0].kind == LINEAR):
            return Job(np.where(used[..., None], np.nan, z), x0, P0, motions, sensors), 0.0
        variances = FLAT * P0.diagonal(0, 1, 2)
        variances = variances[:1] if (variances == variances[:1]).all() else variances
        flat = variances[:, :, None] * np.eye(x0.shape[1])
        return Job(z, x0, flat, motions, sensors), np.log(2 * np.pi * variances).sum(axis=1) / 2

    def _first_state(self, z: Floats, bound: Sequence[tuple[Stage, Stage]]) -> tuple[Floats, Floats, Any]:
        """From the first model in which the whole state can be observed."""
        for model, stages in zip(self.models[:-1], bound, strict=False):
            with suppress(InputError):
                return first_state(model.sensor, *stages, z)
        return first_state(self.models[-1].sensor, *bound[-1], z)
