"""Writers of each format, after its maker's description and sharing no code with the readers."""

import json

import h5py
import numpy as np
import scipy.io
import xarray as xr
from PIL import Image

from tests.radar.scenes import WAVEFORM


def npz(path, data, axes, **others):
    np.savez(path / "data.npz", data=data, axes=",".join(axes), **others)
    return path / "data.npz"


def compressed_npz(path, data, axes, **others):
    np.savez_compressed(path / "data.npz", data=np.asfortranarray(data), axes=axes, **others)
    return path / "data.npz"


def mat(path, data, axes, **others):
    scipy.io.savemat(
        path / "data.mat", {"data": data, "radar": {"axes": ",".join(axes), **others}}, do_compression=True
    )
    return path / "data.mat"


def mat73(path, data, axes, **others):
    """HDF5 behind a header of 512 bytes, with axes reversed, text as 16-bit codes and complex numbers as pairs."""
    with h5py.File(path / "data.mat", "w", userblock_size=512) as file:
        for name, value in {"data": data, "axes": ",".join(axes), **others}.items():
            kind = "char" if isinstance(value, str) else "double"
            value = np.atleast_2d(np.uint16([*map(ord, value)]) if kind == "char" else value)
            if value.dtype.kind == "c":
                value = np.rec.fromarrays([value.real, value.imag], names="real,imag")
            file.create_dataset(name, data=value.T, compression="gzip").attrs["MATLAB_class"] = np.bytes_(kind)
    with (path / "data.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path / "data.mat"


def hdf5(path, data, axes, **others):
    """With dimension scales, as NetCDF 4 has them."""
    with h5py.File(path / "data.h5", "w") as file:
        dataset = file.create_dataset("run/data", data=data, chunks=True)
        for dimension, name, size in zip(dataset.dims, axes, data.shape, strict=True):
            scale = file.create_dataset(f"run/{name}", data=others.get(name, np.zeros(size)))
            scale.make_scale(name if name in others else "This is a netCDF dimension but not a netCDF variable.")
            dimension.attach_scale(scale)
        file.attrs.update({name: value for name, value in others.items() if name not in axes})
    return path / "data.h5"


def labelled(path, data, axes, **others):
    coordinates = {name: others.pop(name) for name in axes if name in others}
    return xr.DataArray(data, coordinates, axes, "data", others)


def netcdf3(path, data, axes, **others):
    labelled(path, data, axes, **others).to_netcdf(path / "data.nc", engine="scipy")
    return path / "data.nc"


CONTAINERS = [npz, compressed_npz, mat, mat73, hdf5, labelled, netcdf3]


def infineon(path, frames, times=None, **changes):
    """`frames` is (frames, chirps, antennas, samples), under the test waveform."""
    _, chirps, antennas, samples = frames.shape
    half = WAVEFORM["chirp_slope"] * samples / WAVEFORM["sample_rate"] / 2
    chirp = {
        "rx_antennas": list(range(1, antennas + 1)),
        "tx_antennas": [1],
        "start_frequency_Hz": WAVEFORM["carrier_frequency"] - half,
        "end_frequency_Hz": WAVEFORM["carrier_frequency"] + half,
        "num_chirps_per_frame": chirps,
        "num_samples_per_chirp": samples,
        "chirp_repetition_time_s": WAVEFORM["chirp_period"],
        "frame_repetition_time_s": 0.1,
        "sample_rate_Hz": WAVEFORM["sample_rate"],
        "mimo_mode": "off",
    }
    folder = path / "RadarIfxAvian_00"
    folder.mkdir(exist_ok=True)
    np.save(folder / "radar.npy", np.uint16(2048 + 40 * frames.real).transpose(0, 2, 1, 3))
    (folder / "config.json").write_text(json.dumps({"device_config": {"fmcw_single_shape": chirp | changes}}))
    (folder / "meta.json").write_text(json.dumps({"description": "BGT60TR13C FMCW Radar Sensor"}))
    if times is not None:
        np.savetxt(folder / "radar_timestamp.csv", times)
    return folder


def dca1000(frames, lanes=2, q_first=False):
    """The bytes of samples shaped (frames, loops, transmitters, receivers, samples), as SWRA581 draws them."""
    first, second = (frames.imag, frames.real) if q_first else (frames.real, frames.imag)
    parts = [first, second] if frames.dtype.kind == "c" else [first]
    if lanes == 2:
        words = np.concatenate([part.reshape(-1, 2) for part in parts], axis=1)
    else:
        unused = [(0, 0)] * 3 + [(0, 4 - frames.shape[3]), (0, 0)]
        words = np.concatenate([np.pad(part, unused).swapaxes(3, 4) for part in parts], axis=4)
    return np.round(words).astype("<i2").tobytes()


def cfg(masks=(1, 4), receivers=15, loops=32, samples=96, frames=0, adc="2 1", swap=0, apart=1, extra=""):
    """The test waveform, in the SDK's commands."""
    start = 77 - 0.03 * (5 + samples / 10)
    chirps = "\n".join(f"chirpCfg {number} {number} 0 0 0 0 0 {mask}" for number, mask in enumerate(masks))
    return f"""% Made for a test
sensorStop
dfeDataOutputMode 1
channelCfg {receivers} 7 0
adcCfg {adc}
adcbufCfg -1 0 {swap} {apart} 1
profileCfg 0 {start} {120 / len(masks) - 32} 5 32 0 0 30 1 {samples} 5000 0 0 30
{chirps}
frameCfg 0 {len(masks) - 1} {loops} {frames} 50 1 0
{extra}
sensorStart
"""


def studio_json():
    profile = {
        "profileId": 0,
        "startFreqConst_GHz": 76.562,
        "idleTimeConst_usec": 28.0,
        "adcStartTimeConst_usec": 5.0,
        "rampEndTime_usec": 32.0,
        "freqSlopeConst_MHz_usec": 30.0,
        "numAdcSamples": 96,
        "digOutSampleRate": 5000.0,
    }
    chirps = [
        {"chirpStartIdx": number, "chirpEndIdx": number, "profileId": 0, "startFreqVar_MHz": 0.0, "txEnable": mask}
        for number, mask in enumerate(["0x1", "0x4"])
    ]
    radio = {
        "rlChanCfg_t": {"rxChannelEn": "0xF", "txChannelEn": "0x5"},
        "rlAdcOutCfg_t": {"fmt": {"b2AdcBits": 2, "b2AdcOutFmt": 1}},
        "rlProfiles": [{"rlProfileCfg_t": profile}],
        "rlChirps": [{"rlChirpCfg_t": chirp} for chirp in chirps],
        "rlFrameCfg_t": {
            "chirpStartIdx": 0,
            "chirpEndIdx": 1,
            "numLoops": 32,
            "numFrames": 0,
            "framePeriodicity_msec": 50,
        },
    }
    capture = {"rlDevDataFmtCfg_t": {"iqSwapSel": 0, "chInterleave": 1}}
    return json.dumps({"mmWaveDevices": [{"rfConfig": radio, "rawDataCaptureConfig": capture}]})


def studio_log():
    """Frequency is in steps of 53.644 Hz, slope in 48.279 kHz/µs, times in 10 ns and the frame's period in 5 ns."""
    commands = [
        "select_chip_version,AR1843,0",
        "ChannelConfig,5,15,0",
        "AdcOutConfig,2,1,0",
        "DataFmtConfig,15,2,1,0,1,0",
        "ProfileConfig,0,1435384036,10000,600,6000,0,0,1242,0,256,10000,0,0,30,0",
        "ProfileConfig,0,1427219087,2800,500,3200,0,0,621,0,96,5000,0,0,30,0",
        "ChirpConfig,0,0,0,0,0,0,0,1,0",
        "ChirpConfig,1,1,0,0,0,0,0,4,0",
        "FrameConfig,0,1,0,32,10000000,0,192,0",
    ]
    return "".join(f"02-Apr-2026 16:23:50: API:{command},\r\n" for command in commands)


def video(power):
    return np.uint8(np.round(20 * np.log10(power)))


def oxford(path, scans, start=1_547_131_046_353_776, lost=()):
    """`scans` is power shaped (scans, 400, cells), at four turns a second."""
    (path / "radar").mkdir(exist_ok=True)
    for number, scan in enumerate(scans):
        times = start + 625 * (400 * number + np.arange(400, dtype="<i8"))
        encoder = 13 + 14 * np.arange(400, dtype="<u2")
        valid = np.where(np.isin(np.arange(400), lost), 0, 255).astype(np.uint8)
        row = [part[:, None].view(np.uint8) for part in (times, encoder, valid)]
        Image.fromarray(np.hstack([*row, video(scan)])).save(path / "radar" / f"{times[0]}.png")
    return path


def radiate(path, scans):
    (path / "Navtech_Polar").mkdir(exist_ok=True)
    for number, scan in enumerate(scans, 1):
        Image.fromarray(video(scan).T).save(path / "Navtech_Polar" / f"{number:06}.png")
    lines = [f"Frame: {number:06} Time: {1574859771.5 + number / 4:.9f}\n" for number in range(1, len(scans) + 1)]
    (path / "Navtech_Polar.txt").write_text("".join(lines))
    return path
