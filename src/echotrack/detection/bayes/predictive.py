"""The predictive law of the cell under test, given one window's reference cells."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from echotrack.aliases import Floats
from echotrack.detection.bayes.censoring import censor, only_censors
from echotrack.detection.bayes.closed import closed_form
from echotrack.detection.bayes.quadrature import nodes
from echotrack.detection.clutter import Clutter, Exponential, Family, Gamma, ParetoI, as_clutter
from echotrack.detection.laws.law import Law, Mixture, Transformed, bounded_log
from echotrack.detection.laws.level import level_law
from echotrack.detection.laws.tilting import Need
from echotrack.detection.ratio import ratio_law
from echotrack.detection.statistics import GeometricMean, Mean, OfHalves, OrderStatistic, Statistic, as_statistic
from echotrack.detection.values import to_power
from echotrack.errors import InputError

_DEPTH = 50.0  # Posteriors are followed this many nats down, so that tails are right to about 1e-15.


class _Prior(NamedTuple):
    """A prior for the logarithm of a parameter, and the ends of its support."""

    log_density: Callable[[Floats], Floats] = np.zeros_like
    low: float = -np.inf
    high: float = np.inf


def predictive(
    reference: ArrayLike, clutter: Any = None, statistic: Any = None, *, prior: Any = None, shape_prior: Any = None
) -> Law:
    """The law of the power in the cell under test, if it holds only clutter like that in the reference cells.

    The result has `pdf(z)`, `sf(z)` (the p-value), `logsf(z)`, `isf(pfa)` (the threshold) and `error`.

    Args:
        reference: The powers of one window's reference cells. NaN is a missing cell.
        clutter: Its law, `Exponential()` unless given. The scale is integrated out, and so is a shape left out.
        statistic: Condition on this function of the cells, rather than on them all. Where the shape is left out, the
            strong cells that it ignores are censored, and the others tell the shape.
        prior: The prior of the scale: a frozen SciPy distribution, or a function that gives the log density.
            The default is 1 / scale, which makes thresholds CFAR.
        shape_prior: The same for a shape left out.

    Example:
        >>> round(float(predictive(np.ones(32), statistic=OrderStatistic(24)).isf(1e-6)), 1)
        14.4
    """
    law = Exponential() if clutter is None else as_clutter(clutter)
    cells, used = _usable(reference, None if statistic is None else as_statistic(statistic), law)
    scale_prior = _Prior() if prior is None else _of_logarithm(prior)
    if isinstance(law, Family) and not law.known:
        if prior is None and shape_prior is None and (form := closed_form(law, used, cells.size)):
            return form(*(rows[0] for rows in censor(cells[None], used)))
        of_shape = _Prior(law.log_prior) if shape_prior is None else _of_logarithm(shape_prior)
        return _over_shapes(cells, law, used, scale_prior, of_shape)
    if shape_prior is not None:
        raise InputError(f"shape_prior is for a shape that is left out, and {law!r} leaves none out")
    if used is None and prior is None:
        used = {Exponential: Mean(), Gamma: Mean(), ParetoI: OrderStatistic(1)}.get(type(law))  # These are sufficient.
    if used is None:
        log_scales, log_weights = _scales(law, bounded_log(cells), cells.size, scale_prior)
    elif prior is None:
        return Transformed(ratio_law(used, law, cells.size), shift=_log_level(used, cells))
    else:
        log_scales, log_weights = _scales_given_level(law, used, cells, scale_prior)
    return _mixture([law], log_scales[None], log_weights[None])


def _usable(reference: ArrayLike, statistic: Statistic | None, law: Clutter) -> tuple[Floats, Statistic | None]:
    """The cells that exist, and the statistic scaled to their number."""
    cells = np.asarray(to_power(reference, "power"), dtype=np.float64)
    if cells.ndim != 1 or np.isinf(cells).any():
        raise InputError(f"reference must be one row of finite powers, not an array of shape {cells.shape} or with inf")
    # Zero has no logarithm, so only a statistic of the powers themselves can use it.
    takes_zeros = law.known and not isinstance(statistic, GeometricMean) and (statistic or law == Exponential())
    exist = cells >= 0 if takes_zeros else cells > 0
    if np.unique(cells[cells > 0]).size < (1 if law.known else 2):
        raise InputError(f"{law!r} needs {'a reference cell' if law.known else 'two unequal reference cells'} above 0")
    if statistic is None:
        return cells[exist], None
    statistic.check(cells.size)
    n, leading = int(exist.sum()), int(exist[: cells.size // 2].sum())
    if isinstance(statistic, OfHalves) and 2 * leading > n:  # These take the smaller half first.
        cells, exist = cells[::-1], exist[::-1]
    return cells[exist], statistic.for_cells(n, cells.size, leading)


def _over_shapes(cells: Floats, family: Family, statistic: Statistic | None, of_scale: _Prior, of_shape: _Prior) -> Law:
    (log_cells,), (seen,) = censor(cells[None], statistic)
    if log_cells[0] == log_cells[-1]:
        raise InputError(f"the cells that {statistic} leaves uncensored are all equal, so they tell no shape")

    def posterior(log_shapes: Floats) -> tuple[Floats, Floats]:
        rules = [_scales(family.member(log_shape), log_cells, seen, of_scale) for log_shape in log_shapes]
        log_scales, log_weights = np.stack(rules, axis=1)
        return log_scales, log_weights + of_shape.log_density(log_shapes)[:, None]

    bounds = np.log(family.shapes)
    if family.stretch:  # Such a shape has no natural range, so its range follows the cells' spread.
        bounds = np.sort(family.stretch * (np.log(log_cells.std()) + np.array([-4, 24])))
    low, high = bounds.clip(of_shape.low, of_shape.high)
    log_shapes, log_steps = nodes(lambda at: special.logsumexp(posterior(at)[1], axis=1), low, high, 48, _DEPTH)
    log_scales, log_weights = posterior(log_shapes)
    log_weights += log_steps[:, None]
    if statistic is None or only_censors(statistic):
        return _mixture([family.member(log_shape) for log_shape in log_shapes], log_scales, log_weights)
    # The cells tell only the shape, and the statistic tells the scale.
    laws = [family.with_shape(shape) for shape in np.exp(log_shapes).clip(*family.shapes)]
    log_chances = special.logsumexp(log_weights, axis=1, keepdims=True)
    log_scales, log_weights = np.stack([_scales_given_level(law, statistic, cells, of_scale) for law in laws], axis=1)
    return _mixture(laws, log_scales, special.log_softmax(log_weights, axis=1) + log_chances)


def _scales(law: Law, log_cells: Floats, seen: int, prior: _Prior) -> tuple[Floats, Floats]:
    """Values of ln scale and their log posterior weights, given cells of which those past `seen` are censored."""

    def log_posterior(log_scales: Floats) -> Floats:
        at_unit_scale = log_cells - log_scales[:, None]
        heights = law.log_density(at_unit_scale[:, :seen]).sum(axis=1) + prior.log_density(log_scales)
        censored = log_cells.size - seen
        return np.asarray(heights + censored * law.log_tail(at_unit_scale[:, -1]) if censored else heights)

    lowest, median, highest = law.log_quantile(np.array([-10.0, 0.0, 10.0]))
    margin = highest - median
    bounds = np.array([log_cells.min() - highest - margin, log_cells.max() - lowest + margin])
    low, high = bounds.clip(prior.low, prior.high)
    with np.errstate(over="ignore"):
        log_scales, log_steps = nodes(log_posterior, low, high, 128, _DEPTH)
        return log_scales, log_steps + log_posterior(log_scales)


def _scales_given_level(law: Clutter, statistic: Statistic, cells: Floats, prior: _Prior) -> tuple[Floats, Floats]:
    level = level_law(statistic, ((law, cells.size),), Need(law))
    return _scales(level, np.array([_log_level(statistic, cells)]), 1, prior)


def _mixture(laws: list[Any], log_scales: Floats, log_weights: Floats) -> Law:
    if not np.isfinite(log_weights.max()):
        raise InputError("no scale makes these reference cells possible under this clutter law and prior")
    return Mixture(laws, log_scales, log_weights)


def _log_level(statistic: Statistic, cells: Floats) -> float:
    return float(bounded_log(statistic(cells)))


def _of_logarithm(prior: Any) -> _Prior:
    """A user's prior for a positive parameter, as one for its logarithm."""
    log_density = getattr(prior, "logpdf", prior)
    if not callable(log_density):
        raise InputError(
            f"a prior must be a frozen SciPy distribution or a function giving a log density, not {prior!r}"
        )

    def of_logarithm(log_value: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(np.fmax(log_density(np.exp(log_value)) + log_value, -np.inf))

    low, high = bounded_log(prior.support() if hasattr(prior, "support") else [0, np.inf])
    return _Prior(of_logarithm, low, high)
