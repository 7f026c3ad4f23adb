"""An equation with its values filled in, as filters take it."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from echotrack.aliases import Array, Flags, Floats
from echotrack.estimation.arrays import ANGLES, MATRIX, OFFSET, Arrays
from echotrack.estimation.calls import Call, Keywords, across
from echotrack.estimation.covariances import factorized, root_of
from echotrack.estimation.formulas import LINEAR, evaluate_all


@dataclass
class Stage:
    """Every array begins with axes (1 or series, 1 or steps).

    `arrays` are the matrix, the offset (or a formula's parameters), the noise and the angles. The noise is R for a
    sensor, and the factor of Γ Q Γᵀ for a motion. `source` is Q or R, and `gain` is Γ.
    """

    kind: int
    arrays: Arrays
    source: Floats
    gain: Floats | None = None
    law: Any = None
    function: Call | None = None
    jacobian: Call | None = None
    keywords: Keywords = field(default_factory=dict)
    outputs: int = field(init=False)
    angles: Flags = field(init=False)
    constant: bool = field(init=False)

    def __post_init__(self) -> None:
        self.outputs, self.angles = len(self.arrays[ANGLES]), self.arrays[ANGLES]
        self.constant = all(array.shape[:2] == (1, 1) for array in (*self.arrays[:3], *self.keywords.values()))

    def at(self, series: int, step: int) -> "Stage":
        """This stage for one series and step."""

        def one(index: int, length: int) -> slice:
            return slice(index, index + 1) if length > 1 else slice(None)

        def cut(array: Array) -> Array:
            return array[one(series, len(array)), one(step, array.shape[1])]

        if self.constant:
            return self
        matrix, offset, noise, angles = self.arrays
        return replace(
            self,
            arrays=(cut(matrix), cut(offset), cut(noise), angles),
            source=cut(self.source),
            gain=None if self.gain is None else cut(self.gain),
            keywords={name: cut(value) for name, value in self.keywords.items()},
        )

    def values(self, x: Floats, step: int = 0, slopes: Floats | None = None) -> Floats:
        """The equation without its noise at `x` (points, n), for one series or with one point for each series.

        A ready or linear equation also writes its Jacobians into `slopes`, if that is given.
        """
        if self.function:
            return self.function.evaluate(x, self.keywords, step, (len(x), self.outputs))
        matrix, offset = across(self.arrays[MATRIX], step), across(self.arrays[OFFSET], step)
        if self.kind == LINEAR:
            if slopes is not None:
                slopes[:] = matrix
            product: Floats = (matrix[0] @ x.T).T if len(matrix) == 1 else np.einsum("sij,sj->si", matrix, x)
            return np.asarray(product + offset)
        values = np.empty((self.outputs, len(x))).T
        evaluate_all(self.kind, offset, x, values, slopes)
        return values

    def draw(self, shape: tuple[int, ...], generator: np.random.Generator) -> Floats:
        """Independent draws from the noise's law, for `root`."""
        if self.law is None:
            return generator.standard_normal(shape)
        centre, scale = standard(self.law)
        return np.asarray((self.law.rvs(size=shape, random_state=generator) - centre) / scale)

    @cached_property
    def root(self) -> Floats:
        """The matrix that turns draws into noise."""
        root = root_of(factorized(self.source))
        return root if self.gain is None else self.gain @ root


@lru_cache(8)
def standard(law: Any) -> tuple[float, float]:
    """The mean and standard deviation of a law, or 0 and 1 if it has none."""
    mean, deviation = float(law.mean()), float(law.std())
    return (mean, deviation) if np.isfinite(deviation) else (0.0, 1.0)
