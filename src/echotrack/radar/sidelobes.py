"""What a strong echo leaks into the other cells of a Hann-windowed spectrum."""

from functools import lru_cache

import numpy as np

from echotrack.aliases import Array, Floats, Integers
from echotrack.radar.merging import Hits
from echotrack.radar.spectra import RESTORED

_MAIN_LOBE = 2  # Bins on each side of a peak.
_MOST_PEAKS = 64  # The sidelobes of weaker ones are not looked for.
_MARGIN = 1.5  # For an echo that drifts through its cell during the frame.
_BESIDE = np.array([-1, 1, 0, 0])


def without_sidelobes(hits: Hits, power: Array, samples: int, mirrored: bool) -> Hits:
    """The hits that would still pass their thresholds without what leaks into them from stronger echoes.

    Args:
        power: The frame, shaped (Doppler, range), with zero Doppler in the middle.
        samples: The length of the range transform, whose bin 1 is the frame's first, or 0 if there was none.
        mirrored: Whether the samples were real, so that each echo has a twin at the opposite Doppler and range.
    """
    amplitude, needed = np.sqrt(hits.power), np.sqrt(np.abs(hits.threshold))
    strong = np.flatnonzero(amplitude > 3 * needed.min(initial=np.inf))
    if not len(strong):
        return hits
    row, column = hits.row[strong, None], hits.column[strong, None]
    around = power[(row + _BESIDE) % len(power), np.clip(column + _BESIDE[::-1], 0, power.shape[1] - 1)]
    peaks = strong[~(around > power[row, column]).any(axis=1)]
    peaks = peaks[np.argsort(-amplitude[peaks])[:_MOST_PEAKS]]

    doppler, ranges = hits.row - len(power) // 2, hits.column + 1
    leak = np.zeros_like(amplitude)
    for sign in (1, -1) if mirrored else (1,):
        across = _share(doppler, sign * doppler[peaks], len(power))
        if samples:
            along = _share(ranges, sign * ranges[peaks], samples)
        else:
            along = 1.0 * (np.abs(ranges - ranges[peaks, None]) <= _MAIN_LOBE)
        share = across * along
        leak += amplitude[peaks] @ np.where((share < 1) | (sign < 0), share, 0)
    return hits.take(amplitude - _MARGIN * leak >= needed)


def _share(bins: Integers, peaks: Integers, length: int) -> Floats:
    """The most amplitude (peaks, bins) in each bin, as a share of each peak's. It is 1 in the main lobe."""
    envelope = _envelope(length)
    shares = envelope[(np.arange(length) - peaks[:, None]) % length]
    if length > 1:  # Removing a constant hands half of bin 0 to the bins beside it.
        beside = shares[:, [1, -1]]
        shares[:, [1, -1]] = np.where(beside < 1, RESTORED * (beside + shares[:, :1] / 2), 1)
    return shares[:, bins]


@lru_cache(8)
def _envelope(length: int) -> Floats:
    """The echo may lie half a bin nearer than its peak, which then has only 0.85 of its amplitude."""
    offset = np.minimum(np.arange(length), length - np.arange(length))
    nearest = np.maximum(offset, _MAIN_LOBE) - 0.5
    return np.where(offset <= _MAIN_LOBE, 1.0, 1 / (0.85 * np.pi * nearest * (nearest**2 - 1)))
