"""Where the clutter's power bends within a window, as over the first cells of range, the window's level is biased."""

import numpy as np
from scipy import ndimage

from echotrack.aliases import Array, Floats
from echotrack.detection import sliding
from echotrack.detection.learning.correlation import scattered
from echotrack.detection.learning.ratios import Ratios

MOST_LINES, MOST_CELLS = 512, 2**17
STEEPEST = 4.5  # the power of range: the radar equation's, and some slack
STEP = 0.1  # widths: 0.4 dB in noise
SIGNIFICANT = 3.5  # times the usual scatter of the profile


def bias(ratios: Ratios) -> Floats:
    """How far the levels fall short of the clutter, in ln power. It broadcasts against the last two axes."""
    total, step = np.zeros((1, 1)), STEP * ratios.histogram.width
    for axis in (-1, -2)[: ratios.window.ndim]:
        if not ratios.window.wrap[axis] and 0 < ratios.window.reach[axis] < ratios.power.shape[axis] <= MOST_CELLS:
            if (along := _bias_along(axis, ratios)).any():
                total = total + np.expand_dims(along, -3 - axis)
    return step * np.round(total / step)


def _bias_along(axis: int, ratios: Ratios) -> Floats:
    """The trend less the level that the window makes of it, within reach of where that matters."""
    profile, window = _profile(np.moveaxis(ratios.power, axis, -1)), ratios.window
    present, reach = np.isfinite(profile), window.reach[axis]
    if present.sum() < reach:
        return np.zeros(0)
    trend = profile.copy()
    trend[present], scatter = _trend(profile[present], reach)
    strip = np.ones([2 * half + 1 for half in np.delete(window.reach, axis)] + [1]) * np.exp(trend)
    level = np.moveaxis(sliding.level(np.moveaxis(strip, -1, axis), window, ratios.statistic)[0], axis, -1)
    short = np.nan_to_num(trend - np.log(level[*np.delete(window.reach, axis)]))
    matters = ndimage.median_filter(short, 5) > max(ratios.histogram.width, SIGNIFICANT * scatter)
    return np.asarray(short * ndimage.maximum_filter(matters, 2 * reach + 1))


def _profile(lines: Array) -> Floats:
    """The mean of the middle half of ln power, at each place along the last axis. NaN where there is none."""
    some = scattered(lines[..., 0].size, min(MOST_LINES, MOST_CELLS // lines.shape[-1]))
    cells = lines[np.unravel_index(some, lines.shape[:-1])]
    usable = (cells > 0) & (cells < np.inf)
    with np.errstate(all="ignore"):
        middle = np.abs((np.arange(len(cells))[:, None] + 0.5) / usable.sum(axis=0) - 0.5) <= 0.25
        logs = np.sort(np.log(np.where(usable, cells, np.nan)), axis=0)
        return np.asarray(logs.sum(axis=0, where=middle, dtype=float) / middle.sum(axis=0))


def _trend(profile: Floats, reach: int) -> tuple[Floats, float]:
    """The profile without the echoes that stand still, and its usual distance from that."""
    trend = ndimage.median_filter(profile, 4 * reach + 1, mode="mirror")
    scatter = float(np.median(np.abs(profile - trend)))
    # A median would take the peak at the start for an echo too. Clutter climbs to it as a power of range.
    floor = trend[: 4 * reach].min()
    for cell in reversed(range(min(2 * reach, len(trend) - 1))):
        excess = max(np.expm1(trend[cell + 1 : cell + 4].max() - floor), scatter) * (1 + 1 / (cell + 0.5)) ** STEEPEST
        trend[cell] = max(trend[cell], min(profile[cell], floor + np.log1p(excess)))
    # Nor is a dip ever an echo.
    return np.minimum(trend, ndimage.maximum_filter(profile, 3) + 2 * scatter), scatter
