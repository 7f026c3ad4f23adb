"""The power of a cell that holds a target as well as clutter.

The two add as complex amplitudes. Over L looks each is a vector of L of them, the cell's power is the squared length of
their sum, and their directions are unrelated. That is exact for one look of any law, and for gamma and K clutter.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from echotrack.aliases import Floats
from echotrack.detection.clutter import Clutter, Exponential, Gamma
from echotrack.detection.laws.law import Tabulated, bounded_log, interpolate_evenly
from echotrack.detection.laws.level import sum_law
from echotrack.errors import InputError

# A Korobov lattice over the clutter's power, the target's and the angle. No two points share a value of any of them.
_POINTS, _GENERATOR = 2**16, 6335
_GRID = np.linspace(-5, 5, 1001)


@dataclass(frozen=True, repr=False)
class _Summed(Clutter):
    law: Clutter
    count: int

    def log_tail(self, log_x: Floats) -> Floats:
        return sum_law(self.law, self.count).log_tail(log_x)

    @property
    def mean(self) -> float:
        return self.count * self.law.mean

    @property
    def looks(self) -> float:
        return self.count * float(getattr(self.law, "looks", 1))


def summed(clutter: Clutter, looks: int) -> Clutter:
    """The law of the sum of independent looks."""
    if looks == 1:
        return clutter
    return Gamma(looks * clutter.mean) if isinstance(clutter, Exponential | Gamma) else _Summed(clutter, looks)


@dataclass(frozen=True)
class Echo:
    """A target of a Swerling case in clutter. SNR is its mean power over the clutter's, in dB."""

    clutter: Clutter
    swerling: int

    def __post_init__(self) -> None:
        if self.swerling not in range(5):
            raise InputError(f"swerling must be 0, 1, 2, 3 or 4, not {self.swerling!r}")
        if self.clutter.mean == np.inf:
            raise InputError(f"{self.clutter!r} has no finite mean power, so an SNR has no meaning in it")

    def over(self, threshold: Tabulated, snr_db: float) -> float:
        """The probability that the cell exceeds an independent threshold."""
        log_powers, weights = self._points(snr_db)
        return float(special.expit(threshold.log_odds_at(log_powers)) @ weights)

    def law(self, snr_db: float) -> Tabulated:
        """The law of the cell's power."""
        # Past 120 dB the clutter no longer matters, and a steady target would leave no spread to tabulate.
        beyond_db = float(np.clip(snr_db, 120, 300)) - 120
        return Tabulated.of_points(*self._points(min(snr_db, 120))).transformed(10 ** (beyond_db / 10))

    def _points(self, snr_db: float) -> tuple[Floats, Floats]:
        clutter, target, cosine, weights = _lattice(self.clutter, self.swerling)
        target = target * 10 ** (np.clip(snr_db, -300, 300) / 20)
        return bounded_log(clutter**2 + target**2 + 2 * clutter * target * cosine), weights


@lru_cache(maxsize=16)
def _lattice(clutter: Clutter, swerling: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Amplitudes of clutter and of a target at 0 dB, the cosines of the angles between them, and weights."""
    steps = np.array([1, _GENERATOR, _GENERATOR**2 % _POINTS])
    points = special.ndtri((np.outer(steps, np.arange(_POINTS)) % _POINTS + 0.5) / _POINTS)
    # False alarms come from far up the clutter's tail, so its normal scores are spread wider, and weighted back.
    clutter_scores, target_scores, angle_scores = scores = points * [[2.5], [1.7], [1.7]] + [[1], [0], [0]]
    looks = max(1.0, getattr(clutter, "looks", 1.0))
    freedom = (0, 1, looks, 2, 2 * looks)[swerling]
    target = Gamma(freedom).from_normal(target_scores) / freedom if freedom else np.ones(_POINTS)
    cosines = 2 * special.betaincinv(looks - 0.5, looks - 0.5, special.ndtr(_GRID)) - 1
    cosine = interpolate_evenly(angle_scores, _GRID, cosines)
    weights = special.softmax((points**2 - scores**2)[[True, freedom > 0, True]].sum(axis=0) / 2)
    return np.sqrt(clutter.from_normal(clutter_scores)), np.sqrt(clutter.mean * target), cosine, weights
