"""Filtering one step at a time."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Floats
from echotrack.errors import whole_number
from echotrack.estimation import checks
from echotrack.estimation.covariances import expanded
from echotrack.estimation.equations import Equation
from echotrack.estimation.linear import normalized_square
from echotrack.estimation.models import Model, known_keywords
from echotrack.estimation.results import not_finite
from echotrack.estimation.sizes import flexible
from echotrack.estimation.stages import Stage


class _Stages:
    """Fills in equations for one step at a time, and keeps the last result while nothing changes."""

    def __init__(self, equations: Sequence[Equation], n: int, outputs: int) -> None:
        self.equations, self.n, self.outputs = equations, n, outputs
        self.changes = any(equation.changes for equation in equations)
        self.key: Any = None
        self.last: list[Stage] = []

    def at(self, step: int, given: Mapping[str, Any]) -> list[Stage]:
        key = [(name, _contents(value)) for name, value in given.items()] if given else ()
        if key != self.key or self.changes:
            keywords = known_keywords(given, self.equations)
            outputs = 0 if "H" in keywords else self.outputs  # Another sensor may measure more values, or fewer.
            self.last = [equation.bind(self.n, outputs, None, 1, keywords, step) for equation in self.equations]
            self.key = key
        return self.last


def _contents(value: Any) -> Any:
    """Something that is equal for equal numbers, and never for anything else."""
    if isinstance(value, float | int):
        return value
    return (
        (value.shape, value.dtype, value.tobytes()) if type(value) is np.ndarray and value.dtype != object else object()
    )


class Live(ABC, checks.Unassignable):
    """A filter that runs one step at a time, from `start`.

    `mean` and `cov` describe the state now. `innovation`, `innovation_cov` and `nis` are those of the last update, and
    `log_likelihood` is the total so far. What you read from it is yours: later steps do not change it.
    """

    def __init__(self, models: Sequence[Model], mean: Floats, factor: Floats) -> None:
        n, m = len(mean), models[0].sensor.size or 0
        self._motions = _Stages([model.motion for model in models], n, n)
        self._sensors = _Stages([model.sensor for model in models], n, m)
        # The surprise is the factor of the innovation's covariance, and under it the innovation.
        self._mean, self._factor, self._surprise = mean, factor, np.full((m + 1, m), np.nan)
        self.step, self.log_likelihood = 0, 0.0

    def predict(self, **keywords: Any) -> None:
        """Move on one step. `keywords` are the motion's (`dt`, `u`), or matrices for this step only (`F`, `Q`)."""
        self._predict(self._motions.at(self.step, keywords))
        self.step += 1

    def update(self, z: ArrayLike | None, **keywords: Any) -> None:
        """Use a measurement (m), NaN where missing. `keywords` are the sensor's, or an `H` or `R` for this once."""
        sensors = self._sensors.at(self.step, keywords)
        m = sensors[0].outputs
        if not (type(z) is np.ndarray and z.shape == (m,) and z.dtype.char == "d" and z.flags.carray):
            z = np.full(m, np.nan) if z is None else checks.floats("z", z)
            if z.size != m:
                raise checks.wrong_shape("z", z.shape, (m,))
            z = z.reshape(m)
        if len(self._surprise) != m + 1:
            self._surprise = np.full((m + 1, m), np.nan)
        self.log_likelihood += self._update(sensors, z)

    def forecast(self, steps: int, **keywords: Any) -> tuple[Floats, Floats]:
        """Means (steps, n) and covariances (steps, n, n) after each of so many calls of `predict`, on a copy."""
        future, states = self.copy(), []
        for _ in range(whole_number("steps", steps, 1)):
            future.predict(**keywords)
            states.append((future.mean, future.cov))
        means, covs = zip(*states, strict=True)
        return np.array(means), np.array(covs)

    def copy(self) -> Self:
        """An independent filter in the same state."""
        shared = (*self._motions.equations, *self._sensors.equations, *self._motions.last, *self._sensors.last)
        return copy.deepcopy(self, {id(part): part for part in shared})

    @property
    def mean(self) -> Floats:
        return self._finite(self._state()[0].copy())

    @property
    def cov(self) -> Floats:
        return self._finite(expanded(self._state()[1].copy()))

    @property
    def innovation(self) -> Floats:
        return np.array(self._surprise[-1])

    @property
    def innovation_cov(self) -> Floats:
        missing = np.isnan(self._surprise[-1])
        return np.where(missing | missing[:, None], np.nan, expanded(self._surprise[:-1].copy()))

    @property
    def nis(self) -> float:
        return normalized_square(flexible(len(self._surprise) - 1), self._surprise)

    def _finite(self, values: Floats) -> Floats:
        if np.count_nonzero(np.isfinite(values)) < values.size:
            raise not_finite(f"at step {self.step}")
        return values

    def _state(self) -> tuple[Floats, Floats]:
        """The mean and the factor, not copied."""
        return self._mean, self._factor

    @abstractmethod
    def _predict(self, motions: Sequence[Stage]) -> object: ...

    @abstractmethod
    def _update(self, sensors: Sequence[Stage], z: Floats) -> float:
        """Change the state and the surprise, and return the log-likelihood; or raise, with the state as it was."""
