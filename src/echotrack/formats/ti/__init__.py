"""Captures from TI's mmWave radars through a DCA1000: .bin files, with the radar's settings beside them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from echotrack.aliases import Floats
from echotrack.errors import InputError, damaged, naming
from echotrack.files import matching, radar_text
from echotrack.formats.described import described
from echotrack.formats.ti.capture import Capture, parts, stem
from echotrack.formats.ti.settings import parse_setup
from echotrack.formats.ti.setup import Profile, Setup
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
        offered = matching(path, "*.bin") if path.is_dir() else [path]
        config = options.radar_config or _settings_beside(offered[0])
        text = radar_text(config)
        with naming(config.name), damaged("it is not a whole .cfg, .mmwave.json or mmWave Studio log"):
            setup = parse_setup(text)
            profile, transmitters, loops = setup.sequence()
            filled = described(options, setup.settings())
        capture = _capture(
            offered[0], setup, (loops, len(transmitters), len(setup.receivers), profile.samples), options
        )
        if set(offered) - set(capture.files):
            raise InputError(f"it holds several captures. Name one of {_names(offered)}")
        size = sum(capture.sizes)
        if size < capture.frame_bytes:
            raise InputError(f"it holds {size:,} bytes, but one frame of {config.name} takes {capture.frame_bytes:,}")

        shape = (loops, len(transmitters) * len(setup.receivers), profile.samples)
        dtype = np.dtype(np.complex64 if capture.is_complex else np.int16)
        stack = Stack(capture, size // capture.frame_bytes, shape, dtype, files=(*capture.files, config))
        board = _usual_board(setup, profile, transmitters)
        signal: Signal = "beat and image" if setup.adc_format == 2 else "beat"
        recording = ChirpRecording(
            stack, described(filled, {"antennas": board}), signal, (transmitters, setup.receivers)
        )
        recording.notes += _doubts(capture, options, filled.iq_order == "qi")

    recording.facts = {"Radar": f"TI on {capture.lanes} lanes of a DCA1000, set up by {config.name}"} | recording.facts
    if not filled.antennas and recording.angles:
        recording.notes.append(f"The antennas are taken to be those of an {board}. For another board, give --antennas.")
    if len(capture.files) > 1:
        recording.notes.append(
            f"{capture.files[0].name} to {capture.files[-1].name} are read as one capture. To part them, rename one."
        )
    if left := size % capture.frame_bytes:
        recording.notes.append(f"The last frame is cut short ({left:,} of {capture.frame_bytes:,} bytes) and left out.")
    if setup.frames not in (0, stack.count):
        recording.notes.append(f"{config.name} asks for {setup.frames:,} frames, but there are {stack.count:,}.")
    return recording


def _usual_board(setup: Setup, profile: Profile, transmitters: list[int]) -> str:
    if setup.antenna_on_package:
        return "xwr6843aop"
    if profile.start_frequency < 70e9:
        return "xwr6843isk"
    return "xwr1642boost" if max(transmitters) < 2 else "xwr1843boost"


def _names(files: list[Path]) -> str:
    return ", ".join(file.name for file in files[:12])


def _settings_beside(path: Path) -> Path:
    found = [file for ending in _SETTINGS_ENDINGS for file in matching(path.parent, f"*{ending}")]
    found = [file for file in found if not file.name.endswith("_Raw_LogFile.txt")]  # That one counts packets.
    for name in (path.stem, stem(path)):
        for file in found:
            if file.name.lower() in [(name + ending).lower() for ending in _SETTINGS_ENDINGS]:
                return file
    if len(found) != 1:
        beside = f"several lie beside it: {_names(found)}" if found else "none lies beside it"
        raise InputError(
            f"a DCA1000 capture needs the radar's .cfg, .mmwave.json or _LogFile.txt, and {beside}. "
            "Add --radar-config FILE"
        )
    return found[0]


def _capture(path: Path, setup: Setup, shape: tuple[int, int, int, int], options: FrameOptions) -> Capture:
    if min(shape) < 1 or setup.adc_bits not in (12, 14, 16):
        raise InputError(
            f"its settings ask for {setup.adc_bits} bits and (loops, transmitters, receivers, samples) = {shape}"
        )
    lanes = options.lanes or (4 if setup.interleaved else 2)
    capture = Capture((), (), shape, lanes, setup.adc_format != 0, setup.adc_bits)
    if capture.is_complex and capture.frame_bytes % 8:
        raise InputError("two lanes carry samples in pairs, but its settings give a frame an odd number")
    files = parts(path, setup.frames * capture.frame_bytes)
    with files[0].open("rb") as file:
        start = file.read(len(_FIRST_PACKET))
    if start == _FIRST_PACKET:
        raise InputError("it still has its packet headers. Run TI's Packet_Reorder_Zerofill on it first")
    if start.startswith((b"\x93NUMPY", b"PK\x03\x04", b"\x89HDF", b"MATLAB")):
        raise InputError("it is an array file and not a DCA1000 capture. Give it its proper ending")
    return replace(capture, files=files, sizes=tuple(file.stat().st_size for file in files))


def _doubts(capture: Capture, given: FrameOptions, q_first: bool) -> list[str]:
    """Notes on a layout that the user has not confirmed. If the first frame plainly contradicts it, it is refused."""

    def range_profile(reading: Capture) -> Floats:
        samples = reading(0).conj() if q_first else reading(0)
        power = total_power(range_doppler(samples, beat=True, keep_static=True)).sum(axis=0, dtype=np.float64) + 1e-9
        return np.asarray(power / power.sum())

    share = range_profile(capture)
    other = replace(capture, lanes=2 if capture.lanes == 4 else 4)
    # The wrong layout scatters each echo over several ranges.
    if not given.lanes and capture.shape[2] == 4 and (range_profile(other) ** 2).sum() > 1.2 * (share**2).sum():
        raise InputError(
            f"its samples do not look like the {capture.lanes} lanes of its settings. Add --lanes {other.lanes}"
        )
    if given.iq_order or not capture.is_complex:
        return []
    # Swapped I and Q put the strong near echoes at the far end, where the receiver's filter would have cut them off.
    stated, swapped = ("qi", "iq") if q_first else ("iq", "qi")
    if share[int(0.9 * len(share)) :].sum() > 2 / 3:
        raise InputError(
            "its strongest echoes are at the very end of the range, so I and Q look swapped against its settings. "
            f"Add --iq-order {swapped} or, if the echoes are really there, --iq-order {stated}"
        )
    if share[len(share) // 2 :].sum() > 2 / 3:
        return [f"Most of the power is at far ranges. If they are mirrored, give --iq-order {swapped}."]
    return []
