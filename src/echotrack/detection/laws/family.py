"""What all laws of clutter share, and what those with a shape share."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from echotrack.aliases import Floats
from echotrack.detection.laws.law import SCORES, Law, Transformed, bounded_exp, interpolate_evenly
from echotrack.errors import InputError


@dataclass(frozen=True, repr=False)
class Clutter(Law):
    """A law of clutter power. A new one gives `log_tail` and `mean`."""

    @property
    @abstractmethod
    def mean(self) -> float:
        """The mean power at unit scale, which is infinite for the heaviest tails."""

    @property
    def known(self) -> bool:
        """Whether nothing but the scale is left out."""
        return True

    @property
    def per_window(self) -> bool:
        """Whether a shape is left out, to be integrated out in each window alone."""
        return False

    def sample(self, size: int | tuple[int, ...], seed: int | np.random.Generator | None = None) -> Floats:
        """Independent powers at unit scale."""
        return self.from_normal(np.random.default_rng(seed).standard_normal(size))

    def from_normal(self, score: Floats) -> Floats:
        """The powers at the same quantiles as these standard normal values, which may be correlated."""
        grid = np.linspace(SCORES[0], SCORES[-1], 4001)
        return bounded_exp(interpolate_evenly(score, grid, self.tabulated.log_quantile(grid)))

    def __repr__(self) -> str:
        given = [item.name for item in fields(self) if getattr(self, item.name) != item.default]
        given.sort(key="pooled".__eq__)
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in given)})"


@dataclass(frozen=True, repr=False)
class Family(Clutter):
    """A law whose first argument is a shape, which may be left out.

    It is then learnt from the whole input, or with `pooled=False` integrated out in each window alone.
    """

    pooled: bool = field(default=True, kw_only=True)

    shapes: ClassVar[tuple[float, float]]
    """The range within which a shape is learnt."""

    stretch: ClassVar[int] = 0
    """1 or −1 where the shape, or its inverse, only stretches ln power. Per-window tests are then exactly CFAR."""

    def __post_init__(self) -> None:
        if not isinstance(self.pooled, bool):
            raise InputError(f"pooled must be True or False, not {self.pooled!r}")
        for item in fields(self)[1:]:
            value = getattr(self, item.name)
            if value is None and item.default is None:
                continue
            if isinstance(value, bool) or not isinstance(value, Real) or not 0.01 <= float(value) <= 1e6:
                raise InputError(f"{type(self).__name__}'s {item.name} must be from 0.01 to 1e6, not {value!r}")
            object.__setattr__(self, item.name, float(value))
        if self.known and not self.pooled:
            raise InputError(f"pooled=False integrates out a shape that is left out, but {self!r} gives one")

    @property
    def known(self) -> bool:
        return getattr(self, fields(self)[1].name) is not None

    @property
    def per_window(self) -> bool:
        return not self.pooled

    def with_shape(self, shape: float | None) -> Self:
        """The member of the family that has this shape."""
        changes: dict[str, Any] = {fields(self)[1].name: shape, "pooled": True}
        return replace(self, **changes)

    def member(self, log_shape: float) -> Law:
        """The same, as a bare law that may lie far outside the range of real clutter."""
        if self.stretch:
            return Transformed(self.with_shape(1.0), power=math.exp(self.stretch * log_shape))
        return self.with_shape(math.exp(log_shape))

    def log_prior(self, log_shape: Floats) -> Floats:
        """The default prior: the log density of ln shape, up to a constant. That of ln scale is flat."""
        return np.zeros_like(log_shape)

    @property
    def _shape(self) -> float:
        name = fields(self)[1].name
        if not self.known:
            raise InputError(f"{self!r} has no {name} yet: give one, or fit the detector first")
        return float(getattr(self, name))
