"""The files that say how a TI radar was set up: the SDK's .cfg, and mmWave Studio's .mmwave.json and _LogFile.txt."""

import json
import re
from collections import defaultdict
from typing import Any

from echotrack.errors import InputError
from echotrack.formats.ti.setup import Chirp, Profile, Setup

_UNSUPPORTED = "it uses subframes, a continuous wave, phase-coded transmitters or a cascade: echotrack reads none"
_CFG_COMMANDS = (
    "(?:channel|adc|adcbuf|profile|chirp|frame|bpm|lvdsStream)Cfg|dfeDataOutputMode|"
    "antGeometry[01]|antPhaseRot|compRangeBiasAndRxChanPhase"
)


def parse_setup(text: str) -> Setup:
    parse = _from_json if text.lstrip().startswith("{") else _from_log if re.search(r"API:\w+,", text) else _from_cfg
    return parse(text)._replace(antenna_on_package=bool(re.search(r"(?i)Platform: *\w+68\w+AOP", text)))


def _commands(
    lines: list[tuple[str, str]], separator: str | None = None
) -> tuple[dict[str, list[list[float]]], dict[str, list[float]]]:
    """The numbers of every use of each command, and of its last use, which is the one that holds."""
    every = defaultdict(list)
    for name, arguments in lines:
        every[name].append([float(word) for word in arguments.split(separator)])
    return dict(every), {name: uses[-1] for name, uses in every.items()}


def _chirp(values: list[float]) -> Chirp:
    return Chirp(int(values[0]), int(values[1]), int(values[2]), any(values[3:7]), int(values[7]))


def _from_cfg(text: str) -> Setup:
    every, last = _commands(re.findall(rf"^[ \t]*({_CFG_COMMANDS})\b([^%#/\n]*)", text, re.MULTILINE))
    if last.get("dfeDataOutputMode", [1])[0] != 1 or any(last.get("bpmCfg", [])[1:2]):
        raise InputError(_UNSUPPORTED)
    if (stream := last.get("lvdsStreamCfg")) and stream[1:4] not in ([0, 1, 0], [0, 0, 0]):
        raise InputError(
            "its lvdsStreamCfg puts more than samples into the capture. Record with lvdsStreamCfg -1 0 1 0"
        )
    profiles = {
        int(v[0]): Profile(v[1] * 1e9, v[2] * 1e-6, v[3] * 1e-6, v[4] * 1e-6, v[7] * 1e12, int(v[9]), v[10] * 1e3)
        for v in every["profileCfg"]
    }
    first, final, loops, frames = map(int, last["frameCfg"][:4])
    adc_bits, adc_format = map(int, last.get("adcCfg", [2, 1])[:2])
    _, swap, apart, _ = last.get("adcbufCfg", [0, 0, 1, 1])[-4:]  # Later SDKs put a subframe's number first.
    return Setup(
        profiles,
        [_chirp(values) for values in every["chirpCfg"]],
        (first, final),
        loops,
        frames,
        frame_period=last["frameCfg"][4] * 1e-3,
        receiver_mask=int(last["channelCfg"][0]),
        adc_bits=12 + 2 * adc_bits,
        adc_format=adc_format,
        q_first=bool(swap),
        interleaved=not apart,
        board=last,
    )


def _from_log(text: str) -> Setup:
    """The log has the device's own units: steps of its synthesiser, 10 ns, and 5 ns for the frame's period."""
    every, last = _commands(re.findall(r"API:((?:Channel|AdcOut|DataFmt|Profile|Chirp|Frame)Config),(.*),", text), ",")
    is_coded = "API:Bpm" in text and any(int(values[7]).bit_count() > 1 for values in every["ChirpConfig"])
    if is_coded or text.rfind("API:AdvancedFrameConfig") > text.rfind("API:FrameConfig"):
        raise InputError(_UNSUPPORTED)
    hertz = (2.7e9 if re.search(r"select_chip_version,\w*6[48]43", text) else 3.6e9) / 2**26
    profiles = {
        int(v[0]): Profile(
            v[1] * hertz, v[2] * 1e-8, v[3] * 1e-8, v[4] * 1e-8, v[7] * hertz * 9e8, int(v[9]), v[10] * 1e3
        )
        for v in every["ProfileConfig"]
    }
    first, final, frames, loops = map(int, last["FrameConfig"][:4])
    adc_bits, adc_format = map(int, last["AdcOutConfig"][:2])
    return Setup(
        profiles,
        [_chirp(values) for values in every["ChirpConfig"]],
        (first, final),
        loops,
        frames,
        frame_period=last["FrameConfig"][4] * 5e-9,
        receiver_mask=int(last["ChannelConfig"][1]),
        adc_bits=12 + 2 * adc_bits,
        adc_format=adc_format,
        q_first=bool(last["DataFmtConfig"][3]),
        interleaved=not last["DataFmtConfig"][4],
        board={},
    )


def _from_json(text: str) -> Setup:
    device, *others = json.loads(text)["mmWaveDevices"]
    radio, order = device["rfConfig"], device["rawDataCaptureConfig"]["rlDevDataFmtCfg_t"]
    is_coded = any(int(str(entry["rlBpmChirpCfg_t"]["constBpmVal"]), 0) for entry in radio.get("rlBpmChirps", []))
    if others or is_coded or radio.get("waveformType") in ("advancedFrameChirp", "continuousWave"):
        raise InputError(_UNSUPPORTED)
    frame, adc = radio["rlFrameCfg_t"], radio["rlAdcOutCfg_t"]["fmt"]
    return Setup(
        dict(_json_profile(entry["rlProfileCfg_t"]) for entry in radio["rlProfiles"]),
        [_json_chirp(entry["rlChirpCfg_t"]) for entry in radio["rlChirps"]],
        (int(frame["chirpStartIdx"]), int(frame["chirpEndIdx"])),
        int(frame["numLoops"]),
        int(frame["numFrames"]),
        frame_period=frame["framePeriodicity_msec"] * 1e-3,
        receiver_mask=int(str(radio["rlChanCfg_t"]["rxChannelEn"]), 0),
        adc_bits=12 + 2 * int(adc["b2AdcBits"]),
        adc_format=int(adc["b2AdcOutFmt"]),
        q_first=bool(order["iqSwapSel"]),
        interleaved=not order["chInterleave"],
        board={},
    )


def _json_profile(entry: dict[str, Any]) -> tuple[int, Profile]:
    idle, adc_start, ramp = (
        entry[f"{name}_usec"] * 1e-6 for name in ("idleTimeConst", "adcStartTimeConst", "rampEndTime")
    )
    start, slope = entry["startFreqConst_GHz"] * 1e9, entry["freqSlopeConst_MHz_usec"] * 1e12
    profile = Profile(start, idle, adc_start, ramp, slope, int(entry["numAdcSamples"]), entry["digOutSampleRate"] * 1e3)
    return int(entry.get("profileId", 0)), profile


def _json_chirp(entry: dict[str, Any]) -> Chirp:
    varies = any(value for name, value in entry.items() if "Var_" in name)
    first, last, profile = int(entry["chirpStartIdx"]), int(entry["chirpEndIdx"]), int(entry.get("profileId", 0))
    return Chirp(first, last, profile, varies, int(str(entry["txEnable"]), 0))
