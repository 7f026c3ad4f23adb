"""Captures from TI's mmWave radars through a DCA1000: .bin files, with the radar's settings beside them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from echotrack.errors import InputError
from echotrack.formats.described import damaged, described
from echotrack.formats.table import naming
from echotrack.formats.ti.capture import Capture, parts, stem
from echotrack.formats.ti.settings import Profile, Setup, bits, read_setup
from echotrack.options import FrameOptions
from echotrack.radar.chirps import ChirpRecording, Signal
from echotrack.radar.recording import Recording
from echotrack.radar.spectra import range_doppler, total_power
from echotrack.radar.stacks import Stack

__all__ = ["read"]

_SETTINGS_ENDINGS = (".cfg", ".mmwave.json", "_LogFile.txt")
# A packet's number, its length and the bytes before it, which early versions of mmWave Studio left in the file.
_FIRST_PACKET = (1).to_bytes(4, "little") + (1456).to_bytes(4, "little") + bytes(6)


def read(path: Path, options: FrameOptions) -> Recording:
    """The capture in a folder, or the one that a file is part of."""
    with naming(path):
        offered = sorted(path.glob("*.bin")) if path.is_dir() else [path]
        path = offered[0]
        config = options.radar_config or _settings_beside(path)
        with naming(config.name):
            setup = read_setup(config)
            with damaged("its chirps do not add up"):
                profile, transmitters, loops = setup.sequence()
                receivers = bits(setup.receiver_mask)
                settings = _waveform(setup, profile, len(transmitters)) | _board(setup, transmitters, receivers)
                filled = described(options, settings)
        q_first = filled.iq_order == "qi"
        capture = _capture(path, setup, (loops, len(transmitters), len(receivers), profile.samples), options)
        if set(offered) - set(capture.files):
            raise InputError(f"it holds several captures. Name one of {', '.join(file.name for file in offered[:12])}.")
        count, left = divmod(sum(capture.sizes), capture.frame_bytes)
        if not count:
            raise InputError(f"it holds {left:,} bytes, but one frame of {config.name} takes {capture.frame_bytes:,}.")
        shape = (loops, len(transmitters) * len(receivers), profile.samples)
        dtype = np.dtype(np.complex64 if capture.is_complex else np.int16)
        stack = Stack(capture, count, shape, dtype, files=(*capture.files, config))
        board = "xwr1642boost" if max(transmitters) < 2 else "xwr1843boost"
        signal: Signal = "beat and image" if setup.adc_format == 2 else "beat"
        recording = ChirpRecording(stack, described(filled, {"antennas": board}), signal, (transmitters, receivers))
        _check_reading(capture, options, q_first)

    order = f", {'Q before I' if q_first else 'I before Q'}" if capture.is_complex else ""
    recording.facts = {
        "Radar": f"TI through a DCA1000, on {capture.lanes} lanes{order}, set up by {config.name}"
    } | recording.facts
    if not filled.antennas and shape[1] > 1:
        recording.notes.append(f"The antennas are taken to be those of an {board}. For another board, give --antennas.")
    if len(capture.files) > 1:
        recording.notes.append(f"{capture.files[0].name} to {capture.files[-1].name} are read as one capture.")
    if left:
        recording.notes.append(f"The last frame is cut short ({left:,} of {capture.frame_bytes:,} bytes) and left out.")
    if setup.frames and setup.frames != count:
        recording.notes.append(
            f"{config.name} asks for {setup.frames:,} frames, but there are {count:,}. Is it the right one?"
        )
    return recording


def _settings_beside(path: Path) -> Path:
    found = [file for file in sorted(path.parent.iterdir()) if file.name.endswith(_SETTINGS_ENDINGS)]
    found = [file for file in found if not file.name.endswith("_Raw_LogFile.txt")]  # That one counts packets.
    for name in (path.stem, stem(path)):
        for ending in _SETTINGS_ENDINGS:
            if (named := path.with_name(name + ending)) in found:
                return named
    if len(found) != 1:
        beside = (
            f"several lie beside it: {', '.join(file.name for file in found[:12])}" if found else "none lies beside it"
        )
        raise InputError(
            f"a DCA1000 capture needs the radar's .cfg, .mmwave.json or _LogFile.txt, and {beside}. "
            "Add --radar-config FILE."
        )
    return found[0]


def _waveform(setup: Setup, profile: Profile, transmitters: int) -> dict[str, Any]:
    middle = profile.adc_start_time + profile.samples / profile.sample_rate / 2
    return {
        "carrier_frequency": profile.start_frequency + profile.slope * middle,
        "chirp_slope": profile.slope,
        "sample_rate": profile.sample_rate,
        "chirp_period": (profile.idle_time + profile.ramp_time) * transmitters,
        "frame_period": setup.frame_period,
        "transmitters": transmitters,
        "iq_order": "qi" if setup.q_first else "iq",
    }


def _board(setup: Setup, transmitters: list[int], receivers: list[int]) -> dict[str, Any]:
    """The antennas' places and calibration, which a .cfg may list for all four receivers of each transmitter."""
    used = [4 * transmitter + receiver for transmitter in transmitters for receiver in receivers]

    def of_used(values: list[float]) -> Any:
        return np.array(values)[used] if len(values) > max(used, default=0) else None

    bias, *pairs = setup.board.get("compRangeBiasAndRxChanPhase", [0.0])
    real, imaginary, right, up, signs = map(
        of_used,
        (
            pairs[::2],
            pairs[1::2],
            *(setup.board.get(f"ant{name}", []) for name in ("Geometry0", "Geometry1", "PhaseRot")),
        ),
    )
    correction = (1 if imaginary is None else real + 1j * imaginary) * (np.ones(len(used)) if signs is None else signs)
    phases = -np.degrees(np.angle(correction))
    return {
        "antennas": None if right is None or up is None else np.column_stack([right, up]).tolist(),
        "phase_calibration": phases.tolist() if phases.any() else None,
        "range_start": -bias or None,
    }


def _capture(path: Path, setup: Setup, shape: tuple[int, int, int, int], options: FrameOptions) -> Capture:
    if min(shape) < 1 or setup.adc_bits not in (12, 14, 16):
        raise InputError(
            f"its settings ask for {setup.adc_bits} bits and (loops, transmitters, receivers, samples) = {shape}."
        )
    lanes = options.lanes or (4 if setup.interleaved else 2)
    capture = Capture((), (), shape, lanes, setup.adc_format != 0, setup.adc_bits)
    if capture.is_complex and capture.frame_bytes % 8:
        raise InputError("two lanes carry samples in pairs, but its settings give a frame an odd number.")
    files = parts(path, setup.frames * capture.frame_bytes)
    with files[0].open("rb") as file:
        start = file.read(len(_FIRST_PACKET))
    if start == _FIRST_PACKET:
        raise InputError("it still has its packet headers. Run TI's Packet_Reorder_Zerofill on it first.")
    if start.startswith((b"\x93NUMPY", b"PK\x03\x04", b"\x89HDF", b"MATLAB")):
        raise InputError("it is an array file and not a DCA1000 capture. Give it its proper ending.")
    return replace(capture, files=files, sizes=tuple(file.stat().st_size for file in files))


def _check_reading(capture: Capture, options: FrameOptions, q_first: bool) -> None:
    """Refuse where the first frame contradicts a layout that the user has not confirmed."""

    def power(reading: Capture) -> Any:
        samples = reading(0).conj() if q_first else reading(0)
        return total_power(range_doppler(samples, beat=True, keep_static=True)).sum(axis=0, dtype=np.float64) + 1e-9

    def sharpness(profile: Any) -> float:
        return float((profile**2).sum() / profile.sum() ** 2)

    profile = power(capture)
    # The wrong layout scatters each echo over several ranges.
    other = replace(capture, lanes=6 - capture.lanes)
    if not options.lanes and capture.shape[2] == 4 and sharpness(power(other)) > 1.2 * sharpness(profile):
        raise InputError(
            f"its settings imply {capture.lanes} lanes, but its samples look like {other.lanes}. "
            f"Add --lanes {other.lanes}."
        )
    # The receiver's filter cuts off the last tenth of the ranges, which is where swapped I and Q put near echoes.
    tenth = len(profile) // 10
    if capture.is_complex and not options.iq_order and tenth and profile[-tenth:].sum() > 2 * profile[:-tenth].sum():
        raise InputError(
            "its strongest echoes are at the very end of the range, so I and Q look swapped against its settings. "
            f"Add --iq-order {'iq' if q_first else 'qi'}."
        )
