"""Statistics: the ways to make one level of a window's reference cells. They know no clutter law."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Array
from echotrack.detection.text import parse
from echotrack.errors import InputError, whole_number


class Statistic(ABC):
    """A function of the reference cells that doubles when they all double."""

    def __call__(self, cells: ArrayLike, axis: int = -1) -> Array:
        """The level of the cells that lie along `axis`."""
        return self._of(np.moveaxis(np.asarray(cells, dtype=np.float64), axis, -1))

    @abstractmethod
    def _of(self, cells: Array) -> Array:
        """The level of the cells along the last axis."""

    def weights(self, n: int) -> Array | None:
        """The weight of each of n sorted cells, if the statistic is their weighted sum."""
        return None

    def check(self, n: int) -> None:  # noqa: B027
        """Refuse a window of n reference cells that this statistic cannot use."""

    def for_cells(self, n: int, total: int, leading: int | None = None) -> "Statistic":
        """What a window uses that has only n of its `total` cells, `leading` of them in its first half."""
        return self


@dataclass(frozen=True)
class Mean(Statistic):
    """Cell averaging: the best in even noise, and the most easily masked by a neighbouring target."""

    def _of(self, cells: Array) -> Array:
        return np.asarray(cells.mean(axis=-1))

    def weights(self, n: int) -> Array:
        return np.full(n, 1 / n)


@dataclass(frozen=True)
class GeometricMean(Statistic):
    """The mean in decibels, which one strong neighbour moves little. Zeros have no logarithm and count as missing."""

    def _of(self, cells: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return np.asarray(np.exp(np.log(np.where(cells == 0, 1, cells)).sum(axis=-1) / (cells != 0).sum(axis=-1)))


@dataclass(frozen=True)
class OfHalves(Statistic):
    """A choice between the means of the window's halves. `halves` holds their sizes, where they are not even."""

    halves: tuple[int, int] | None = field(default=None, kw_only=True)
    choose: ClassVar[np.ufunc]

    def sizes(self, n: int) -> tuple[int, int]:
        """The number of cells in the first half and in the second."""
        return self.halves or (n // 2, n - n // 2)

    def _of(self, cells: Array) -> Array:
        first, _ = self.sizes(cells.shape[-1])
        return np.asarray(self.choose(cells[..., : max(first, 1)].mean(axis=-1), cells[..., first:].mean(axis=-1)))

    def for_cells(self, n: int, total: int, leading: int | None = None) -> Statistic:
        first = n // 2 if leading is None else min(leading, n - leading)
        if first == 0:
            return Mean()
        return type(self)(halves=None if first == n // 2 else (first, n - first))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({f'halves={self.halves}' if self.halves else ''})"


class GreatestOf(OfHalves):
    """The greater of the means of the two halves along the last axis. It keeps false alarms down at a clutter edge."""

    choose = np.fmax


class SmallestOf(OfHalves):
    """The smaller of the means of the two halves along the last axis. A target in one half does not mask."""

    choose = np.fmin


class OfRanks(Statistic):
    """The mean of a run of the sorted cells."""

    @abstractmethod
    def ranks(self, n: int) -> tuple[int, int]:
        """The start and the end of the run, as a slice of n sorted cells."""

    def _of(self, cells: Array) -> Array:
        start, stop = self.ranks(cells.shape[-1])
        return np.asarray(np.sort(cells, axis=-1)[..., start:stop].mean(axis=-1))

    def weights(self, n: int) -> Array:
        start, stop = self.ranks(n)
        weights = np.zeros(n)
        weights[start:stop] = 1 / (stop - start)
        return weights

    def check(self, n: int) -> None:
        self.ranks(n)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, astuple(self)))})"  # type: ignore[call-overload]


@dataclass(frozen=True, repr=False)
class OrderStatistic(OfRanks):
    """The k-th smallest reference cell; 1 is the smallest. Three quarters of the cells is the usual choice."""

    k: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", whole_number("the rank k", self.k, least=1))

    def ranks(self, n: int) -> tuple[int, int]:
        if self.k > n:
            raise InputError(f"{self} needs at least {self.k} reference cells, and the window has {n}")
        return self.k - 1, self.k

    def for_cells(self, n: int, total: int, leading: int | None = None) -> "OrderStatistic":
        return OrderStatistic(max(1, _scaled(self.k, n, total)))


@dataclass(frozen=True, repr=False)
class TrimmedMean(OfRanks):
    """The mean without the `low` smallest and the `high` largest reference cells."""

    low: int
    high: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "low", whole_number("the trim `low`", self.low))
        object.__setattr__(self, "high", whole_number("the trim `high`", self.high))

    def ranks(self, n: int) -> tuple[int, int]:
        if self.low + self.high >= n:
            raise InputError(f"{self} leaves nothing of the window's {n} reference cells")
        return self.low, n - self.high

    def for_cells(self, n: int, total: int, leading: int | None = None) -> Statistic:
        low = min(_scaled(self.low, n, total), n - 1)
        return TrimmedMean(low, min(_scaled(self.high, n, total), n - 1 - low))


@dataclass(frozen=True)
class CensoredMean(Statistic):
    """The mean without the cells above `factor` times the median (the upper one, of an even number of cells)."""

    factor: float = 10.0

    def __post_init__(self) -> None:
        if not isinstance(self.factor, Real) or not 1 <= self.factor < np.inf:
            raise InputError(f"CensoredMean's factor must be a number of 1 or more, not {self.factor!r}")
        object.__setattr__(self, "factor", float(self.factor))

    def _of(self, cells: Array) -> Array:
        median = np.sort(cells, axis=-1)[..., cells.shape[-1] // 2, None]
        kept = cells <= self.factor * median
        return np.asarray(np.where(kept, cells, 0).sum(axis=-1) / kept.sum(axis=-1))


@dataclass(frozen=True)
class Function(Statistic):
    """A user's function `f(cells, axis=-1)`. At an edge it is given the cells that exist, however few."""

    function: Callable[..., Any]

    def _of(self, cells: Array) -> Array:
        try:
            return np.asarray(self.function(cells, axis=-1), dtype=np.float64)
        except (TypeError, ValueError, IndexError) as error:
            raise InputError(
                f"the statistic {self} cannot be called as f(cells, axis=-1) on {cells.shape[-1]} cells "
                f"(a window has fewer at an edge): {error}"
            ) from error

    def check(self, n: int) -> None:
        cells = np.random.default_rng(0).exponential(size=(16, n))
        level = self(cells.copy())
        if level.shape != cells.shape[:1] or not np.all((level > 0) & np.isfinite(level)):
            raise InputError(f"the statistic {self} must reduce the cells along `axis` to one positive number")
        if not all(np.allclose(self(cells * gain), level * gain, rtol=1e-5, atol=0) for gain in (1e-9, 3.0, 1e9)):
            raise InputError(
                f"the statistic {self} does not scale with the data: f(c * cells) must be c * f(cells), "
                "or the false-alarm rate would depend on the clutter's power"
            )

    def __hash__(self) -> int:
        return id(self.function)  # A callable object need not be hashable.

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", repr(self.function))


BUILT_IN = (Mean, GreatestOf, SmallestOf, OrderStatistic, TrimmedMean, CensoredMean, GeometricMean)


def as_statistic(statistic: object) -> Statistic:
    """A statistic from itself, from its text, or from a user's function. `check` tells whether it suits a window."""
    if isinstance(statistic, str):
        statistic = parse(statistic, BUILT_IN, "statistic")
    if isinstance(statistic, Statistic):
        return statistic
    if isinstance(statistic, type) or not callable(statistic):
        raise InputError(f"the statistic must be one such as Mean(), or a function f(cells, axis), not {statistic!r}")
    return Function(statistic)


def _scaled(rank: int, n: int, total: int) -> int:
    """rank × n / total, to the nearest whole number."""
    return (2 * rank * n + total) // (2 * total)
