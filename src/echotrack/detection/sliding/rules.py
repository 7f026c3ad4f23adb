"""Rules: how a patch's cells are judged. Each is a detector with nothing left to learn."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

import numpy as np

from echotrack.aliases import Array
from echotrack.detection.bayes.per_window import WindowTest
from echotrack.detection.ratio import RatioLaw
from echotrack.detection.sliding import kernels
from echotrack.detection.sliding.cases import Case
from echotrack.detection.sliding.patch import Patch
from echotrack.detection.statistics import CensoredMean, Mean, Statistic
from echotrack.detection.window import Window

LARGEST = float(np.finfo(np.float32).max)
CHUNK = 2**13  # A law's temporary arrays of this length stay in cache.


@dataclass(eq=False)
class Rule(ABC):
    """Each method gives one value a window; or, where it takes `windows`, one for each of those."""

    window: Window
    statistic: Statistic
    pfa: float
    scale: str
    skip_zeros: bool

    @abstractmethod
    def threshold(self, patch: Patch, windows: Array | None = None) -> Array:
        """In power."""

    @abstractmethod
    def log_tail(self, patch: Patch, windows: Array | None = None) -> Array:
        """The logarithm of the chance that clutter exceeds the cell."""

    @abstractmethod
    def clutter_power(self, patch: Patch, windows: Array) -> Array:
        """The estimate of the clutter's mean power."""

    def mask(self, patch: Patch, more_wanted: bool = False) -> Array:
        """`more_wanted` says that the hits' thresholds will be asked for next."""
        return np.greater(patch.tested, self.threshold(patch), out=patch.array("mask", np.bool_))

    def log_p(self, patch: Patch, windows: Array | None = None) -> Array:
        """`log_tail`, rounded so that it is below ln pfa just where the cell is over its threshold."""
        log_p = self.log_tail(patch, windows)
        kernels.reconcile(_at(patch.tested, windows), self.threshold(patch, windows), math.log(self.pfa), log_p)
        return log_p


@dataclass(eq=False)
class ByRatio(Rule):
    """The threshold is a multiple of the level, which `law(label, statistic, n)` gives."""

    law: Callable[[int, Statistic, int], RatioLaw]

    def __post_init__(self) -> None:
        self._law, self._multiplier = cache(self._find_law), cache(self._find_multiplier)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the caches out of a pickle."""
        return type(self), tuple(getattr(self, item.name) for item in fields(self))

    def _find_law(self, case: Case) -> RatioLaw:
        return self.law(case.label, self.statistic.for_cells(case.n, self.window.size, case.leading), case.n)

    def _find_multiplier(self, case: Case) -> float:
        return min(self._law(case).isf(self.pfa) / self._unit(case), LARGEST) if case.n else math.nan

    def _unit(self, case: Case) -> int:
        """A patch's level over the statistic. The mean is divided here, once a case and not once a window."""
        return case.n if isinstance(self.statistic, Mean) else 1

    def _multipliers(self, patch: Patch) -> Array:
        return patch.cases.spread("multiplier", self._multiplier, patch.dtype)

    def mask(self, patch: Patch, more_wanted: bool = False) -> Array:
        return patch.exceeds(self._multipliers(patch), more_wanted)

    def threshold(self, patch: Patch, windows: Array | None = None) -> Array:
        out = patch.array("threshold") if windows is None else None
        with np.errstate(over="ignore", invalid="ignore"):
            return np.multiply(patch.level(windows), _at(self._multipliers(patch), windows), out=out)

    def log_tail(self, patch: Patch, windows: Array | None = None) -> Array:
        tested, level = _at(patch.tested, windows), patch.level(windows)
        log_p = patch.array("log_p", np.float64) if windows is None else np.empty(len(windows))
        groups = patch.cases.groups(windows)
        with np.errstate(all="ignore"):
            for number, (case, places) in enumerate(groups):
                # For the commonest case, it is quicker to do every window than to pick its own.
                everywhere = number == 0 and 2 * len(places) > len(log_p)
                for start in range(0, len(log_p if everywhere else places), CHUNK):
                    some = slice(start, start + CHUNK) if everywhere else places[start : start + CHUNK]
                    ratio = np.multiply(tested[some], self._unit(case), dtype=np.float64) / level[some]
                    log_p[some] = self._law(case).logsf(ratio)
        return log_p

    def clutter_power(self, patch: Patch, windows: Array) -> Array:
        power = patch.level(windows).astype(np.float64)
        for case, places in patch.cases.groups(windows):
            power[places] *= self._law(case).mean / self._unit(case)
        return power


@dataclass(eq=False)
class PerWindow(Rule):
    """The shape of the clutter is judged from each window's own cells, by `test(statistic)`."""

    test: Callable[[Statistic], WindowTest]

    def threshold(self, patch: Patch, windows: Array | None = None) -> Array:
        threshold = patch.reduce(windows, lambda statistic, cells, _: self.test(statistic).threshold(cells, self.pfa))
        with np.errstate(over="ignore"):
            return threshold.astype(patch.dtype)

    def log_tail(self, patch: Patch, windows: Array | None = None) -> Array:
        return patch.reduce(windows, lambda statistic, cells, tested: self.test(statistic).log_p(cells, tested))

    def clutter_power(self, patch: Patch, windows: Array) -> Array:
        return patch.reduce(windows, lambda _, cells, __: CensoredMean()(cells))


@dataclass(eq=False)
class Fixed(Rule):
    """For data with no noise floor: every cell over one power is a hit, and no probability is claimed."""

    power: float

    def threshold(self, patch: Patch, windows: Array | None = None) -> Array:
        threshold = np.full_like(patch.tested, np.nan)
        patch.layout.crop(threshold)[...] = self.power
        return _at(threshold, windows)

    def log_tail(self, patch: Patch, windows: Array | None = None) -> Array:
        return np.full(len(_at(patch.tested, windows)), np.nan)

    log_p = clutter_power = log_tail


def _at(values: Array, windows: Array | None) -> Array:
    return values if windows is None else values[windows]
