"""How strong echoes are: the radar equation, a target's fluctuation, and clutter."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike
from scipy.constants import Boltzmann, speed_of_light

from echotrack.aliases import Complexes, Floats
from echotrack.detection.clutter import Clutter, as_clutter
from echotrack.errors import InputError

Seed = int | np.random.Generator | None

_NOISE_TEMPERATURE = 290  # K


def radar_equation(
    range_m: ArrayLike,
    rcs: ArrayLike = 1.0,
    *,
    power: float,
    gain_db: float,
    frequency: float,
    integration_time: float,
    losses_db: float = 0.0,
) -> Floats:
    """The SNR (dB) of a target of `rcs` (m²) at `range_m`, for one antenna that both sends and receives.

    Args:
        range_m: The target's range (m).
        rcs: Its radar cross-section (m²).
        power: What is sent (W).
        gain_db: The antenna's gain, one way.
        frequency: The carrier (Hz).
        integration_time: The length of the pulse, or of all the chirps that are added coherently (s).
        losses_db: The noise figure and every other loss.
    """
    energy = power * integration_time * np.multiply(rcs, (speed_of_light / frequency) ** 2)
    spreading = (4 * np.pi) ** 3 * np.asarray(range_m, float) ** 4
    return np.asarray(10 * np.log10(energy / (spreading * Boltzmann * _NOISE_TEMPERATURE)) + 2 * gain_db - losses_db)


def echo_amplitudes(snr_db: ArrayLike, swerling: int = 1, seed: Seed = None) -> Complexes:
    """A complex amplitude for each `snr_db`, with that mean power over 1 and a random phase.

    Swerling 0 is steady, 1 and 2 have exponential power, and 3 and 4 have chi-squared power of four degrees.
    Each draw is one look, so 2 is the same as 1, and 4 as 3.
    """
    if swerling not in range(5):
        raise InputError(f"swerling must be 0, 1, 2, 3 or 4, not {swerling!r}")
    rng, power = np.random.default_rng(seed), 10 ** (np.asarray(snr_db, float) / 10)
    if looks := (swerling + 1) // 2:
        power = power * rng.gamma(looks, 1 / looks, power.shape)
    return with_random_phase(power, rng)


def clutter_map(
    clutter: Any, shape: int | tuple[int, ...], correlation: float | Sequence[float] = 0.0, seed: Seed = None
) -> Floats:
    """Clutter power with exactly this law in every cell, and a mean of 1 (a median of 1 if the law has no mean).

    Args:
        clutter: A law such as `K(0.5)`, the same as text, or a frozen SciPy distribution.
        shape: The array's shape.
        correlation: The distance (cells) at which correlation falls to 1/e, for the last axis or for each of the
            last axes. It is that of the normal field which is mapped onto the law.
        seed: The same seed gives the same map.
    """
    return unit_power(known_law(clutter), normal_field(shape, correlation, np.random.default_rng(seed)))


def known_law(clutter: Any) -> Clutter:
    law = as_clutter(clutter)
    if not law.known:
        raise InputError(f"{law!r} cannot be simulated without its shape, as in {type(law).__name__}(2)")
    return law


def unit_power(law: Clutter, normal: Floats) -> Floats:
    """Standard normal values as powers of the law, with a mean of 1, or else a median of 1."""
    return law.from_normal(normal) / (law.mean if np.isfinite(law.mean) else float(law.isf(0.5)))


def normal_field(
    shape: int | tuple[int, ...], correlation: float | Sequence[float], rng: np.random.Generator
) -> Floats:
    """Standard normal values whose correlation at a lag d is exp(−(d / correlation)²), around each axis's ends too."""
    field, lengths = rng.standard_normal(shape), np.atleast_1d(correlation)
    if len(lengths) > field.ndim or not (np.isfinite(lengths) & (lengths >= 0)).all():
        raise InputError(f"correlation must be a length of 0 or more for at most {field.ndim} axes, not {correlation}")
    for axis, length in enumerate(lengths, field.ndim - len(lengths)):
        if length and field.size:
            size = field.shape[axis]
            lags = np.minimum(np.arange(size), size - np.arange(size))
            spectrum = scipy.fft.fft(np.exp(-((lags / length) ** 2))).real.clip(0)
            gain = np.sqrt(spectrum / spectrum.mean())[: size // 2 + 1]
            field = scipy.fft.irfft(scipy.fft.rfft(field.swapaxes(axis, -1)) * gain, size).swapaxes(axis, -1)
    return field


def noise(shape: tuple[int, ...], rng: np.random.Generator) -> Complexes:
    """Complex normal values of mean power 1."""
    return (rng.standard_normal((*shape, 2), np.float32) * np.float32(0.5**0.5)).view(np.complex64)[..., 0]


def with_random_phase(power: Floats, rng: np.random.Generator) -> Complexes:
    return np.asarray(np.sqrt(power).astype(np.float32) * phasor(rng.random(np.shape(power), np.float32)))


def phasor(cycles: ArrayLike) -> Complexes:
    """exp(2πj · cycles), several times as fast as the complex exponential."""
    angle = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1).view(np.complex64)[..., 0]
