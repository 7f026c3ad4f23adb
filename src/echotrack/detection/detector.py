"""The sliding-window detector."""

import math
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Self, Unpack

from numpy.typing import ArrayLike

from echotrack import threads
from echotrack.detection import arrays, learning, saving
from echotrack.detection.bayes.per_window import WindowTest
from echotrack.detection.bayes.pooling import fit_shape
from echotrack.detection.clutter import Clutter, Family, as_clutter
from echotrack.detection.learning import Calibration, LearntClutter
from echotrack.detection.performance import Conditions, Performance
from echotrack.detection.ratio import RatioLaw, ratio_law
from echotrack.detection.sliding import Found, rules
from echotrack.detection.statistics import GeometricMean, Mean, OrderStatistic, Statistic, as_statistic
from echotrack.detection.values import SCALES, as_array, as_frames, to_power
from echotrack.detection.window import Window, per_axis
from echotrack.errors import InputError
from echotrack.files import toml_file


@dataclass(frozen=True, repr=False)
class Detector:
    """Compares each cell with the reference cells around it, at a constant false-alarm rate.

    What is left out is learnt by `fit`, and what is given is used as given. A detector never changes, so threads may
    share it; `dataclasses.replace(detector, pfa=1e-3)` gives another. Its methods take NumPy, xarray and Dask arrays,
    and give the same kind and shape back. NaN is a missing cell.

    Args:
        pfa: The probability of a false alarm in each cell.
        train: Reference cells on each side. The window spans the last axis, or as many as the tuples given have
            entries, and the axes before those are a batch.
        guard: Cells on each side between the cell under test and the reference cells.
        wrap: Whether an axis is circular, as Doppler and azimuth are.
        statistic: The level of the reference cells, such as `Mean()`, its text, or a function `f(cells, axis=-1)`.
        clutter: The law of the clutter's power, such as `K(0.5)`, its text, or a frozen SciPy distribution.
        scale: "power", "amplitude" or "db": the scale of real input, and of thresholds. Complex input becomes |z|².
        regions: With `clutter` left out, a label for each cell, in an array that broadcasts against the input. Each
            region's law is learnt apart.
        learnt: The names of what `fit` has filled in, which a second `fit` learns afresh.
    """

    pfa: float = 1e-6
    _: KW_ONLY
    train: Any = None
    guard: Any = None
    wrap: Any = False
    statistic: Any = None
    clutter: Any = None
    scale: str = "power"
    regions: Any = field(default=None, compare=False)
    learnt: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.pfa, Real) or not 0 < float(self.pfa) < 1:
            raise InputError(f"pfa must be a probability between 0 and 1, such as 1e-6, not {self.pfa!r}")
        if (scale := str(self.scale).lower()) not in SCALES:
            raise InputError(f"scale must be one of {', '.join(SCALES)}, not {self.scale!r}")
        train, guard, wrap = per_axis(train=self.train, guard=self.guard, wrap=self.wrap)
        statistic = None if self.statistic is None else as_statistic(self.statistic)
        clutter = self.clutter if isinstance(self.clutter, LearntClutter | None) else as_clutter(self.clutter)
        if self.regions is not None and isinstance(clutter, Clutter):
            raise InputError("regions are the parts whose laws are learnt apart, so leave clutter out")
        if train is not None:
            window = Window(train, guard or (0,) * len(train), wrap)
            if guard is not None and statistic is not None:
                statistic.check(window.size)
            learnt_with = clutter.learnt_with if isinstance(clutter, LearntClutter) and guard is not None else ""
            if learnt_with not in ("", _in_words(window, statistic or GeometricMean())):
                raise InputError(f"this clutter's law holds only for {learnt_with}: fit a new detector")
        # A frozen dataclass can still tidy its own fields.
        vars(self).update(pfa=float(self.pfa), statistic=statistic, clutter=clutter, regions=copy(self.regions))
        vars(self).update(train=train, guard=guard, wrap=wrap, scale=scale)

    @property
    def left_out(self) -> tuple[str, ...]:
        """The names of what `fit` has yet to learn."""
        names = tuple(name for name in ("train", "guard", "clutter") if getattr(self, name) is None)
        pooled = isinstance(self.clutter, Family) and not self.clutter.known and not self.clutter.per_window
        return (*names, "shape") if pooled else names

    @property
    def window(self) -> Window:
        """The reference cells. `window.size` is their number."""
        return self._rule.window

    def fit(self, frames: Any) -> Self:
        """A new detector with what was left out learnt from one array, or from a list of them.

        It reads a fixed sample of about two million cells, so the input may be larger than memory.
        """
        given = self._as_given()
        if not given.left_out:
            return given
        sample = learning.take_sample(
            as_frames(frames), len(self.wrap), partial(to_power, scale=self.scale), given.regions
        )
        window = learning.choose_window(sample, given.train, given.guard, self.wrap)
        statistic, clutter = given._statistic_for(window), given.clutter
        if statistic is not None:
            statistic.check(window.size)
        if clutter is None:
            clutter = replace(
                learning.learn_clutter(sample, window, statistic), learnt_with=_in_words(window, statistic)
            )
        elif "shape" in given.left_out:
            clutter = fit_shape(sample.power, window, clutter, self.pfa)
        learnt = given.left_out + (() if statistic == given.statistic else ("statistic",))
        return replace(
            self, train=window.train, guard=window.guard, statistic=statistic, clutter=clutter, learnt=learnt
        )

    def mask(self, power: Any) -> Any:
        """True where a cell is over its threshold."""
        return self._slide("mask", power)

    def threshold(self, power: Any) -> Any:
        """The value that each cell must exceed, on the input's scale. NaN where a cell has no reference cells."""
        return self._slide("threshold", power)

    def p_value(self, power: Any) -> Any:
        """The chance that clutter alone exceeds each cell, in float64. It is below `pfa` just at the hits."""
        return self._slide("p_value", power)

    def log_p_value(self, power: Any) -> Any:
        """The natural logarithm of `p_value`, which still orders echoes so strong that their p-values are zero."""
        return self._slide("log_p_value", power)

    def find(self, power: Any, spread: threads.Spread = threads.spread) -> Found:
        """The hits alone: their `cells`, `power`, `threshold`, `level` and `log_p`.

        `power` may be anything that can be sliced like an array. It is read a block at a time, so it may be larger
        than memory. `spread(work, blocks)` maps over the blocks, and `work` can be pickled.
        """
        values, labels = self._prepare(power)
        return arrays.find(self._rule, values, labels, spread)

    def calibration(self, power: Any) -> Calibration:
        """The false-alarm rates asked for, against those observed in `power`."""
        return learning.calibration(self.p_value(power), self.clutter)

    def pd(self, snr_db: ArrayLike, **conditions: Unpack[Conditions]) -> Any:
        """The probability of detection at each SNR (dB over the mean clutter power). See `Conditions` for keywords."""
        return self._performance().pd(snr_db, **conditions)

    def snr_needed(self, pd: ArrayLike = 0.9, **conditions: Unpack[Conditions]) -> Any:
        """The SNR (dB) that gives each probability of detection."""
        return self._performance().snr_needed(pd, **conditions)

    def cfar_loss(self, pd: ArrayLike = 0.5, **conditions: Unpack[Conditions]) -> Any:
        """How much more SNR (dB) this detector needs than one that knows the clutter's law and level."""
        return self._performance().cfar_loss(pd, **conditions)

    def roc(self, snr_db: float, pfa: ArrayLike, **conditions: Unpack[Conditions]) -> Any:
        """The probability of detection at one SNR (dB), for each false-alarm rate that might be asked for."""
        return self._performance().roc(snr_db, pfa, **conditions)

    def edge_pfa(self, step_db: float, clutter: Any = None) -> Any:
        """The false-alarm rate as a rise in the clutter's power passes through the window, cell by cell: (N + 2,)."""
        return self._performance().edge_pfa(step_db, clutter)

    def to_dict(self) -> dict[str, Any]:
        """Plain values that TOML or JSON can hold, with a format version."""
        return saving.to_dict(self._settings(), self.learnt)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The detector that `to_dict` describes."""
        return cls(**saving.from_dict(saved))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the detector as TOML."""
        saving.write(self.to_dict(), path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a detector that `save` wrote. Nothing in the file is run."""
        with toml_file(Path(path)) as saved:
            return cls.from_dict(saved)

    def __repr__(self) -> str:
        shown = {name: value for name, value in self._settings().items() if value != getattr(Detector, name)}
        shown = {"pfa": self.pfa} | shown | ({"learnt": self.learnt} if self.learnt else {})
        return f"Detector({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    def _settings(self) -> dict[str, Any]:
        """Those that are set, as a user would write them."""
        settings = {name: getattr(self, name) for name in saving.SETTINGS if getattr(self, name) is not None}
        return {
            name: value[0] if type(value) is tuple and len(value) == 1 else value for name, value in settings.items()
        }

    def _as_given(self) -> Self:
        """The detector as it was before it was fitted."""
        changes: dict[str, Any] = {name: None for name in self.learnt if name != "shape"}
        if "shape" in self.learnt and isinstance(self.clutter, Family):
            changes["clutter"] = self.clutter.with_shape(None)
        if isinstance(self.clutter, LearntClutter) and self.clutter.layout_given:
            changes["regions"] = self.clutter.layout
        return replace(self, learnt=(), **changes)

    def _statistic_for(self, window: Window) -> Any:
        """The one given, or else one that neighbouring targets do not mask. A per-window detector needs none."""
        if self.statistic is not None or (isinstance(self.clutter, Clutter) and self.clutter.per_window):
            return self.statistic
        return OrderStatistic(math.ceil(0.75 * window.size)) if isinstance(self.clutter, Clutter) else GeometricMean()

    @cached_property
    def _rule(self) -> rules.Rule:
        if self.left_out:
            raise InputError(
                f"this detector has yet to learn its {' and '.join(self.left_out)}: use the one that fit(frames) "
                "returns, or echotrack.detect(power)"
            )
        window, clutter = Window(self.train, self.guard, self.wrap), self.clutter
        statistic = self._statistic_for(window)
        common = window, statistic or Mean(), self.pfa, self.scale
        if isinstance(clutter, Family) and clutter.per_window:
            return rules.PerWindow(*common, skip_zeros=True, test=partial(_window_test, clutter, statistic is not None))
        if isinstance(clutter, LearntClutter) and clutter.fixed_threshold is not None:
            return rules.Fixed(*common, skip_zeros=False, power=clutter.fixed_threshold)
        return rules.ByRatio(*common, skip_zeros=isinstance(clutter, LearntClutter), law=partial(_ratio_law, clutter))

    def _performance(self) -> Performance:
        if self.train is None or self.guard is None or self.clutter is None:
            raise InputError("give the detector its train, guard and clutter, or fit it, before asking how it performs")
        window = Window(self.train, self.guard, self.wrap)
        if isinstance(self.clutter, Clutter):
            return Performance(self._statistic_for(window), self.clutter, window.size, self.pfa)
        if self.clutter.fixed_threshold is not None:
            raise InputError("this detector's data had no noise floor, so it has no SNR and no false-alarm rate")
        ratio = self.clutter.ratio_law(0, window.size)
        return Performance(self._statistic_for(window), None, window.size, self.pfa, ratio)

    def _prepare(self, power: Any) -> tuple[Any, Any]:
        """The input as an array that suits the window, and the region of each cell."""
        values = as_array(power)
        self.window.check(values.shape)
        return values, self.clutter.labels(values.shape) if isinstance(self.clutter, LearntClutter) else None

    def _slide(self, result: str, power: Any) -> Any:
        return arrays.slide(self._rule, result, *self._prepare(power))


def _in_words(window: Window, statistic: Statistic) -> str:
    return f"train={list(window.train)}, guard={list(window.guard)}, statistic={statistic}"


def _ratio_law(clutter: Clutter | LearntClutter, label: int, statistic: Statistic, n: int) -> RatioLaw:
    return clutter.ratio_law(label, n) if isinstance(clutter, LearntClutter) else ratio_law(statistic, clutter, n)


def _window_test(family: Family, uses_statistic: bool, statistic: Statistic) -> WindowTest:
    return WindowTest(family, statistic if uses_statistic else None)
