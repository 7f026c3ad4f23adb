"""What a radar receives in one scan. Noise has a power of 1 throughout."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.fft
from numpy.typing import NDArray
from scipy.constants import speed_of_light

from echotrack import columns as c
from echotrack.aliases import Complexes, Floats
from echotrack.geometry import wrap
from echotrack.radar.spectra import range_doppler, total_power
from echotrack.simulation.echoes import noise, normal_field, phasor, unit_power, with_random_phase
from echotrack.simulation.motion import AMPLITUDE
from echotrack.simulation.scene import Fmcw, Patch, Scanning, Scene

FIELD_OF_VIEW = (-60.0, 60.0)  # degrees: where an FMCW radar's clutter lies, unless it is said
_HANN_LOSS = 2 / 3  # of a tone's SNR, on each axis

Returns = list[tuple[Patch, Complexes]]


def mean_power(patch: Patch, radar: Fmcw | Scanning, rows: Floats, ranges: Floats) -> Floats:
    """A patch's mean power at these range rates or azimuths (degrees), and ranges. They broadcast."""
    inside = np.ones(np.broadcast_shapes(rows.shape, ranges.shape), bool)
    if patch.range_m:
        inside &= (patch.range_m[0] <= ranges) & (ranges < patch.range_m[1])
    if isinstance(radar, Fmcw) and patch.range_rate_mps:
        inside &= (patch.range_rate_mps[0] <= rows) & (rows < patch.range_rate_mps[1])
    if isinstance(radar, Scanning) and patch.azimuth_deg:
        inside &= (rows - patch.azimuth_deg[0]) % 360 < np.ptp(patch.azimuth_deg)
    nearness = radar.reference_range / np.maximum(ranges, radar.range_step)
    return np.asarray(inside * 10 ** (patch.cnr_db / 10) * nearness**patch.falloff)


def clutter_returns(scene: Scene, rng: np.random.Generator) -> Iterator[Returns]:
    """For each scan, every patch with its complex amplitude in each cell of a frame."""
    radar = scene.radar
    means = [mean_power(patch, radar, radar.row_axis[:, None], radar.range_axis) for patch in scene.clutter]
    fields = [np.zeros(mean.shape) for mean in means]
    for scan in range(scene.scans):
        returns = []
        for patch, mean, field in zip(scene.clutter, means, fields, strict=True):
            memory = np.exp(-scene.period / patch.correlation_time) if scan and patch.correlation_time else 0.0
            field[:] = memory * field + np.sqrt(1 - memory**2) * normal_field(field.shape, patch.correlation, rng)
            returns.append((patch, with_random_phase(mean * unit_power(patch.law, field), rng)))
        yield returns


def fmcw_settings(radar: Fmcw) -> dict[str, Any]:
    """What a reader needs to know of the samples. The sweep is sampled for the whole of a chirp."""
    return {
        "carrier_frequency": radar.carrier_frequency,
        "chirp_slope": speed_of_light / (2 * radar.range_step * radar.chirp_period),
        "sample_rate": radar.ranges / radar.chirp_period,
        "chirp_period": radar.chirp_period,
        "transmitters": 1,
        "antennas": np.column_stack([np.arange(radar.antennas), np.zeros(radar.antennas)]),
        "keep_static": True,  # Nothing leaks from the transmitter, and a target may cross at zero range rate.
    }


def fmcw_samples(radar: Fmcw, echoes: pd.DataFrame, clutter: Returns, rng: np.random.Generator) -> Complexes:
    """The beat signal, shaped (chirps, antennas, samples)."""
    chirp, antenna, sample = (np.arange(size) for size in (radar.chirps, radar.antennas, radar.ranges))
    samples = noise((radar.chirps, radar.antennas, radar.ranges), rng)
    for patch, amplitude in clutter:
        # Each cell's clutter comes from one direction, as a breaking wave does.
        sine = np.sin(np.radians(rng.uniform(*patch.azimuth_deg or FIELD_OF_VIEW, amplitude.shape))).astype(np.float32)
        cells = amplitude[:, None] * phasor(sine[:, None] * (antenna[:, None] / -2).astype(np.float32))
        samples += scipy.fft.ifft2(scipy.fft.ifftshift(cells, axes=0), axes=(0, 2), norm="ortho")

    distance, rate, azimuth = (echoes[name].to_numpy()[:, None] for name in (c.RANGE, c.RANGE_RATE, c.AZIMUTH))
    doppler = rate / (2 * radar.max_range_rate)  # Cycles a chirp. It shifts the beat too.
    slow = phasor(doppler * chirp)[:, :, None] * phasor(np.sin(np.radians(azimuth)) * antenna / -2)[:, None]
    fast = phasor((distance / radar.range_step + doppler) * sample / radar.ranges)
    gain = _HANN_LOSS * (radar.chirps * radar.ranges) ** 0.5
    return samples + np.tensordot(slow, fast * echoes[AMPLITUDE].to_numpy()[:, None] / gain, axes=(0, 0))


def fmcw_power(radar: Fmcw, echoes: pd.DataFrame, clutter: Returns, rng: np.random.Generator) -> NDArray[np.float32]:
    """Power shaped (Doppler, range), without range cell 0, which holds only the converter's offset."""
    # A reader of frames cannot take the Doppler shift out of the beat, so it is taken out here.
    shift = echoes[c.RANGE_RATE] / (2 * radar.max_range_rate) * radar.range_step
    samples = fmcw_samples(radar, echoes.assign(**{c.RANGE: echoes[c.RANGE] - shift}), clutter, rng)
    return total_power(range_doppler(samples, beat=True, keep_static=True))[:, 1:]


def scanning_power(
    radar: Scanning, echoes: pd.DataFrame, clutter: Returns, rng: np.random.Generator
) -> NDArray[np.float32]:
    """Power shaped (spokes, ranges). The beam and the pulse are Gaussian, and the pulse is 1.5 cells wide."""
    distance, azimuth = (echoes[name].to_numpy()[:, None] for name in (c.RANGE, c.AZIMUTH))
    across = _response(wrap(np.radians(radar.row_axis - azimuth)) / np.radians(radar.beamwidth_deg))
    along = _response((radar.range_axis - distance) / (1.5 * radar.range_step))
    field = noise((radar.spokes, radar.ranges), rng) + sum(amplitude for _, amplitude in clutter)
    field += (across * echoes[AMPLITUDE].to_numpy()[:, None]).T @ along
    return np.asarray(field.real**2 + field.imag**2)


def _response(widths: Floats) -> NDArray[np.float32]:
    """Amplitude at this many half-power widths from the peak."""
    return np.where(np.abs(widths) < 4, 0.25 ** np.minimum(widths**2, 16), 0).astype(np.float32)
