"""Clutter of known kinds, as complex samples, made without echotrack. The benchmark and the tests share it."""

from functools import partial

import numpy as np
from scipy import ndimage, special


def speckle(rng, shape):
    """Complex Gaussian noise of unit power."""
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0] * np.float32(0.5**0.5)


def noise(rng, shape):
    return rng.standard_exponential(shape, np.float32)


def looks(count, rng, shape):
    return rng.standard_gamma(count, shape, np.float32) / count


def spectrum(window, padding, rng, shape):
    """The power spectrum of noise along the last axis."""
    length = shape[-1] // padding
    samples = speckle(rng, (*shape[:-1], length)) * window(length).astype(np.float32)
    return np.abs(np.fft.fft(samples, shape[-1])) ** 2


def k(order, rng, shape, noise_power=0.0):
    return noise(rng, shape) * (looks(order, rng, shape) + noise_power)


def weibull(order, rng, shape):
    return noise(rng, shape) ** (1 / order)


def log_normal(sigma, rng, shape):
    return np.exp(sigma * rng.standard_normal(shape, np.float32))


def pareto(order, rng, shape):
    return np.expm1(noise(rng, shape) / order)


def spiked(share, gain, rng, shape):
    """Noise that is `gain` times as strong in a share of the cells."""
    return noise(rng, shape) * np.where(rng.random(shape) < share, np.float32(gain), 1)


def textured(order, length, rng, shape, noise_power=0.0, axes=(-1,)):
    """K clutter whose texture is correlated over about `length` cells."""
    field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), length / 2, mode="wrap", axes=axes)
    grid = np.linspace(-6, 6, 241)
    log_texture = np.interp(field / field.std(), grid, np.log(special.gammainccinv(order, special.ndtr(-grid)) / order))
    return noise(rng, shape) * (np.exp(log_texture).astype(np.float32) + noise_power)


def falling(rng, shape):
    """Noise whose level falls by 40 dB with the fourth power of range."""
    return noise(rng, shape) * np.linspace(1, 10, shape[-1], dtype=np.float32) ** -4


def log_video(rng, shape):
    """Noise recorded in whole steps of 0.5 dB, with all that is 5 dB or more below its mean cut off."""
    return 10 ** (np.round(20 * np.log10(np.maximum(noise(rng, shape), 10**-0.5))) / 20)


def quantised(rng, shape):
    """Noise whose amplitude is recorded in whole numbers, about 2% of them zero."""
    return np.round(3.5 * np.sqrt(noise(rng, shape))) ** 2


def sea_within(sea, rng):
    """Noise, with spiky sea 10 dB over it where `sea` is True."""
    power = noise(rng, sea.shape)
    power[sea] *= 1 + 10 * looks(0.5, rng, np.count_nonzero(sea))
    return power


def half_sea(rng, shape):
    """The sea is the first half of the last axis."""
    return sea_within(np.broadcast_to(np.arange(shape[-1]) < shape[-1] // 2, shape), rng)


def with_ridge(rng, shape):
    """Range-Doppler frames of noise, with spiky clutter up to 20 dB over it in the five middle Doppler bins."""
    power, ridge = noise(rng, shape), np.s_[..., shape[-2] // 2 - 2 : shape[-2] // 2 + 3, :]
    power[ridge] *= 1 + np.array([[10], [50], [100], [50], [10]]) * looks(0.5, rng, power[ridge].shape)
    return power


def with_fading_ridge(rng, shape):
    """The same bins hold clutter that starts up to 60 dB over the noise, and falls with the cube of range."""
    power, ridge = noise(rng, shape), np.s_[..., shape[-2] // 2 - 2 : shape[-2] // 2 + 3, :]
    power[ridge] *= 1 + np.array([[1], [5], [10], [5], [1]]) * 1e5 / np.arange(1, shape[-1] + 1) ** 3
    return power


_RANGE = np.arange(1.0, 257)
RANGE_PROFILES = {  # the mean power in each of 256 cells
    "R⁻²": 1 + 1e3 / _RANGE**2,
    "R⁻⁴": 1 + 1e9 / _RANGE**4,
    "R⁻³ after six blank cells": 1 + 1e6 / _RANGE**3 * (_RANGE > 6),
    "R⁻⁴ through a high-pass filter": 1 + 1e7 * _RANGE**2 / (5**6 + _RANGE**6),
    "A filter's roll-off": 1e-4 + 1 / (1 + (_RANGE / 225) ** 60),
}

CLUTTER = {
    "Noise": noise,
    "2 looks": partial(looks, 2),
    "4 looks": partial(looks, 4),
    "10 looks": partial(looks, 10),
    "Hann": partial(spectrum, np.hanning, 1),
    "Hann, padded 2×": partial(spectrum, np.hanning, 2),
    "Blackman": partial(spectrum, np.blackman, 1),
    "Blackman, padded 4×": partial(spectrum, np.blackman, 4),
    "K(0.3)": partial(k, 0.3),
    "K(1)": partial(k, 1),
    "K(10)": partial(k, 10),
    "K(0.3) + noise": partial(k, 0.3, noise_power=1.0),
    "K(1) + noise": partial(k, 1, noise_power=0.1),
    "K(10) + noise": partial(k, 10, noise_power=1.0),
    "Weibull(0.6)": partial(weibull, 0.6),
    "Log-normal(1.2)": partial(log_normal, 1.2),
    "Pareto II(2.5)": partial(pareto, 2.5),
    "Pareto II(6)": partial(pareto, 6),
    "K(1), texture 8 cells": partial(textured, 1, 8),
    "K(0.5) + noise, texture 30 cells": partial(textured, 0.5, 30, noise_power=0.3),
    "Level falls 40 dB": falling,
    "Log video": log_video,
    "Quantised amplitude": quantised,
}


def with_targets(power, threshold, rng, share=0.01, above_db=(3, 25), fluctuating=True):
    """The power with targets in a share of the cells, `above_db` over `threshold` on average, and where they are."""
    where = rng.random(power.shape) < share
    count = int(where.sum())
    strength = threshold[where] * 10 ** (rng.uniform(*above_db, count) / 10)
    echo = speckle(rng, (count,)) if fluctuating else np.exp(2j * np.pi * rng.random(count))
    power = power.copy()
    power[where] = np.abs(np.sqrt(power[where]) + np.sqrt(strength) * echo) ** 2
    return power, where
