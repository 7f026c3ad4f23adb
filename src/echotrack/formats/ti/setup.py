"""How a TI radar was set up, and what follows from it."""

from typing import Any, NamedTuple

import numpy as np

from echotrack.errors import InputError

_MOST_CHIRPS = 512  # That a device can hold definitions for.


class Profile(NamedTuple):
    """A chirp's sweep, in Hz and s."""

    start_frequency: float
    idle_time: float
    adc_start_time: float
    ramp_time: float
    slope: float
    samples: int
    sample_rate: float


class Chirp(NamedTuple):
    """The definition of the chirps numbered `first` to `last`. `varies` if it departs from its profile."""

    first: int
    last: int
    profile: int
    varies: bool
    transmitter_mask: int


class Setup(NamedTuple):
    """All that a capture's layout and scale depend on.

    Attributes:
        loop: The numbers of the first and last chirps, which are sent `loops` times a frame.
        frames: The number that were asked for, or 0 for no end.
        adc_format: 0 for real samples, 1 for complex, 2 for complex with the image band.
        interleaved: Whether the receivers take turns sample by sample, as they do on four lanes.
        board: The commands of a .cfg that describe the antennas, each with its numbers.
        antenna_on_package: Whether the file names an xWR6843AOP.
    """

    profiles: dict[int, Profile]
    chirps: list[Chirp]
    loop: tuple[int, int]
    loops: int
    frames: int
    frame_period: float
    receiver_mask: int
    adc_bits: int
    adc_format: int
    q_first: bool
    interleaved: bool
    board: dict[str, list[float]]
    antenna_on_package: bool = False

    def sequence(self) -> tuple[Profile, list[int], int]:
        """The profile, the transmitters (from 0) in their turns, and the number of chirps that each sends a frame."""
        first, last = self.loop
        if not 0 <= first <= last < _MOST_CHIRPS:
            raise InputError(f"a frame cannot be made of chirps {first} to {last}")
        by_number = {
            n: chirp for chirp in self.chirps for n in range(max(chirp.first, first), min(chirp.last, last) + 1)
        }
        if len(by_number) <= last - first:
            raise InputError(f"a frame has chirps {first} to {last}, and not all of those are defined")
        loop = [by_number[number] for number in range(first, last + 1)]
        if any(chirp.varies or chirp.profile != loop[0].profile for chirp in loop):
            raise InputError("the chirps of a frame have different sweeps, which echotrack cannot process")
        masks = [chirp.transmitter_mask for chirp in loop]
        turns = list(dict.fromkeys(masks))
        repeats = len(masks) // len(turns)
        if masks != turns * repeats or (len(turns) > 1 and any(mask.bit_count() != 1 for mask in turns)):
            raise InputError(f"the transmitters must take turns one at a time, but the chirps enable {masks}")
        return self.profiles[loop[0].profile], [(_bits(mask) or [0])[0] for mask in turns], self.loops * repeats

    @property
    def receivers(self) -> list[int]:
        return _bits(self.receiver_mask)

    def settings(self) -> dict[str, Any]:
        """The values of the options that this implies."""
        profile, transmitters, _ = self.sequence()
        middle = profile.adc_start_time + profile.samples / profile.sample_rate / 2
        return {
            "carrier_frequency": profile.start_frequency + profile.slope * middle,
            "chirp_slope": profile.slope,
            "sample_rate": profile.sample_rate,
            "chirp_period": (profile.idle_time + profile.ramp_time) * len(transmitters),
            "frame_period": self.frame_period,
            "transmitters": len(transmitters),
            "iq_order": "qi" if self.q_first else "iq",
        } | self._antennas([4 * transmitter + receiver for transmitter in transmitters for receiver in self.receivers])

    def _antennas(self, used: list[int]) -> dict[str, Any]:
        """Their places and calibration, which a .cfg may list for all four receivers of each transmitter."""

        def listed(values: list[float], otherwise: float) -> Any:
            return np.array(values)[used] if len(values) > max(used, default=0) else np.full(len(used), otherwise)

        places = np.column_stack([listed(self.board.get(f"antGeometry{axis}", []), np.nan) for axis in (0, 1)])
        bias, *pairs = self.board.get("compRangeBiasAndRxChanPhase", [0.0])
        correction = listed(pairs[::2], 1) + 1j * listed(pairs[1::2], 0)
        phases = -np.angle(correction * listed(self.board.get("antPhaseRot", []), 1), deg=True)
        return {
            "antennas": None if np.isnan(places).any() else places,
            "phase_calibration": phases if phases.any() else None,
            "range_start": -bias or None,
        }


def _bits(mask: int) -> list[int]:
    return [bit for bit in range(4) if mask >> bit & 1]
