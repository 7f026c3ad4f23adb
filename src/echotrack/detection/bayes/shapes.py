"""Ratio laws for any number of shapes, from those of a few."""

from functools import lru_cache
from typing import Any

import numpy as np

from echotrack.aliases import Floats
from echotrack.detection.clutter import Family
from echotrack.detection.laws.law import Tabulated
from echotrack.detection.ratio import ratio_law
from echotrack.detection.statistics import Statistic

_SCORES = np.arange(-3, 7.1, 0.2)


def ratio_laws(family: Family, statistic: Statistic, n: int, log_shapes: Floats) -> list[Tabulated]:
    """The law of a cell over the statistic of n others, for each shape within the family's range."""
    quantiles = _quantiles(family, statistic, n)(log_shapes) * _stretches(family, log_shapes)
    return [Tabulated.of_quantiles(row, _SCORES) for row in quantiles]


def _stretches(family: Family, log_shapes: Floats) -> Floats:
    return np.exp(family.stretch * log_shapes)[:, None]


@lru_cache(maxsize=256)
def _quantiles(family: Family, statistic: Statistic, n: int) -> Any:
    """The log ratio's quantiles at _SCORES as a smooth function of ln shape. The stretch is taken out of them."""
    from scipy.interpolate import make_interp_spline

    log_shapes = np.log(np.geomspace(*family.shapes, 10 if family.stretch else 24))
    laws = [ratio_law(statistic, family.with_shape(shape), n) for shape in np.exp(log_shapes)]
    quantiles = np.array([law.log_quantile(_SCORES) for law in laws]) / _stretches(family, log_shapes)
    return make_interp_spline(log_shapes, quantiles, k=5)
