"""Where the clutter's power bends within a window, as over the first cells of range, the window's level is biased."""

from functools import partial

import numpy as np
from scipy import ndimage

from echotrack.aliases import Array, Floats
from echotrack.detection import sliding
from echotrack.detection.learning.correlation import scattered
from echotrack.detection.learning.ratios import Ratios

MOST_LINES, MOST_CELLS = 512, 2**17  # behind a profile
STEEPEST = 4.5  # the power of range: the radar equation's, and some slack
STEP = 0.1  # widths: 0.4 dB in noise
SIGNIFICANT = 3.5  # times the scatter, which is a profile's usual distance from its trend
FLANK = 2  # rows
LUMPY = 1.2  # widths of scatter, in a row of echoes. Speckle has 0.7.


def without_bias(ratios: Ratios) -> Ratios:
    """The same with the levels raised by what they fall short of the clutter: in all lines alike, then in ridges."""
    bias, step = np.zeros(1), STEP * ratios.histogram.width
    for find in partial(_bias_along, -1), partial(_bias_along, -2), _bias_in_ridges:
        if (more := step * np.round(find(ratios) / step)).any():
            bias = bias + more
            ratios = Ratios(ratios.power, ratios.window, ratios.statistic, bias)
    return ratios


def _bias_along(axis: int, ratios: Ratios) -> Floats:
    """The trend less the level that the window makes of it, within reach of a sharp bend. Regions do for mild ones."""
    window, lines = ratios.window, np.moveaxis(ratios.power, axis, -1)
    if -axis > window.ndim or window.wrap[axis] or not 0 < window.reach[axis] < lines.shape[-1] <= MOST_CELLS:
        return np.zeros(1)
    reach, across = window.reach[axis], np.delete(window.reach, axis)
    trend, scatter = _trend(_profile(lines), reach)
    strip = np.moveaxis(np.tile(np.exp(trend), (*2 * across + 1, 1)), -1, axis)
    level = np.moveaxis(sliding.level(strip, window, ratios.statistic)[0], axis, -1)[*across]
    short = np.nan_to_num(trend - np.log(level))
    sharp = _running_median(short, 2) > max(ratios.histogram.width, SIGNIFICANT * scatter)
    short *= ndimage.maximum_filter(sharp, 2 * reach + 1)
    return np.asarray(short if axis == -1 else short[:, None])


def _bias_in_ridges(ratios: Ratios) -> Floats:
    """The trend of the ratios in each Doppler bin or azimuth that is bright from the first cell on, until it fades."""
    frames, reach = ratios.log_ratio, ratios.window.reach[-1]
    spans_rows = ratios.window.wrap == (True, False) and all(ratios.window.reach)
    if not (spans_rows and ratios.histogram.cells and frames.shape[-1] <= MOST_CELLS):
        return np.zeros(1)
    bias, usual = np.zeros(frames.shape[1:]), ratios.histogram.exceeded_by(np.linspace(0.25, 0.75, 9)).mean()
    bright = frames[..., : reach // 2 + 2] > usual + ratios.histogram.width
    # A ridge's flanks are too faint to show in so few cells.
    for row in np.flatnonzero(ndimage.maximum_filter(bright.mean(axis=(0, 2)) > 0.75, 2 * FLANK + 1, mode="wrap")):
        trend, scatter = _trend(_profile(np.exp(frames[:, row])), reach)
        if scatter < LUMPY * ratios.histogram.width:
            trend[reach:] = np.fmin.accumulate(trend[reach:])
            bias[row] = np.fmax(trend - usual, 0)
    return bias


def _profile(lines: Array) -> Floats:
    """The mean of the middle half of ln power, at each place along the last axis. NaN where there is none."""
    some = scattered(lines[..., 0].size, min(MOST_LINES, MOST_CELLS // lines.shape[-1]))
    cells = lines[np.unravel_index(some, lines.shape[:-1])]
    usable = (cells > 0) & (cells < np.inf)
    with np.errstate(all="ignore"):
        middle = np.abs((np.arange(len(cells))[:, None] + 0.5) / usable.sum(axis=0) - 0.5) <= 0.25
        logs = np.sort(np.log(np.where(usable, cells, np.nan)), axis=0)
        return np.asarray(logs.sum(axis=0, where=middle, dtype=float) / middle.sum(axis=0))


def _trend(gappy: Floats, reach: int) -> tuple[Floats, float]:
    """A profile without its echoes, and its scatter. A running median keeps slopes but no peaks."""
    profile, result = gappy[np.isfinite(gappy)], gappy.copy()
    if not profile.size:
        return result, 0.0
    trend = _running_median(profile, 2 * reach)
    scatter, floor = float(np.median(np.abs(profile - trend))), trend[: 4 * reach].min()
    # The peak at the start is put back, as far as clutter could climb to it over the noise. An echo is steeper.
    for cell in reversed(range(min(2 * reach, len(trend) - 1))):
        excess = max(np.expm1(trend[cell + 1 : cell + 4].max() - floor), scatter) * (1 + 1 / (cell + 0.5)) ** STEEPEST
        # Unless it falls from the first cell on, clutter still shows at twice the range. A near target does not.
        far = min(2 * cell + 3, len(trend) - 1)
        shown = np.expm1(trend[far] - floor - 2 * scatter) * ((far + 0.5) / (cell + 0.5)) ** STEEPEST
        excess = min(excess, max(shown, np.expm1(profile[0] - floor + 2 * scatter), 0))
        trend[cell] = max(trend[cell], min(profile[cell], floor + np.log1p(excess)))
    # So are dips, which are never echoes.
    result[np.isfinite(gappy)] = np.minimum(trend, ndimage.maximum_filter(profile, 3) + 2 * scatter)
    return result, scatter


def _running_median(values: Floats, reach: int) -> Floats:
    """Mirrored here, because SciPy 1.15 writes past the end of a line that is shorter than its window."""
    return np.asarray(ndimage.median_filter(np.pad(values, reach, "reflect"), 2 * reach + 1)[reach:-reach])
