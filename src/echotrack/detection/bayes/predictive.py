"""The predictive law of the cell under test, given one window's reference cells."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from echotrack.detection.bayes.censoring import censor, only_censors
from echotrack.detection.bayes.closed import closed_form
from echotrack.detection.bayes.quadrature import nodes
from echotrack.detection.clutter import Clutter, Exponential, Family, Gamma, ParetoI, as_clutter
from echotrack.detection.laws.law import Array, Law, Mixture, Transformed, bounded_log
from echotrack.detection.laws.level import level_law
from echotrack.detection.laws.tilting import Need
from echotrack.detection.power import to_power
from echotrack.detection.ratio import ratio_law
from echotrack.detection.statistics import Mean, OfHalves, OrderStatistic, Statistic, as_statistic
from echotrack.errors import InputError

LogDensity = Callable[[Array], Array]

_DEPTH = 50.0  # Posteriors are followed this many nats down, so that tails are right to about 1e-15.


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
    scale_prior = np.zeros_like if prior is None else _of_logarithm(prior)
    if isinstance(law, Family) and not law.known:
        if prior is None and shape_prior is None and (form := closed_form(law, used, cells.size)):
            return form(*(rows[0] for rows in censor(cells[None], used)))
        log_prior = law.log_prior if shape_prior is None else _of_logarithm(shape_prior)
        return _over_shapes(cells, law, used, None if prior is None else scale_prior, log_prior)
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


def _usable(reference: ArrayLike, statistic: Statistic | None, law: Clutter) -> tuple[Array, Statistic | None]:
    """The cells that exist, and the statistic scaled to their number."""
    cells = np.asarray(to_power(np.asarray(reference), "power"), dtype=np.float64)
    if cells.ndim != 1 or np.isinf(cells).any():
        raise InputError(f"reference must be one row of finite powers, not an array of shape {cells.shape} or with inf")
    # Zero has no logarithm, so it can say nothing of a shape.
    exist = cells > 0 if not law.known or (statistic is None and law != Exponential()) else ~np.isnan(cells)
    if np.unique(cells[cells > 0]).size < (1 if law.known else 2):
        raise InputError(f"{law!r} needs {'a reference cell' if law.known else 'two unequal reference cells'} above 0")
    if statistic is not None:
        statistic.check(cells.size)
        leading = int(exist[: cells.size // 2].sum())
        if not exist.all():
            statistic = statistic.for_cells(int(exist.sum()), cells.size, leading)
            # Greatest-of and smallest-of take the smaller half first.
            return cells[exist][
                :: -1 if isinstance(statistic, OfHalves) and 2 * leading > exist.sum() else 1
            ], statistic
    return cells[exist], statistic


def _over_shapes(
    cells: Array, family: Family, statistic: Statistic | None, scale_prior: LogDensity | None, log_prior: LogDensity
) -> Law:
    (log_cells,), (seen,) = censor(cells[None], statistic)
    if log_cells[0] == log_cells[-1]:
        raise InputError(f"The cells that {statistic} leaves uncensored are all equal, so they tell no shape")

    def posterior(log_shapes: Array) -> tuple[Array, Array]:
        members = map(family.member, log_shapes)
        log_scales, log_weights = np.stack(
            [_scales(m, log_cells, seen, scale_prior or np.zeros_like) for m in members], 1
        )
        return log_scales, log_weights + log_prior(log_shapes)[:, None]

    # A shape that stretches ln power has no natural range, so its range follows the cells' spread.
    bounds = (
        family.stretch * (np.log(log_cells.std()) + np.array([-4, 24])) if family.stretch else np.log(family.shapes)
    )
    log_shapes, log_steps = nodes(lambda at: special.logsumexp(posterior(at)[1], axis=1), *np.sort(bounds), 48, _DEPTH)
    log_scales, log_weights = posterior(log_shapes)
    log_weights += log_steps[:, None]
    if only_censors(statistic) or statistic is None:
        return _mixture(list(map(family.member, log_shapes)), log_scales, log_weights)
    # The cells tell the shape, and the statistic tells the scale.
    laws = [family.with_shape(shape) for shape in np.exp(log_shapes).clip(*family.shapes)]
    log_chances = special.logsumexp(log_weights, axis=1, keepdims=True)
    log_scales, log_weights = np.stack(
        [_scales_given_level(law, statistic, cells, scale_prior or np.zeros_like) for law in laws], axis=1
    )
    return _mixture(laws, log_scales, special.log_softmax(log_weights, axis=1) + log_chances)


def _scales(law: Law, log_cells: Array, seen: int, log_prior: LogDensity) -> tuple[Array, Array]:
    """Values of ln scale and their log posterior weights, given cells of which those past `seen` are censored."""

    def log_posterior(log_scales: Array) -> Array:
        at_unit_scale = log_cells - log_scales[:, None]
        heights = law.log_density(at_unit_scale[:, :seen]).sum(axis=1) + log_prior(log_scales)
        censored = log_cells.size - seen
        return np.asarray(heights + censored * law.log_tail(at_unit_scale[:, -1]) if censored else heights)

    lowest, median, highest = law.log_quantile(np.array([-10.0, 0.0, 10.0]))
    low, high = log_cells.min() - highest - (highest - median), log_cells.max() - lowest + (highest - median)
    with np.errstate(over="ignore"):
        log_scales, log_steps = nodes(log_posterior, low, high, 128, _DEPTH)
        return log_scales, log_steps + log_posterior(log_scales)


def _scales_given_level(law: Clutter, statistic: Statistic, cells: Array, log_prior: LogDensity) -> tuple[Array, Array]:
    level = level_law(statistic, ((law, cells.size),), Need(law))
    return _scales(level, np.array([_log_level(statistic, cells)]), 1, log_prior)


def _mixture(laws: list[Any], log_scales: Array, log_weights: Array) -> Law:
    if not np.isfinite(log_weights.max()):
        raise InputError("No scale makes these reference cells possible under this clutter law and prior")
    return Mixture(laws, log_scales, log_weights)


def _log_level(statistic: Statistic, cells: Array) -> float:
    return float(bounded_log(statistic(cells)))


def _of_logarithm(prior: Any) -> LogDensity:
    """A user's prior for a positive parameter, as the log density of the parameter's logarithm."""
    log_density = getattr(prior, "logpdf", prior)
    if not callable(log_density):
        raise InputError(
            f"A prior must be a frozen SciPy distribution or a function giving a log density, not {prior!r}"
        )

    def of_logarithm(log_value: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(np.fmax(log_density(np.exp(log_value)) + log_value, -np.inf))

    return of_logarithm
