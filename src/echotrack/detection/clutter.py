"""Laws of clutter power. Each has unit scale: a detector never knows the scale, and never needs it."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from echotrack.aliases import Floats
from echotrack.detection.laws.algebra import product
from echotrack.detection.laws.family import Clutter as Clutter
from echotrack.detection.laws.family import Family as Family
from echotrack.detection.laws.law import Tabulated, bounded_exp, bounded_log, log_upper
from echotrack.detection.text import parse
from echotrack.errors import InputError


@dataclass(frozen=True, repr=False)
class Exponential(Clutter):
    """Noise, or clutter of many small scatterers, seen in one look. Its amplitude is Rayleigh."""

    def log_tail(self, log_x: Floats) -> Floats:
        return -bounded_exp(log_x)

    def log_density(self, log_x: Floats) -> Floats:
        return log_x - bounded_exp(log_x)

    @property
    def mean(self) -> float:
        return 1.0


@dataclass(frozen=True, repr=False)
class Gamma(Family):
    """The sum of `looks` independent exponential powers, as SciPy's `gamma`. `looks` need not be whole."""

    looks: float | None = None
    shapes = (0.05, 1e4)

    def log_tail(self, log_x: Floats) -> Floats:
        return log_upper(
            special.gammainc(self._shape, bounded_exp(log_x)), special.gammaincc(self._shape, bounded_exp(log_x))
        )

    def log_density(self, log_x: Floats) -> Floats:
        return self._shape * log_x - bounded_exp(log_x) - math.lgamma(self._shape)

    def log_quantile(self, score: Floats) -> Floats:
        below, above = special.ndtr(score), special.ndtr(-score)
        power = np.where(score < 0, special.gammaincinv(self._shape, below), special.gammainccinv(self._shape, above))
        return bounded_log(power)

    @property
    def mean(self) -> float:
        return self._shape


@dataclass(frozen=True, repr=False)
class Weibull(Family):
    """Land and sea clutter, as SciPy's `weibull_min`. Shape 1 is exponential, and smaller is spikier.

    This is the shape of the power: half that of the amplitude.
    """

    shape: float | None = None
    shapes, stretch = (0.1, 100.0), -1

    def log_tail(self, log_x: Floats) -> Floats:
        return -bounded_exp(self._shape * log_x)

    def log_density(self, log_x: Floats) -> Floats:
        return math.log(self._shape) + self._shape * log_x + self.log_tail(log_x)

    @property
    def mean(self) -> float:
        return float(special.gamma(1 + 1 / self._shape))


@dataclass(frozen=True, repr=False)
class LogNormal(Family):
    """Towns and very spiky seas, as SciPy's `lognorm`. `sigma` is the deviation of ln power: 1 is 4.34 dB."""

    sigma: float | None = None
    shapes, stretch = (0.01, 10.0), 1

    def log_tail(self, log_x: Floats) -> Floats:
        return np.asarray(special.log_ndtr(-log_x / self._shape))

    def log_density(self, log_x: Floats) -> Floats:
        return -((log_x / self._shape) ** 2) / 2 - math.log(self._shape * math.sqrt(2 * math.pi))

    @property
    def mean(self) -> float:
        return float(bounded_exp(np.asarray(self._shape**2 / 2)))


@dataclass(frozen=True, repr=False)
class K(Family):
    """Sea clutter: speckle of `looks` looks times a gamma texture of this shape. Its scale is its mean.

    Shapes under 1 are spiky, and large ones tend to the speckle alone.
    """

    shape: float | None = None
    looks: float = 1.0
    shapes = (0.05, 1000.0)

    def log_tail(self, log_x: Floats) -> Floats:
        return _gamma_product(self._shape, self.looks).log_tail(log_x + math.log(self._shape * self.looks))

    def log_prior(self, log_shape: Floats) -> Floats:
        """1 / (ν (1 + ν)) in the shape ν. It must fall, since all large shapes fit speckle alike."""
        return np.asarray(special.log_expit(-log_shape))

    @property
    def mean(self) -> float:
        return 1.0


@dataclass(frozen=True, repr=False)
class ParetoI(Family):
    """A pure power law that starts at its scale, as SciPy's `pareto`. Smaller shapes are spikier."""

    shape: float | None = None
    shapes, stretch = (0.1, 1e3), -1

    def log_tail(self, log_x: Floats) -> Floats:
        return -self._shape * np.maximum(log_x, 0)

    def log_density(self, log_x: Floats) -> Floats:
        return np.where(log_x < 0, -np.inf, math.log(self._shape) - self._shape * log_x)

    @property
    def mean(self) -> float:
        return self._shape / (self._shape - 1) if self._shape > 1 else math.inf


@dataclass(frozen=True, repr=False)
class ParetoII(Family):
    """Sea clutter: speckle times an inverse gamma texture, as SciPy's `lomax`. Large shapes tend to exponential."""

    shape: float | None = None
    shapes = (0.05, 1e4)

    def log_tail(self, log_x: Floats) -> Floats:
        return np.asarray(self._shape * special.log_expit(-log_x))

    def log_density(self, log_x: Floats) -> Floats:
        return math.log(self._shape) + log_x + (1 + 1 / self._shape) * self.log_tail(log_x)

    def log_prior(self, log_shape: Floats) -> Floats:
        """The joint Jeffreys prior, 1 / ((α + 1) √(α (α + 2))) in the shape α."""
        return np.asarray(special.log_expit(log_shape) - (log_shape + np.logaddexp(log_shape, math.log(2))) / 2)

    @property
    def mean(self) -> float:
        return 1 / (self._shape - 1) if self._shape > 1 else math.inf


@dataclass(frozen=True, repr=False)
class Distribution(Clutter):
    """A frozen SciPy distribution as the shape of the clutter's power."""

    frozen: Any = field(compare=False)
    _quantiles: tuple[float, ...] = field(init=False)  # SciPy's objects do not compare by value.

    def __post_init__(self) -> None:
        lowest, _ = self.frozen.support()
        if np.ndim(lowest) or not lowest >= 0:
            raise InputError(f"clutter must be one valid law of power, which is never negative: {self!r} is not")
        object.__setattr__(self, "_quantiles", tuple(self.frozen.isf([0.99, 0.9, 0.5, 0.1, 1e-2, 1e-4, 1e-6])))

    def log_tail(self, log_x: Floats) -> Floats:
        with np.errstate(all="ignore"):  # Some of SciPy's formulas overflow far from the bulk.
            power = bounded_exp(log_x)
            log_tail = log_upper(self.frozen.cdf(power).clip(0, 1), self.frozen.sf(power).clip(0, 1))
        return np.where(
            np.isnan(log_tail) & ~np.isnan(power), np.where(power < self._quantiles[2], 0, -np.inf), log_tail
        )

    @property
    def mean(self) -> float:
        return float(np.nan_to_num(self.frozen.mean(), nan=math.inf, posinf=math.inf))

    def __repr__(self) -> str:
        arguments = [*map(str, self.frozen.args), *(f"{name}={value}" for name, value in self.frozen.kwds.items())]
        return f"scipy.stats.{self.frozen.dist.name}({', '.join(arguments)})"


BUILT_IN = (Exponential, Gamma, Weibull, LogNormal, K, ParetoI, ParetoII)


def as_clutter(clutter: object) -> Clutter:
    """A law from itself, from its text, or from a frozen continuous SciPy distribution."""
    if isinstance(clutter, str):
        clutter = parse(clutter, BUILT_IN, "clutter")
    if isinstance(clutter, Clutter):
        return clutter
    if hasattr(clutter, "dist") and hasattr(clutter.dist, "pdf"):
        return Distribution(clutter)
    raise InputError(
        f"clutter must be a law such as Exponential() or K(0.5), or a frozen continuous SciPy distribution "
        f"such as scipy.stats.lomax(3), not {clutter!r}"
    )


@lru_cache(maxsize=256)
def _gamma_product(first: float, second: float) -> Tabulated:
    return product(Gamma(first), Gamma(second))
