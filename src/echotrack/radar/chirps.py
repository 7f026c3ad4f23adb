"""Recordings of raw samples from FMCW and pulse-Doppler radars."""

import threading
from collections.abc import Sequence
from math import ceil
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from scipy.constants import speed_of_light

from echotrack import columns
from echotrack.aliases import Complexes
from echotrack.errors import InputError
from echotrack.options.frames import FrameOptions
from echotrack.radar import antennas
from echotrack.radar.angles import AngleFinder
from echotrack.radar.axes import Axis
from echotrack.radar.merging import Hits
from echotrack.radar.profiles import RangeRecording
from echotrack.radar.sidelobes import without_sidelobes
from echotrack.radar.spectra import FEWEST_POINTS, range_doppler, total_power
from echotrack.radar.stacks import Stack

MOST_ANTENNAS = 1024

# What the last axis holds: an FMCW beat signal, the same with its image band, its range transform, or a pulse's echo.
Signal = Literal["beat", "beat and image", "compressed", "pulse"]


class ChirpRecording(RangeRecording):
    """Range-Doppler frames made from a stack of samples shaped (chirps, antennas, samples)."""

    def __init__(
        self,
        stack: Stack,
        options: FrameOptions,
        signal: Signal = "beat",
        used: tuple[Sequence[int], Sequence[int]] | None = None,
        ranges: Axis | None = None,
    ) -> None:
        """`used` lists the board's transmitters, in their turns, and its receivers (from 0), if the file says."""
        chirps, count, samples = stack.shape
        self.signal = signal
        self._recent: dict[int, tuple[int, Complexes]] = {}  # Each thread's last, which `measure` needs after `frame`.
        self._beat = signal in ("beat", "beat and image")
        self._cells = _useful_cells(stack, signal)
        super().__init__(stack, _doppler_axis(chirps, options), ranges or self._range_axis(samples, options), options)
        kind = "complex" if stack.dtype.kind == "c" else "real"
        self.facts["Samples"] = f"{chirps} chirps × {count} antennas × {samples} {kind} samples a frame"
        if options.carrier_frequency:
            self.facts["Carrier"] = f"{options.carrier_frequency / 1e9:.5g} GHz"
        if not self.doppler:
            self.notes.append(f"With under {FEWEST_POINTS} chirps a frame there is no Doppler, and static echoes stay.")
        self.angles = self._angle_finder(count, used) if count > 1 else None
        self.facts["Angles"] = str(self.angles or "none")

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_recent": {}}

    def check_values(self) -> None:
        if self.options.scale or self.options.db_per_count:
            raise InputError(
                "raw samples have no --scale or --db-per-count. For a map, name its axes doppler and range"
            )
        rate, period, samples = self.options.sample_rate, self.options.chirp_period, self.stack.shape[2]
        if self._beat and rate and period and samples > 10 * rate * period:
            raise InputError(
                f"{samples} samples at {rate:g} Hz do not fit a chirp of {period:g} s. Give Hz and seconds"
            )
        if not self._beat and self.stack.dtype.kind != "c":
            raise InputError("Doppler needs complex range cells, and these are real. For power, name the axis time")

    def spectrum(self, index: int) -> Complexes:
        """A frame's complex spectrum, shaped (Doppler, antennas, range), with bin 0 first on both axes."""
        recent = self._recent.get(threading.get_ident())
        if recent and recent[0] == index:
            return recent[1]
        samples = self.stack.read(index)
        # A pulse's phase falls with range, where a beat signal's rises. Swapping I and Q also turns it round.
        if (self.signal == "pulse") != (self.options.iq_order == "qi"):
            samples = samples.conj()
        if not self.doppler:
            samples = samples.mean(axis=0, keepdims=True)
        spectrum = range_doppler(samples, beat=self._beat, keep_static=self.options.keep_static)
        self._recent[threading.get_ident()] = index, spectrum
        return spectrum

    def frame(self, index: int) -> xr.DataArray:
        power = total_power(self.spectrum(index), self._cells)
        if self.doppler and not self.options.keep_static:
            power[len(power) // 2] = np.nan
        return self.labelled(power if self.doppler else power[0])

    def measure(self, index: int, frame: xr.DataArray, hits: pd.DataFrame) -> pd.DataFrame:
        power = np.atleast_2d(frame.data)
        samples = self.stack.shape[2] if self._beat else 0
        cells = without_sidelobes(Hits.of(hits, frame.dims), power, samples, mirrored=self.stack.dtype.kind != "c")
        groups = self.merge(cells)
        if self.angles:
            doppler, ranges = groups.hits.row - len(power) // 2, groups.hits.column + self._cells.start
            groups, directions = self.angles.find(groups, self.spectrum(index)[doppler, :, ranges])
        table = self.place(index, groups)
        carrier, slope = self.options.carrier_frequency, self.options.chirp_slope
        if self.has_range_rate and self.signal != "pulse" and carrier and slope:
            table[columns.RANGE] -= table[columns.RANGE_RATE] * carrier / slope  # The beat holds the Doppler shift too.
        table[columns.RANGE] = np.maximum(table[columns.RANGE], 0)
        if self.angles:
            table |= self.angles.locate(table[columns.RANGE], directions)
        return pd.DataFrame(table | self.describe(groups))

    def _range_axis(self, samples: int, options: FrameOptions) -> Axis:
        rate, slope = options.sample_rate, options.chirp_slope
        if self.signal == "pulse":
            step, needs = rate and speed_of_light / (2 * rate), "--sample-rate, or --range-step"
        elif self._beat:
            step = rate and slope and speed_of_light * rate / (2 * slope * samples)
            needs = "--chirp-slope and --sample-rate, or --range-step"
        else:
            step, needs = None, "--range-step"
        first, beyond = self._cells.start, self._cells.stop
        return Axis.regular("range", beyond - first, options.range_step or step, needs, first, options.range_start or 0)

    def _angle_finder(self, count: int, used: tuple[Sequence[int], Sequence[int]] | None) -> AngleFinder | None:
        layout = self.options.antennas
        board = antennas.board(layout) if isinstance(layout, str) and layout != "line" else None
        turns = self.options.transmitters or (ceil(count / len(board.receivers)) if board else 1)
        if count > MOST_ANTENNAS:
            raise InputError(f"{count:,} antennas are past the limit of {MOST_ANTENNAS:,}. Check --axes")
        if count % turns:
            raise InputError(f"{count} virtual antennas cannot come from {turns} --transmitters")
        if board:
            used = used or (antennas.usual_transmitters(board, turns), range(count // turns))
            return AngleFinder(board.places(*used), board.phases(*used), turns, self.options)
        if layout is None and count not in (2, 4, 8):
            self.notes.append(f"For angles, give the places of the {count} antennas with --antennas.")
            return None
        if layout is None:
            self.notes.append(
                f"The {count} antennas are taken to be in a line, half a wavelength apart, with the phase rising "
                "along it for an echo on the right. If not, give --antennas."
            )
        if count > 4 and not self.options.transmitters:
            self.notes.append("All antennas are taken to be sampled at once. If they take turns, give --transmitters.")
        places = layout if isinstance(layout, tuple) else antennas.line(count, 1 if self.signal == "pulse" else -1)
        if len(places) != count:
            raise InputError(f"--antennas has {len(places)} places, but the data has {count} virtual antennas")
        return AngleFinder(places, (0.0,) * count, turns, self.options)


def _useful_cells(stack: Stack, signal: Signal) -> slice:
    """Bin 0 of a beat signal is its offset, and half the bins of a real one mirror the others."""
    samples = stack.shape[2]
    if signal in ("compressed", "pulse"):
        return slice(0, samples)
    if samples < FEWEST_POINTS:
        raise InputError(f"a chirp of {samples} samples has no range. Check --axes")
    return slice(1, samples if signal == "beat" and stack.dtype.kind == "c" else (samples + 1) // 2)


def _doppler_axis(chirps: int, options: FrameOptions) -> Axis | None:
    if chirps < FEWEST_POINTS:
        return None
    carrier, period = options.carrier_frequency, options.chirp_period
    step = options.doppler_step or (carrier and period and speed_of_light / (2 * carrier * period * chirps))
    needs = "--carrier-frequency and --chirp-period, or --doppler-step"
    return Axis.regular("doppler", chirps, step, needs, -(chirps // 2))
