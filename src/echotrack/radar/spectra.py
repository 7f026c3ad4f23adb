"""Range and Doppler transforms under a Hann window."""

from functools import lru_cache

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from echotrack.aliases import Array, Complexes
from echotrack.compiled import kernel

FEWEST_POINTS = 4  # A window over fewer leaves nothing to transform.
RESTORED = np.sqrt(12 / 7)  # The gain of a bin beside a removed constant, which took 5/12 of its noise along.


def range_doppler(samples: Array, *, beat: bool, keep_static: bool) -> Complexes:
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
    spectrum: Complexes = scipy.fft.fft(cube, axis=0, overwrite_x=True)
    if beat and count > 1:  # The converter's offset.
        _remove_constant(spectrum.T, kind is np.complex64)
    if chirps > 1 and not keep_static:
        _remove_constant(spectrum, True)
    # Where all is removed, only rounding errors are left, and their pattern would be detected.
    if (beat and count > 1 and _all_equal(samples.T)) or (chirps > 1 and not keep_static and _all_equal(samples)):
        spectrum[:] = 0
    return spectrum


def _all_equal(arrays: Array) -> bool:
    """Any noise fails the first, quick test."""
    return bool((arrays[-1] == arrays[0]).all() and (arrays == arrays[0]).all())


def total_power(spectrum: Complexes, cells: slice = slice(None)) -> NDArray[np.float32]:
    """Power in some range cells, summed over the antennas, shaped (Doppler, range) with zero Doppler in the middle."""
    first, beyond, _ = cells.indices(spectrum.shape[2])
    return _total_power(spectrum, first, beyond - first)


@kernel
def _total_power(spectrum: Complexes, first: int, count: int) -> NDArray[np.float32]:
    chirps, antennas, _ = spectrum.shape
    power = np.zeros((chirps, count), np.float32)
    for chirp in range(chirps):
        row = power[(chirp + chirps // 2) % chirps]
        for antenna in range(antennas):
            values = spectrum[chirp, antenna, first:]
            for cell in range(count):
                row[cell] += values[cell].real ** 2 + values[cell].imag ** 2
    return power


@lru_cache(8)
def _window(chirps: int, samples: int) -> NDArray[np.float32]:
    """Scaled so that white noise keeps its power."""
    slow, fast = (np.hanning(size + 1)[:-1] if size > 1 else np.ones(1) for size in (chirps, samples))
    window = np.outer(slow, fast)[:, None, :]
    return np.asarray(window / np.linalg.norm(window), np.float32)


@kernel
def _remove_constant(spectrum: Complexes, circular: bool) -> None:
    """Take a constant out along the first axis: under a Hann window it is in bin 0, and half of it in ±1, negated.

    Subtracting the plain mean would instead leave a ghost of every strong mover at zero Doppler.
    """
    for line in np.ndindex(spectrum.shape[1:]):
        bins = spectrum[:, line[0], line[1]]
        bins[1] = RESTORED * (bins[1] + 0.5 * bins[0])
        if circular:
            bins[-1] = RESTORED * (bins[-1] + 0.5 * bins[0])
        bins[0] = 0
