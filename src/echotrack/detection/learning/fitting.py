"""Learning the law of cell / level from a sample."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from echotrack.detection import sliding
from echotrack.detection.learning import echoes
from echotrack.detection.learning.clutter import DECIBELS, SCORES, LearntClutter, Region
from echotrack.detection.learning.correlation import clumping, scattered
from echotrack.detection.learning.histogram import Histogram, histograms
from echotrack.detection.learning.regions import find_regions
from echotrack.detection.learning.sample import Sample
from echotrack.detection.learning.tail import fit_tail
from echotrack.detection.statistics import GeometricMean, Statistic
from echotrack.detection.window import Window

PEELS = 4
FEWEST_CELLS = 100  # for a region to have a law of its own
TRIAL_SCORES = np.random.default_rng(0).standard_normal((256, 32))


def learn_clutter(sample: Sample, window: Window, statistic: Statistic) -> LearntClutter:
    """The regions of the sample, and the law in each of a cell over the statistic of its window."""
    empty = echoes.empty_level(sample.power) if sample.power.size else None
    if empty is not None:
        return LearntClutter(fixed_threshold=empty)

    ratios = _Ratios(sample.power, window, statistic)
    layout, labels = sample.regions, sample.labels
    if layout is not None and labels is not None:
        layout, labels = layout + 1, labels + 1
    elif sample.frame_shape is not None:
        labels = find_regions(ratios.log_ratio, ratios.whole, window)
    whole = ratios.without_echoes(None)
    regions = [whole.region(whole.whole, ratios.whole.cells, None)]
    if labels is None:
        return LearntClutter(tuple(regions))

    parts = ratios.without_echoes(labels)
    for label, (before, after) in enumerate(
        zip(*(histograms(r.log_ratio, labels) for r in (ratios, parts)), strict=True)
    ):
        if label:
            regions.append(
                parts.region(after, before.cells, labels == label) if after.cells >= FEWEST_CELLS else regions[0]
            )
    if layout is None:
        layout = _on_frame(labels, sample, regions)
    regions += regions[:1] * (int(layout.max()) + 1 - len(regions))  # The sample may miss a small one.
    return LearntClutter(tuple(regions), layout, layout_given=sample.regions is not None)


def _on_frame(labels: NDArray[np.uint8], sample: Sample, regions: list[Region]) -> NDArray[np.uint8]:
    """The labels for all the frame's rows, with a length of 1 along an axis on which they do not change."""
    for axis in (0, 1):
        if (labels == labels.take([0], axis)).all():
            labels = labels.take([0], axis)
    if len(labels) == 1:
        return labels[0]
    # A row that was not sampled takes the more cautious of its neighbours' laws.
    rows = np.arange(sample.frame_shape[-2]) / sample.row_step
    before, after = labels[rows.astype(int)], labels[np.minimum(np.ceil(rows).astype(int), len(labels) - 1)]
    caution = np.array([region.ratio_db[len(SCORES) // 2] for region in regions])
    return np.where(caution[before] > caution[after], before, after)


class _Ratios:
    """ln(cell / level) for each cell of a sample; NaN where either is missing or zero."""

    def __init__(self, power: NDArray[Any], window: Window, statistic: Statistic) -> None:
        self.power, self.window, self.statistic = power, window, statistic
        zeros = power == 0
        if zeros.any():
            power = np.where(zeros, np.nan, power)
        level, self.references = sliding.level(power, window, statistic)
        with np.errstate(all="ignore"):
            self.log_ratio = np.log(np.divide(power, level, out=level), out=level).astype(np.float32, copy=False)
        self.whole = histograms(self.log_ratio)[0]

    def without_echoes(self, labels: NDArray[np.uint8] | None) -> "_Ratios":
        """The same without extended echoes. Taking the strong ones out lays the weaker ones bare."""
        ratios, margin = self, tuple(max(2, guard) for guard in self.window.guard)
        for _ in range(PEELS):
            parts = [ratios.whole] if labels is None else histograms(ratios.log_ratio, labels)
            limits = np.array([echoes.too_bright(part) for part in parts], np.float32)
            if np.isinf(limits).all():
                break
            found = echoes.extended(ratios.log_ratio > limits[0 if labels is None else labels], margin)
            if not 0 < np.count_nonzero(found & np.isfinite(ratios.log_ratio)) < 0.9 * ratios.whole.cells:
                break
            ratios = _Ratios(np.where(found, np.nan, ratios.power), self.window, self.statistic)
        return ratios

    def region(self, histogram: Histogram, cells_with_echoes: int, inside: NDArray[np.bool_] | None) -> Region:
        """The law of the cells `inside`, whose histogram this is."""
        shape = self.power.shape
        cells = np.unravel_index(scattered(self.power.size, 2**13), shape)
        usable = np.isfinite(self.log_ratio[cells]) & (
            True if inside is None else np.broadcast_to(inside, shape)[cells]
        )
        cells = tuple(index[usable] for index in cells)
        references = (
            1 / np.mean(1 / np.broadcast_to(self.references, shape)[cells]) if usable.any() else self.window.size
        )
        # Zeros among the data are cells that raise no alarm. Those of a border have no data before them.
        zeros = np.count_nonzero(self.power[(*cells[:-1], cells[-1] - 1)] == 0) / (len(cells[0]) + 1)

        clump = clumping(self.log_ratio, self.whole)
        tail = fit_tail(histogram, clump, references)
        log_ratio = _quantiles(histogram, tail, zeros)
        n = min(self.window.size, TRIAL_SCORES.shape[1])
        trials = np.exp(np.interp(TRIAL_SCORES[:, :n], SCORES, log_ratio))
        levels = self.statistic.for_cells(n, self.window.size)(trials.copy())
        return Region(
            ratio_db=tuple(np.round(log_ratio * DECIBELS, 3)),
            mean=float(trials.mean()),
            width=tail.width,
            references=float(references),
            level_variance=float(np.log(levels).var() * n * clump),
            independent_cells=round(histogram.cells / clump),
            echo_share=float(1 - (1 - tail.target_share) * (histogram.cells + 1) / (cells_with_echoes + 1)),
        )


def _quantiles(histogram: Histogram, tail: Any, zeros: float) -> NDArray[np.float64]:
    """The log ratios at SCORES: as counted in the body, and as fitted in the tail."""
    scores = -special.ndtri(np.minimum(special.ndtr(-SCORES) / (1 - zeros), 0.9995))
    shares = special.ndtr(-scores)
    if histogram.cells >= FEWEST_CELLS:
        log_ratio = histogram.exceeded_by(shares * (1 - tail.target_share) + tail.target_share)
        fitted = shares < 0.1
    else:
        log_ratio = tail.median + tail.width * np.log(np.log(shares) / math.log(0.5))
        fitted = shares < 0.4
    log_ratio[fitted] = tail.predictive(scores[fitted])
    # Where the two overlap the tail has the last word.
    log_ratio[fitted] = np.maximum.accumulate(log_ratio[fitted])
    return np.minimum.accumulate(log_ratio[::-1])[::-1]
