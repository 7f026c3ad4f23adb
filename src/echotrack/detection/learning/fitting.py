"""Learning the law of cell / level from a sample."""

import math

import numpy as np
from scipy import special

from echotrack.aliases import Array, Flags, Floats, Integers
from echotrack.detection.learning import echoes, trend
from echotrack.detection.learning.clutter import DECIBELS, SCORES, LearntClutter, Region
from echotrack.detection.learning.correlation import clumping, scattered
from echotrack.detection.learning.histogram import Histogram
from echotrack.detection.learning.ratios import Ratios
from echotrack.detection.learning.regions import find_regions, with_margins
from echotrack.detection.learning.sample import Sample
from echotrack.detection.learning.tail import Tail, fit_tail
from echotrack.detection.statistics import Statistic
from echotrack.detection.window import Window

FEWEST_CELLS = 100  # for a histogram to show the shape of a law


def learn_clutter(sample: Sample, window: Window, statistic: Statistic) -> LearntClutter:
    """The regions of the sample, and the law in each of a cell over the statistic of its window."""
    empty = echoes.empty_level(sample.power) if sample.power.size else None
    if empty is not None:
        return LearntClutter(fixed_threshold=empty)

    ratios = Ratios(sample.power, window, statistic)
    may_divide = sample.labels is None and sample.frame_shape is not None
    if may_divide:
        ratios = trend.without_bias(ratios)
    clean = ratios.without_echoes()
    clump = clumping(clean.log_ratio, clean.histogram)
    regions = [_region(clean, clean.histogram, True, ratios.histogram.cells, clump)]
    labels = find_regions(ratios, clean, clump) if may_divide else sample.labels

    if labels is not None:
        clean = ratios.without_echoes(labels)
        regions *= 1 + int((labels if sample.regions is None else sample.regions).max(initial=0))
        for label, (before, after) in enumerate(zip(ratios.by_region(labels), clean.by_region(labels), strict=True)):
            if label and after.cells >= FEWEST_CELLS:
                regions[label] = _region(clean, after, labels == label, before.cells, clump)
        if sample.regions is not None:
            return LearntClutter(tuple(regions), sample.regions, layout_given=True)
        caution = np.array([region.ratio_db[len(SCORES) // 2] for region in regions])
        labels = sample.on_frame(with_margins(labels, caution, window), caution)
    return LearntClutter(tuple(regions), labels) if ratios.bias is None else _divided(regions, labels, ratios.bias)


def _divided(regions: list[Region], layout: Array | None, bias: Floats) -> LearntClutter:
    """The clutter with each region divided by the bias of its cells' levels, and each piece's law raised by that."""
    steps, step = np.unique(bias, return_inverse=True)
    labels = 0 if layout is None else layout.astype(np.intp)
    pairs, pieces = np.unique(step + len(steps) * labels, return_inverse=True)
    raised = [regions[pair // len(steps)].raised(steps[pair % len(steps)]) for pair in pairs]
    return LearntClutter((regions[0], *raised), (pieces + 1).astype(np.min_scalar_type(len(raised))))


def _region(ratios: Ratios, histogram: Histogram, inside: Flags | bool, cells: int, clump: float) -> Region:
    """The law of the cells `inside`. They were `cells` with the echoes, and `histogram` is what is left."""
    shape, size = ratios.power.shape, ratios.window.size
    some = np.unravel_index(scattered(ratios.power.size, 2**13), shape)
    usable = np.isfinite(ratios.log_ratio[some]) & np.broadcast_to(inside, shape)[some]
    some = tuple(index[usable] for index in some)
    references = float(1 / np.mean(1 / ratios.references[some])) if usable.any() else size
    # Zeros or a floor among the data raise no alarm. Those of a border are not next to any data.
    zeros = np.count_nonzero(ratios.power[(*some[:-1], some[-1] - 1)] <= ratios.floor) / (len(some[0]) + FEWEST_CELLS)

    tail = fit_tail(histogram, clump, references, math.prod(shape[-ratios.window.ndim :]))
    if tail.spikes.any() and ratios.leave_trails(inside & (ratios.log_ratio > histogram.exceeded_by(0.01))):
        tail = tail._replace(spikes=0 * tail.spikes, target_share=tail.target_share + tail.spikes.sum())
    log_ratio = _quantiles(histogram, tail, zeros)
    return Region(
        ratio_db=tuple(np.round(log_ratio * DECIBELS, 3)),
        mean=float(special.softmax(-(SCORES**2) / 2)[SCORES < 4] @ np.exp(log_ratio[SCORES < 4])),
        width=tail.width,
        references=references,
        level_variance=_level_variance(ratios, some, references, tail.width**2 * clump),
        independent_cells=round(histogram.cells / clump),
        echo_share=float(1 - (1 - tail.target_share) * (histogram.cells + 1) / (cells + 1)),
    )


def _level_variance(ratios: Ratios, cells: tuple[Integers, ...], references: float, expected: float) -> float:
    """The variance of ln level times its number of cells, from windows side by side. `expected` is that of a mean."""
    beside = cells[-1] + 2 * ratios.window.reach[-1] + 1
    inside = beside < ratios.power.shape[-1]
    here = tuple(index[inside] for index in cells)
    with np.errstate(all="ignore"):
        both = np.stack([here[-1], beside[inside]])
        (steps,) = np.diff(np.log(ratios.level[*here[:-1], both]), axis=0)
        if ratios.bias is not None:  # A slope makes steps too, but the same ones in another line.
            (others,) = np.diff(np.log(ratios.level[*(index[::-1] for index in here[:-1]), both]), axis=0)
            steps = (steps - others) / math.sqrt(2)
    steps = steps[np.isfinite(steps)]
    if len(steps) < 10 * FEWEST_CELLS:
        return 2 * expected
    variance = (np.diff(np.quantile(steps, special.ndtr([-1, 1])))[0] / 2) ** 2 / 2
    return float(np.clip(variance * references, expected / 2, 8 * expected))


def _quantiles(histogram: Histogram, tail: Tail, zeros: float) -> Floats:
    """The log ratios at SCORES: as counted in the body, and as fitted in the tail."""
    shares = np.minimum(special.ndtr(-SCORES) / (1 - zeros), 0.9995)
    if histogram.cells >= FEWEST_CELLS:
        log_ratio = histogram.exceeded_by(shares * (1 - tail.target_share) + tail.target_share)
    else:
        log_ratio = tail.median + tail.width * np.log(np.log(shares) / math.log(0.5))
    fitted = shares < 0.1
    log_ratio[fitted] = tail.predictive(-special.ndtri(shares[fitted]))
    return np.minimum.accumulate(log_ratio[::-1])[::-1]  # Where the two overlap, the tail has the last word.
