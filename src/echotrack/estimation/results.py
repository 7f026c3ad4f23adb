"""What a filter returns, or raises."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from echotrack.aliases import Floats
from echotrack.errors import InputError
from echotrack.estimation.arrays import Record


class LostTargetError(InputError):
    """The filter no longer has an estimate. The message says at which step, and why."""


def not_finite(where: str) -> LostTargetError:
    return LostTargetError(
        f"the estimate is not finite {where}: the model overflowed, "
        "a function or keyword gave NaN, or the state lies exactly at a radar"
    )


def check_finite(means: Floats, covs: Floats) -> None:
    """Only the last step needs a look, since what is once not finite stays so."""
    if not (np.isfinite(means[:, -1:]).all() and np.isfinite(covs[:, -1:]).all()):
        series, step = np.argwhere(~(np.isfinite(means).all(axis=2) & np.isfinite(covs).all(axis=(2, 3))))[0]
        raise not_finite(f"from step {step}" + f" of series {series}" * (len(means) > 1))


@dataclass(frozen=True)
class Run:
    """A filter's results. A batch has a leading axis of series; covariances that all its series share are read-only.

    `mean` (steps, n) and `cov` (steps, n, n) describe the state. `innovation` (steps, m) is each measurement less its
    prediction, `innovation_cov` (steps, m, m) the covariance expected of that, and `nis` (steps) its normalised square:
    all NaN where nothing was measured. `log_likelihood` is one total for each series. An IMM adds the `probabilities`
    (steps, modes) of its modes.
    """

    mean: Floats
    cov: Floats
    innovation: Floats
    innovation_cov: Floats
    nis: Floats
    log_likelihood: Any
    probabilities: Floats | None = None
    state_angles: tuple[int, ...] = ()

    @property
    def std(self) -> Floats:
        """The standard deviation of each state, shaped like `mean`."""
        return np.sqrt(np.diagonal(self.cov, axis1=-2, axis2=-1))

    def _map(self, change: Callable[[str, Floats], Any]) -> "Run":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: change(name, v) for name, v in values.items() if isinstance(v, np.ndarray)})


def empty_record(series: int, steps: int, n: int, m: int, covariances: int) -> Record:
    """The arrays of a `Run` for a filter to fill, with factors in the place of covariances for so many series."""
    shapes = (series, steps, n), (covariances, steps, n, n), (series, steps, m), (covariances, steps, m, m)
    means, factors, innovations, spreads = (np.empty(shape) for shape in shapes)
    return means, factors, innovations, spreads, np.empty((series, steps)), np.zeros(series)
