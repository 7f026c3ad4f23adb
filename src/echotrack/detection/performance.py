"""What a detector's design will do: detect targets, lose against a known level, and raise alarms at a clutter edge."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Floats
from echotrack.detection.bayes.per_window import WindowTest
from echotrack.detection.clutter import Clutter, Family, as_clutter
from echotrack.detection.laws.cells import Cells
from echotrack.detection.laws.echo import Echo, summed
from echotrack.detection.laws.law import SCORES, WEIGHTS, Law, Tabulated, bounded_log
from echotrack.detection.laws.level import level_law
from echotrack.detection.laws.tilting import Need
from echotrack.detection.ratio import ratio_law
from echotrack.detection.statistics import Statistic
from echotrack.errors import InputError, refuse_unknown, whole_number

_SNR_RANGE_DB = -60.0, 200.0
_SIMULATED_CELLS = 2**19


class Conditions(TypedDict, total=False):
    """What a detector meets.

    Attributes:
        swerling: How the target's power fluctuates, 0 (not at all) to 4. It is 1 unless given.
        looks: Each cell is the sum of this many independent looks at the clutter, and the threshold is set for that.
        interferers: The number of reference cells, all on one side, that hold other targets of the same kind.
        inr_db: The interferers' mean power over the clutter's (dB). It is the target's SNR unless given.
        clutter: The true law, where it is not the one that the detector assumes, or the detector's has no shape.
    """

    swerling: int
    looks: int
    interferers: int
    inr_db: float | None
    clutter: Any


@dataclass(frozen=True)
class Performance:
    """A detector with n independent reference cells. SNR is the target's mean power over the clutter's, in dB.

    A detector that has learnt its `ratio` law has no `clutter`.
    """

    statistic: Statistic | None
    clutter: Clutter | None
    n: int
    pfa: float
    ratio: Law | None = None

    def pd(self, snr_db: ArrayLike, **conditions: Unpack[Conditions]) -> Any:
        """The probability of detection at each SNR."""
        return _each(self._pd_at(**conditions), snr_db)

    def snr_needed(self, pd: ArrayLike = 0.9, **conditions: Unpack[Conditions]) -> Any:
        """The SNR (dB) that gives each probability of detection. It is infinite where interferers forbid it."""
        return _each(partial(_solve, self._pd_at(**conditions)), pd)

    def cfar_loss(self, pd: ArrayLike = 0.5, **conditions: Unpack[Conditions]) -> Any:
        """How much more SNR (dB) this detector needs than a fixed threshold does in clutter of known law and level."""
        echo = self._echo(conditions.get("clutter"), conditions.get("swerling", 1), conditions.get("looks", 1))
        # A spread too small to matter stands in for none.
        fixed = Tabulated.of_quantiles(np.log(echo.clutter.isf(self.pfa)) + SCORES * 1e-3 * echo.clutter.spread)
        ideal = _each(partial(_solve, partial(echo.over, fixed)), pd)
        return self.snr_needed(pd, **conditions) - ideal

    def roc(self, snr_db: float, pfa: ArrayLike, **conditions: Unpack[Conditions]) -> Any:
        """The probability of detection at one SNR, for each false-alarm rate that might be asked for."""
        return _each(lambda rate: replace(self, pfa=_probability(rate, "pfa")).pd(snr_db, **conditions), pfa)

    def edge_pfa(self, step_db: float, clutter: Any = None) -> Floats:
        """The false-alarm rate as a rise of `step_db` in the clutter's power passes through the window: (n + 2,).

        Entry i has i cells in the new clutter, counted from one end. The cell under test is one from i > n / 2.
        """
        if not abs(step_db) <= 200:
            raise InputError(f"step_db must lie within ±200 dB, not {step_db}")
        law = self._truth(clutter).tabulated
        stepped, rates = law.transformed(10 ** (step_db / 10)), []
        for count in range(self.n + 2):
            tested, inside = (stepped, count - 1) if count > self.n // 2 else (law, count)
            threshold = self._threshold(((stepped, inside), (law, self.n - inside)), 1, Need(tested, self.pfa, 0.02))
            rates.append(np.exp(tested.log_tail(threshold.log_quantile(SCORES))) @ WEIGHTS)
        return np.array(rates)

    def _pd_at(
        self,
        swerling: int = 1,
        looks: int = 1,
        interferers: int = 0,
        inr_db: float | None = None,
        clutter: Any = None,
        **unknown: object,
    ) -> Callable[[float], float]:
        refuse_unknown(unknown, Conditions.__annotations__, "condition")
        echo = self._echo(clutter, swerling, looks)
        if whole_number("interferers", interferers) > self.n:
            raise InputError(f"{interferers} interferers do not fit in {self.n} reference cells")
        if inr_db is not None and np.isnan(inr_db):
            raise InputError("inr_db must be a number of decibels, not NaN")

        def pd_at(snr_db: float) -> float:
            other = echo.law(snr_db if inr_db is None else inr_db) if interferers else echo.clutter
            need = Need(other, 0.05) if interferers else Need(echo.clutter)
            cells = (echo.clutter, self.n - interferers), (other, interferers)
            return echo.over(self._threshold(cells, looks, need), snr_db)

        return pd_at

    def _threshold(self, cells: Cells, looks: int, need: Need) -> Tabulated:
        """The law of the threshold that these reference cells give."""
        cells = tuple((law, count) for law, count in cells if count)
        if isinstance(self.clutter, Family) and self.clutter.per_window:
            return _simulated_threshold(WindowTest(self.clutter, self.statistic), cells, self.pfa)
        assert self.statistic is not None
        ratio = self.ratio if self.clutter is None else ratio_law(self.statistic, summed(self.clutter, looks), self.n)
        assert ratio is not None
        return level_law(self.statistic, cells, need).transformed(ratio.isf(self.pfa))

    def _truth(self, clutter: Any) -> Clutter:
        law = self.clutter if clutter is None else as_clutter(clutter)
        if law is None or not law.known:
            raise InputError("this detector assumes no one law: say what the clutter is, as in clutter=ParetoII(4)")
        return law

    def _echo(self, clutter: Any, swerling: int, looks: int) -> Echo:
        if looks != 1 and (self.clutter is None or not self.clutter.known):
            raise InputError("this detector learns the looks with the clutter: give them there, as in clutter=Gamma(4)")
        return Echo(summed(self._truth(clutter), whole_number("looks", looks, least=1)), swerling)


@lru_cache(maxsize=32)
def _simulated_threshold(test: WindowTest, cells: Cells, pfa: float) -> Tabulated:
    random, n = np.random.default_rng(0), sum(count for _, count in cells)
    rows = max(1024, _SIMULATED_CELLS // n)
    powers = np.hstack(
        [np.exp(law.tabulated.log_quantile(random.standard_normal((rows, count)))) for law, count in cells]
    )
    return Tabulated.of_points(bounded_log(test.threshold(powers, pfa)), np.ones(rows))


def _solve(pd_at: Callable[[float], float], pd: float) -> float:
    from scipy.optimize import brentq

    low, high = (pd_at(snr_db) - _probability(pd, "pd") for snr_db in _SNR_RANGE_DB)
    if low >= 0 or high < 0:
        return -np.inf if low >= 0 else np.inf
    return float(brentq(lambda snr_db: pd_at(snr_db) - pd, *_SNR_RANGE_DB, xtol=1e-4))


def _probability(value: float, name: str) -> float:
    if not 0 < value < 1:
        raise InputError(f"{name} must be a probability between 0 and 1, not {value}")
    return value


def _each(function: Callable[[float], float], values: ArrayLike) -> Any:
    values = np.asarray(values, dtype=np.float64)
    results = [np.nan if np.isnan(value) else function(float(value)) for value in values.flat]
    return np.reshape(results, values.shape)[()]
