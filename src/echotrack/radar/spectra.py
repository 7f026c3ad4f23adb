"""Range and Doppler transforms under a Hann window, and what that window does to a strong echo."""

from functools import lru_cache
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from echotrack.geometry import Floats
from echotrack.radar.linking import Integers
from echotrack.radar.merging import Hits

Spectrum = NDArray[np.complex64]

FEWEST_POINTS = 4  # A window over fewer leaves nothing to transform.
_MAIN_LOBE = 2  # Cells on each side of the peak.
_BESIDE = np.array([-1, 1, 0, 0])
_MOST_PEAKS = 64  # The sidelobes of weaker ones are not looked for.


def range_doppler(samples: NDArray[Any], *, beat: bool, keep_static: bool) -> Spectrum:
    """The spectrum of samples shaped (chirps, antennas, samples), with both axes in the order of an FFT.

    Args:
        beat: Whether the last axis holds an FMCW beat signal. If not, it is range already.
        keep_static: Whether to keep what is the same in every chirp. A single chirp is left as it is.
    """
    chirps, _, count = samples.shape
    kind = np.complex64 if samples.dtype.kind == "c" else np.float32
    with np.errstate(over="ignore", invalid="ignore"):  # A sample that is not finite makes the frame missing.
        cube = np.multiply(samples, _window(chirps, count if beat else 1), dtype=kind, order="C")
        if beat:
            cube = scipy.fft.fft(cube, overwrite_x=True) if kind is np.complex64 else scipy.fft.rfft(cube)
            _remove_constant(cube.T, circular=kind is np.complex64)  # The converter's offset.
        spectrum: Spectrum = scipy.fft.fft(cube, axis=0, overwrite_x=True)
        if chirps > 1 and not keep_static:
            _remove_constant(spectrum, circular=True)
    return spectrum


def total_power(spectrum: Spectrum) -> NDArray[np.float32]:
    """Power summed over the antennas, shaped (Doppler, range), with zero Doppler in the middle."""
    parts = spectrum.view(np.float32)
    squares = np.einsum("dar,dar->dr", parts, parts)
    with np.errstate(over="ignore"):
        return np.asarray(scipy.fft.fftshift(squares[:, ::2] + squares[:, 1::2], axes=0))


@lru_cache(8)
def _window(chirps: int, samples: int) -> NDArray[np.float32]:
    """Scaled so that white noise keeps its power."""
    slow, fast = (np.hanning(size + 1)[:-1] if size > 1 else np.ones(1) for size in (chirps, samples))
    window = np.outer(slow, fast)[:, None, :]
    return np.asarray(window / np.linalg.norm(window), np.float32)


def _remove_constant(spectrum: Spectrum, circular: bool) -> None:
    """Take a constant out along the first axis: under a Hann window it is in bin 0, and half of it in ±1, negated.

    Subtracting the plain mean would instead leave a ghost of every strong mover at zero Doppler.
    """
    for beside in (1, -1) if circular else (1,):
        spectrum[beside] += spectrum[0] / 2
        spectrum[beside] *= np.float32(np.sqrt(12 / 7))  # This bin has lost 5/12 of its noise with the constant.
    spectrum[0] = 0


def without_sidelobes(hits: Hits, power: NDArray[Any], range_period: int) -> Hits:
    """The hits that would still pass their thresholds without what leaks into them from stronger echoes.

    Args:
        power: The frame, shaped (Doppler, range).
        range_period: The length of the range transform, or 0 if there was none.
    """
    amplitude, needed = np.sqrt(hits.power), np.sqrt(np.abs(hits.threshold))
    strong = np.flatnonzero(amplitude > 3 * needed.min(initial=np.inf))
    if not len(strong):
        return hits
    row, column = hits.row[strong, None], hits.column[strong, None]
    around = power[(row + _BESIDE) % len(power), np.clip(column + _BESIDE[::-1], 0, power.shape[1] - 1)]
    peaks = strong[~(around > power[row, column]).any(axis=1)]
    leak = np.zeros_like(amplitude)
    for peak in peaks[np.argsort(-amplitude[peaks])[:_MOST_PEAKS]]:
        share = _envelope(hits.row - hits.row[peak], len(power)) * _envelope(
            hits.column - hits.column[peak], range_period
        )
        leak += np.where(share < 1, share * amplitude[peak], 0)
    return hits.take(amplitude - leak >= needed)


def _envelope(offset: Integers, period: int) -> Floats:
    """The most amplitude at this many cells from a peak, as a share of the peak's. It is 1 in the main lobe."""
    return _envelopes(period)[offset] if period else np.asarray(np.abs(offset) <= _MAIN_LOBE, np.float64)


@lru_cache(8)
def _envelopes(period: int) -> Floats:
    cells = np.minimum(np.arange(period), period - np.arange(period))
    nearest = np.maximum(cells, _MAIN_LOBE) - 0.5  # The echo may lie half a cell from its peak, which then has 0.85.
    return np.where(cells <= _MAIN_LOBE, 1.0, 1 / (0.85 * np.pi * nearest * (nearest**2 - 1)))
