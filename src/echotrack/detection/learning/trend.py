"""Where the clutter's power bends within a window, as over the first cells of range, the window's level is biased."""

import numpy as np
from scipy import ndimage

from echotrack.aliases import Array, Floats
from echotrack.detection import sliding
from echotrack.detection.learning.correlation import scattered
from echotrack.detection.learning.ratios import Ratios

MOST_LINES, MOST_CELLS = 512, 2**17  # behind a profile
STEEPEST = 4.5  # the power of range: the radar equation's, and some slack
STEP = 0.1  # widths: 0.4 dB in noise
SIGNIFICANT = 3.5  # times the profile's usual distance from its trend


def bias(ratios: Ratios) -> Floats:
    """How far the levels fall short of the clutter, in ln power. It broadcasts against the last two axes."""
    total, window, step = np.zeros(1), ratios.window, STEP * ratios.histogram.width
    for axis in (-1, -2)[: window.ndim]:
        fits = not window.wrap[axis] and 0 < window.reach[axis] < ratios.power.shape[axis] <= MOST_CELLS
        if fits and (short := _bias_along(axis, ratios)).any():
            total = total + (short if axis == -1 else short[:, None])
    return step * np.round(total / step)


def _bias_along(axis: int, ratios: Ratios) -> Floats:
    """The trend less the level that the window makes of it, within reach of a sharp bend. Regions do for mild ones."""
    trend, window = _profile(np.moveaxis(ratios.power, axis, -1)), ratios.window
    present, reach, across = np.isfinite(trend), window.reach[axis], np.delete(window.reach, axis)
    if not present.any():
        return np.zeros(1)
    trend[present], scatter = _without_echoes(trend[present], reach)
    strip = np.moveaxis(np.tile(np.exp(trend), (*2 * across + 1, 1)), -1, axis)
    level = np.moveaxis(sliding.level(strip, window, ratios.statistic)[0], axis, -1)[*across]
    short = np.nan_to_num(trend - np.log(level))
    sharp = ndimage.median_filter(short, 5) > max(ratios.histogram.width, SIGNIFICANT * scatter)
    return np.asarray(short * ndimage.maximum_filter(sharp, 2 * reach + 1))


def _profile(lines: Array) -> Floats:
    """The mean of the middle half of ln power, at each place along the last axis. NaN where there is none."""
    some = scattered(lines[..., 0].size, min(MOST_LINES, MOST_CELLS // lines.shape[-1]))
    cells = lines[np.unravel_index(some, lines.shape[:-1])]
    usable = (cells > 0) & (cells < np.inf)
    with np.errstate(all="ignore"):
        middle = np.abs((np.arange(len(cells))[:, None] + 0.5) / usable.sum(axis=0) - 0.5) <= 0.25
        logs = np.sort(np.log(np.where(usable, cells, np.nan)), axis=0)
        return np.asarray(logs.sum(axis=0, where=middle, dtype=float) / middle.sum(axis=0))


def _without_echoes(profile: Floats, reach: int) -> tuple[Floats, float]:
    """The profile's trend, and its usual distance from that. A running median keeps slopes and steps, but no peaks."""
    trend = ndimage.median_filter(profile, 4 * reach + 1, mode="mirror")
    scatter, floor = float(np.median(np.abs(profile - trend))), trend[: 4 * reach].min()
    # The peak at the start is put back, as far as clutter could climb to it over the noise. An echo is steeper.
    for cell in reversed(range(min(2 * reach, len(trend) - 1))):
        excess = max(np.expm1(trend[cell + 1 : cell + 4].max() - floor), scatter) * (1 + 1 / (cell + 0.5)) ** STEEPEST
        trend[cell] = max(trend[cell], min(profile[cell], floor + np.log1p(excess)))
    # So are dips, which are never echoes.
    return np.minimum(trend, ndimage.maximum_filter(profile, 3) + 2 * scatter), scatter
