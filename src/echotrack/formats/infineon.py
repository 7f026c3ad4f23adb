"""Infineon's recordings: a folder with radar.npy, config.json, and perhaps meta.json and the frames' times."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from echotrack.aliases import Floats
from echotrack.errors import InputError, damaged, naming
from echotrack.files import radar_text
from echotrack.formats.arrays.layout import Layout
from echotrack.formats.arrays.numpy_files import npy_variables
from echotrack.formats.described import described
from echotrack.formats.units import converted, time_unit
from echotrack.options import FrameOptions
from echotrack.radar.chirps import ChirpRecording
from echotrack.radar.recording import Recording
from echotrack.radar.stacks import Stack


def read(path: Path, options: FrameOptions) -> Recording:
    """The recording in a session's folder, in a sensor's folder, or around a radar.npy."""
    with naming(path):
        samples = _samples_file(path)
        config, meta, stamps = (samples.with_name(name) for name in ("config.json", "meta.json", "radar_timestamp.csv"))
        with damaged("radar.npy is cut off or damaged"):
            (data,) = npy_variables(samples).values()
        with damaged("config.json does not describe an Infineon FMCW recording"):
            chirp = json.loads(radar_text(config))["device_config"]["fmcw_single_shape"]
            used = [sorted(int(number) - 1 for number in chirp[name]) for name in ("tx_antennas", "rx_antennas")]
            transmitters = [0, 1] if chirp.get("mimo_mode") == "tdm" else used[0][:1]
            shape = (chirp["num_chirps_per_frame"], len(transmitters) * len(used[1]), chirp["num_samples_per_chirp"])
            settings, period = _settings(chirp, len(transmitters)), float(chirp["frame_repetition_time_s"])
        if data.shape[1:] != (shape[1], shape[0], shape[2]):
            raise InputError(
                f"config.json says {shape[1]} antennas, {shape[0]} chirps and {shape[2]} samples a frame, "
                f"but radar.npy is {data}"
            )
        with damaged("meta.json is damaged"):
            device = str(json.loads(radar_text(meta)).get("description", "")) if meta.exists() else ""
        # Of this family, only the BGT60TR13C has one transmitter and three receivers.
        is_tr13c = "BGT60TR13" in device if device else transmitters == [0] and len(used[1]) == 3
        times = _times(stamps, data.shape[0])
        settings |= {"antennas": "bgt60tr13c" if is_tr13c else None, "frame_period": period if times is None else None}

        layout = Layout("radar.npy", data, ("time", "antenna", "chirp", "sample"))
        files = tuple(file for file in (samples, config, meta, stamps) if file.exists())
        shape = (layout.sizes["chirp"], layout.sizes["antenna"], layout.sizes["sample"])
        stack = Stack(layout.reader(shape), layout.frames, shape, data.dtype, times, files)
        recording = ChirpRecording(stack, described(options, settings), used=(transmitters, used[1]))
    recording.facts = {"Radar": f"Infineon {device}".strip()} | recording.facts
    if times is None and stamps.exists():
        recording.notes.append(
            f"{stamps.name} lacks a rising time for each frame, so the period in config.json is used."
        )
    if len(transmitters) > 1 and not options.chirp_period:
        recording.notes.append(
            "The chirp repetition time is taken to span both transmitters. If not, give --chirp-period."
        )
    return recording


def _samples_file(path: Path) -> Path:
    found = [*path.glob("radar.npy"), *path.glob("RadarIfx*/radar.npy")] if path.is_dir() else [path]
    if len(found) > 1:
        raise InputError(f"it holds several radars. Name one: {', '.join(sorted(file.parent.name for file in found))}")
    return found[0]


def _settings(chirp: dict[str, Any], transmitters: int) -> dict[str, Any]:
    """The two frequencies are those of the first and last samples, so their difference is all used."""
    start, end, rate = chirp["start_frequency_Hz"], chirp["end_frequency_Hz"], chirp["sample_rate_Hz"]
    return {
        "carrier_frequency": (start + end) / 2,
        "chirp_slope": (end - start) * rate / chirp["num_samples_per_chirp"],
        "sample_rate": rate,
        "chirp_period": chirp["chirp_repetition_time_s"],
        "transmitters": transmitters,
    }


def _times(path: Path, count: int) -> Floats | None:
    """When the computer received each frame (s), if it wrote that down for all of them."""
    try:
        times = np.array(radar_text(path).split(), np.float64)
    except ValueError:
        return None
    is_usable = len(times) == count > 0 and np.isfinite(times).all() and (np.diff(times) > 0).all()
    return converted(times, time_unit(times[-1])) if is_usable else None
