"""What was learnt about the clutter: its regions, and the law of cell / level in each."""

import math
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from echotrack.aliases import Array
from echotrack.detection.laws.law import Tabulated
from echotrack.detection.learning.sample import spread_over
from echotrack.detection.ratio import RatioLaw
from echotrack.errors import InputError

SCORES = np.arange(-3, 9.1, 0.5)
"""The normal scores at which a learnt law is kept: from a p-value of 0.999 down to 1e-19."""

DECIBELS = 10 / math.log(10)  # in one unit of ln power
FEWEST_ALARMS = 10  # that must be expected for a rate to count as observed
SIGNIFICANT_BITS = 4  # of the number of reference cells


@dataclass(frozen=True)
class Region:
    """One kind of clutter."""

    ratio_db: tuple[float, ...]
    """The quantiles of cell / level at SCORES."""
    mean: float
    """The mean power for a level of 1."""
    width: float
    """The distance between the quartiles in decibels, over that of noise."""
    references: float
    """The usual number of reference cells behind `ratio_db`."""
    level_variance: float
    """The variance of ln level, times the number of reference cells."""
    independent_cells: int
    """How much there was to learn from."""
    echo_share: float
    """The share of the cells that was taken for targets or other echoes."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "ratio_db", tuple(map(float, self.ratio_db)))
        if len(self.ratio_db) != len(SCORES) or not all(np.diff(self.ratio_db) >= 0):
            raise InputError(f"a region's ratio_db must be {len(SCORES)} rising numbers")
        if not (self.independent_cells >= 0 and self.echo_share <= 1):
            raise InputError("a region's independent_cells must be a count, and its echo_share a share")
        if not all(0 < value < math.inf for value in (self.mean, self.width, self.references, self.level_variance)):
            raise InputError("a region's mean, width, references and level_variance must be positive")

    def ratio_law(self, n: int) -> RatioLaw:
        """The law of cell / level for a cell that has n reference cells."""
        # Cells at edges have hundreds of different n, and close ones can share a law.
        step = 2 ** max(0, int(n).bit_length() - SIGNIFICANT_BITS)
        return _ratio_law(self, round(n / step) * step)

    def raised(self, bias: float) -> "Region":
        """The same clutter, where the level falls short of it by `bias` in ln power."""
        ratio_db = np.round(np.add(self.ratio_db, bias * DECIBELS), 3)
        return replace(self, ratio_db=tuple(ratio_db), mean=self.mean * math.exp(bias))

    @property
    def excess_db(self) -> float:
        """How far the threshold for a pfa of 1e-4 is above the mean power. In noise it is about 10 dB."""
        return float(np.interp(-special.ndtri(1e-4), SCORES, self.ratio_db)) - DECIBELS * math.log(self.mean)


@lru_cache(maxsize=1024)
def _ratio_law(region: Region, n: int) -> RatioLaw:
    log_ratio = np.array(region.ratio_db) / DECIBELS
    usual, actual = region.level_variance / region.references, region.level_variance / n
    # Over a short stretch the law is normal, so variances add. The level is also skewed, like a mean of a few cells.
    slope = np.gradient(log_ratio, SCORES)
    variance = np.maximum(slope**2 + actual - usual, 0.8 * slope**2) + 1e-12
    skew = max(actual**2 - usual**2, 0) / (region.width * variance)
    log_ratio += SCORES * (np.sqrt(variance) - slope) + skew * np.maximum(SCORES, 0) ** 2 / 6
    return RatioLaw(Tabulated.of_quantiles(log_ratio, SCORES), region.mean)


@dataclass(frozen=True, eq=False)
class LearntClutter:
    """Clutter whose law was learnt from the data."""

    regions: tuple[Region, ...] = ()
    """The first is all the data together, and serves where `layout` has no other."""
    layout: Array | None = field(default=None, repr=False)
    """The region of each cell."""
    layout_given: bool = False
    fixed_threshold: float | None = None
    """Where the data has no noise floor: the power above which every cell is an echo."""
    learnt_with: str = ""
    """The window and the statistic for which the law holds."""

    def ratio_law(self, label: int, n: int) -> RatioLaw:
        """The law of cell / level in one region, for a cell that has n reference cells."""
        return self.regions[label].ratio_law(n)

    def labels(self, shape: tuple[int, ...]) -> Array | None:
        """The regions, to broadcast against an array of this shape. None if the first serves everywhere."""
        if self.layout is None:
            return None
        try:
            spread_over(self.layout, shape)
        except InputError:
            if self.layout_given:
                raise
            return None  # The regions that were found mean nothing in a frame of another shape.
        return self.layout

    @property
    def lowest_pfa(self) -> float:
        """The lowest rate that the data showed, below which the tail is extrapolated. NaN without a noise floor."""
        return min(1.0, FEWEST_ALARMS / max(self.regions[0].independent_cells, 1)) if self.regions else math.nan

    def describe(self) -> list[str]:
        """What was learnt, in sentences."""
        if not self.regions:
            return ["The data has no noise floor, so every echo in it is a hit and no false-alarm rate is claimed."]
        whole, parts = self.regions[0], self.regions[1:]
        low, high = (f"{pick(part.excess_db for part in parts or [whole]):.0f}" for pick in (min, max))
        sentences = [
            f"The data holds {self._summary}: one cell in 10,000 is {low if low == high else f'{low} to {high}'} dB "
            "over the mean, against 10 dB in noise."
        ]
        if whole.echo_share >= 5e-4:
            sentences.append(f"{whole.echo_share:.1%} of the cells were set aside as echoes or their surroundings.")
        return [*sentences, f"The data supports a pfa down to {self.lowest_pfa:.0e}; lower ones are extrapolated."]

    def __repr__(self) -> str:
        if not self.regions:
            return "LearntClutter(no noise floor)"
        return f"LearntClutter({self._summary}, seen down to pfa {self.lowest_pfa:.0e})"

    @property
    def _summary(self) -> str:
        excess = self.regions[0].excess_db
        kind = "spiky" if excess > 12 else "noise-like" if excess > 9 else "smooth"
        # Regions that differ only in the bias of their level count as one.
        count = 1 if self.layout is None else len({self.regions[label].width for label in np.unique(self.layout)})
        return f"{kind} clutter" + (f" in {count} regions" if count > 1 else "")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LearntClutter) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.regions, self.fixed_threshold))

    def to_dict(self) -> dict[str, Any]:
        """The same in types that TOML holds."""
        if self.fixed_threshold is not None:
            return {"fixed_threshold": self.fixed_threshold}
        saved: dict[str, Any] = {"regions": [asdict(part) | {"ratio_db": list(part.ratio_db)} for part in self.regions]}
        saved["learnt_with"] = self.learnt_with
        if self.layout is not None:
            flat = self.layout.ravel()
            starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
            runs = zip(flat[starts], np.diff(starts, append=flat.size), strict=True)
            text = " ".join(f"{label}x{length}" for label, length in runs)
            saved["layout"] = {"shape": list(self.layout.shape), "runs": text, "given": self.layout_given}
        return saved

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "LearntClutter":
        """The reverse of `to_dict`."""
        try:
            if "fixed_threshold" in saved:
                if not saved["fixed_threshold"] >= 0:
                    raise ValueError("its fixed_threshold is not a power")
                return cls(fixed_threshold=float(saved["fixed_threshold"]))
            first, *others = (Region(**region) for region in saved["regions"])
            learnt_with = str(saved["learnt_with"])
            if "layout" not in saved:
                return cls((first,), learnt_with=learnt_with)
            shape, runs, given = (saved["layout"][key] for key in ("shape", "runs", "given"))
            labels, lengths = np.array([run.split("x") for run in runs.split()], dtype=np.uint32).T
            if labels.max() > len(others) or not lengths.sum() == math.prod(shape) <= 2**31:
                raise ValueError("its layout does not match its shape and regions")
            layout = np.repeat(labels.astype(np.min_scalar_type(len(others))), lengths).reshape(shape)
            return cls((first, *others), layout, bool(given), learnt_with=learnt_with)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise InputError(f"the saved clutter is damaged: {error}") from error
