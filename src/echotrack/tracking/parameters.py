"""The tracker's parameters: which are given, where the others start, and the model that they make."""

import math
from typing import Any, NamedTuple

import numpy as np

from echotrack.aliases import Floats
from echotrack.errors import InputError
from echotrack.options.tracker import TrackerOptions
from echotrack.tracking.reader import Reader
from echotrack.tracking.scans import Timing
from echotrack.tracking.state import MODES, Model

Parameters = dict[str, Floats]  # by option name, with one value, or one for each sensor or mode

MAIN = ("sigma", "process_noise", "pd", "clutter_density")
FOR_EACH_SENSOR = (
    "period", "sigma", "sigma_z", "sigma_azimuth_deg", "sigma_elevation_deg", "sigma_range_rate", "pd", "hiding",
    "reappearing", "extra_echoes", "exclusion", "clutter_density", "clutter_patchiness", "birth_density",
)  # fmt: skip
FOR_EACH_MODE = ("process_noise", "birth_speed")
SHARED = (
    "agile_share", "agile_sigma_ratio", "mode_switching", "tail", "strength_memory", "extent", "death", "brief_ratio",
    "flicker_ratio",
)  # fmt: skip
WIDEST_EXCLUSION = 30  # steps. In a sparse scene, detections are far apart whatever the resolution.
HASTE = 0.1  # of the final run: see `Model.haste`
MOST_PD = 0.999  # At 1, a single miss would be impossible.


class Scale(NamedTuple):
    """Distances (m) that are typical of some detections."""

    near: float  # the lower quartile of the distance to the nearest detection in the next look
    far: float  # the upper one
    rate_spread: float  # not a distance: the standard deviation of range rate within a wide echo (m/s), or 0
    resolution: Floats  # each sensor's detections in one look are seldom nearer to each other


def given_parameters(options: TrackerOptions, reader: Reader, sensors: int) -> Parameters:
    """What the options give, what that implies, and neutral values for what these detections have no use for."""
    axes = len(reader.axes)
    values = {name: getattr(options, name) for name in FOR_EACH_SENSOR + FOR_EACH_MODE + SHARED}
    given = {name: np.array(value, float, ndmin=1) for name, value in values.items() if value is not None}
    modes = max((len(given[name]) for name in FOR_EACH_MODE if name in given), default=MODES)
    modes = modes if "process_noise" in given else MODES

    implied: dict[str, Any] = {}
    if "sigma" in given:
        implied |= {"sigma_z": given["sigma"], "sigma_azimuth_deg": 0, "sigma_elevation_deg": 0, "agile_sigma_ratio": 1}
        implied |= {"tail": 0} if "process_noise" in given else {}
    if "pd" in given:
        implied |= {"flicker_ratio": 0} | ({"hiding": 0, "reappearing": 1} if sensors == 1 else {})
    if "clutter_density" in given:
        implied |= {"clutter_patchiness": 0, "brief_ratio": 0}
    if sensors == 1:
        implied |= {"exclusion": 0}
    if axes < 3:
        implied |= {"sigma_z": 0, "sigma_elevation_deg": 0}
    if axes < 2 or not reader.placed:
        implied |= {"sigma_azimuth_deg": 0, "sigma_elevation_deg": 0}
    if not reader.has_range_rate:
        implied |= {"sigma_range_rate": 0}
    if not reader.has_strength:
        implied |= {"strength_memory": 0}
    if modes == 1:
        implied |= {"agile_share": 0, "agile_sigma_ratio": 1, "mode_switching": 0}
    given = {name: np.array(value, float, ndmin=1) for name, value in implied.items()} | given

    for name, value in given.items():
        count, each = (
            (sensors, "sensor") if name in FOR_EACH_SENSOR else (modes if name in FOR_EACH_MODE else 1, "mode")
        )
        # A live tracker may not have heard from all its sensors yet.
        spare = options.causal and name in FOR_EACH_SENSOR and len(value) > count
        if (len(value) not in (1, count) and not spare) or (each == "mode" and count > MODES):
            most = count if each == "sensor" else MODES
            raise InputError(f"{name} has {len(value)} values: give one, or one for each {each} ({most})")
        given[name] = np.resize(value, count)
    return given


def starting_parameters(given: Parameters, timing: Timing, scale: Scale, density: Floats) -> Parameters:
    """A first guess from the period, the scale and each sensor's density of detections in a look."""
    period, each = timing.period.min(), np.ones(len(timing.period))
    steps = scale.near * np.array([1.0, 3.0])[: len(given.get("process_noise", range(MODES)))]
    exclusion = min(scale.resolution.max(), WIDEST_EXCLUSION * scale.near)
    # Part of a step is noise.
    strides = np.sqrt(np.maximum(steps**2 - 2 * given.get("sigma", 0 * each).min() ** 2, steps**2 / 4))
    start = {
        "period": timing.period,
        "sigma": scale.near / 3 * each,
        "sigma_z": scale.near / 3 * each,
        "sigma_azimuth_deg": 0.1 * each,
        "sigma_elevation_deg": 0.1 * each,
        "sigma_range_rate": (scale.rate_spread or scale.near / 3 / period) * each,
        "pd": 0.9 * each,
        "hiding": 0.01 * each,
        "reappearing": 0.2 * each,
        "extra_echoes": 0 * each,
        "clutter_density": density / 2,
        "clutter_patchiness": 0 * each,
        "birth_density": density / 40,
        "process_noise": (steps / 10) ** 2 / period**3,
        "birth_speed": strides / period,
        "agile_share": 0.3,
        "agile_sigma_ratio": 2.0,
        "mode_switching": 0.05,
        "tail": 0.05,
        "strength_memory": 0.3,
        "extent": scale.near,
        "exclusion": np.where(scale.resolution < scale.resolution.max(), exclusion, 0),
        "death": 0.02,
        "brief_ratio": 1.0,
        "flicker_ratio": 1.0,
    }
    return {name: np.array(value, float, ndmin=1) for name, value in start.items()} | given


def build_model(
    parameters: Parameters, options: TrackerOptions, timing: Timing, density: Floats, volume: Floats, height: float
) -> tuple[Model, Floats]:
    """The filter's model, and an array with a `Sensor` in each row."""
    p, share = parameters, timing.share
    one = {name: float(p[name][0]) for name in SHARED}
    modes = len(p["process_noise"]) if one["agile_share"] else 1
    births = p["birth_density"] / (p["birth_density"] + p["clutter_density"])
    steady = 1 / (1 + one["brief_ratio"] + one["flicker_ratio"])
    model = Model(
        period=float(timing.period.max()),
        modes=modes,
        process_noise=(float(p["process_noise"][0]), float(p["process_noise"][-1])),
        birth_speed=(float(p["birth_speed"][0]), float(p["birth_speed"][-1])),
        sigma_ratio=(1.0, one["agile_sigma_ratio"]),
        mode_share=(1 - one["agile_share"], one["agile_share"]) if modes > 1 else (1.0, 0.0),
        mode_switching=one["mode_switching"],
        death=one["death"],
        kind_share=(steady, steady * one["brief_ratio"], steady * one["flicker_ratio"]),
        tail=one["tail"],
        strength_memory=one["strength_memory"],
        extent=one["extent"],
        height=height,
        max_range_rate=float(options.max_range_rate or math.inf),
        negligible=min(max(0.05 * float(births.min()), 1e-5), 1e-3),
        haste=HASTE,
        association=("pmb", "gnn", "jpda").index(options.association),
    )
    columns = (
        p["sigma"],
        p["sigma_z"],
        np.radians(p["sigma_azimuth_deg"]),
        np.radians(p["sigma_elevation_deg"]),
        p["sigma_range_rate"],
        np.minimum(p["pd"], MOST_PD) * share,
        p["hiding"] * share,
        p["reappearing"] * share,
        p["extra_echoes"],
        p["exclusion"],
        p["clutter_density"] * share,
        p["birth_density"] * share,
        np.maximum(density - p["clutter_density"], 0) * share,
        volume,
    )
    return model, np.array(columns).T.copy()


def as_settings(parameters: Parameters, given: Parameters) -> dict[str, Any]:
    """The parameters that were not given, as values of options."""
    learnt = {name: value for name, value in parameters.items() if name not in given}
    return {name: value.item() if len(value) == 1 else value.tolist() for name, value in learnt.items()}
