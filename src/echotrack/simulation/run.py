"""A scene run through its radar."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from echotrack.aliases import Array
from echotrack.columns import TARGET, TIME
from echotrack.errors import InputError
from echotrack.simulation import measurements, signals
from echotrack.simulation.motion import SCAN, fly
from echotrack.simulation.scene import Fmcw, Scene

Output = Literal["samples", "frames", "detections"]

MOST_VALUES = 2**28  # samples or cells in all
MOST_ROWS = 10_000_000  # of truth and false alarms


@dataclass(frozen=True, repr=False)
class Simulation:
    """What the radar gave, and the truth.

    Attributes:
        arrays: `samples` or `frames` with all that describes them, or None. `np.savez(path, **arrays)` makes a file
            that echotrack reads with no options.
        detections: The table of detections, or None.
        truth: `time, target, x, y, vx, vy, range_m` for each target that the radar covers at each scan.
            In both tables, a row with only a time is an empty scan.
    """

    arrays: dict[str, Any] | None
    detections: pd.DataFrame | None
    truth: pd.DataFrame

    def __repr__(self) -> str:
        made = [f"{name} {values.shape}" for name, values in (self.arrays or {}).items() if np.ndim(values) > 2]
        made += [] if self.detections is None else [f"{len(self.detections.dropna()):,} detections"]
        return f"<Simulation of {self.truth[TARGET].nunique():,} targets: {made[0]}>"


def simulate(scene: Scene, output: Output | None = None, seed: int | None = None) -> Simulation:
    """Run a scene. The same seed gives the same targets and echoes in every kind of output.

    Args:
        scene: What to simulate.
        output: An FMCW radar's raw "samples", "frames" of power, or "detections". The rawest there is, if left out.
        seed: In place of the scene's own.
    """
    radar = scene.radar
    output = _checked(scene, output or ("samples" if isinstance(radar, Fmcw) else "frames"))
    if seed is not None and seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}")
    rng = np.random.default_rng(scene.seed if seed is None else seed)
    truth, echoes = fly(scene, rng)
    truth = _with_empty_scans(truth.astype({TARGET: "Int64"}), scene)
    if output == "detections":
        return Simulation(None, _with_empty_scans(measurements.detections(scene, echoes, rng), scene), truth)

    receive: Callable[..., Array] = signals.scanning_power
    if isinstance(radar, Fmcw):
        receive = signals.fmcw_samples if output == "samples" else signals.fmcw_power
    rows, stack = echoes.groupby(SCAN).indices, np.empty(0)
    for scan, clutter in enumerate(signals.clutter_returns(scene, rng)):
        values = receive(radar, echoes.iloc[rows.get(scan, [])], clutter, rng)
        stack = stack if scan else np.empty((scene.scans, *values.shape), values.dtype)
        stack[scan] = values
    starts = scene.times - scene.times[0]
    return Simulation({output: stack, TIME: starts, **_description(scene, output)}, None, truth)


def _checked(scene: Scene, output: Output) -> Output:
    radar = scene.radar
    if output not in ("samples", "frames", "detections"):
        raise InputError(f"the output must be samples, frames or detections, not {output!r}")
    if output == "samples" and not isinstance(radar, Fmcw):
        raise InputError("a scanning radar gives frames or detections, not samples")
    cells = scene.scans * len(radar.row_axis) * radar.ranges
    rows = scene.scans * len(scene.targets) + (radar.pfa * cells if output == "detections" else 0)
    values = 0 if output == "detections" else cells * (radar.antennas if isinstance(radar, Fmcw) else 1)
    for size, limit, name in (rows, MOST_ROWS, "rows"), (values, MOST_VALUES, "values"):
        if size > limit:
            raise InputError(f"the scene makes {size:,.0f} {name}, past the limit of {limit:,}: use fewer scans")
    return output


def _description(scene: Scene, output: Output) -> dict[str, Any]:
    radar = scene.radar
    if not isinstance(radar, Fmcw):
        return {"axes": "time,azimuth,range", "scale": "power", "azimuth": radar.row_axis, "range": radar.range_axis}
    if output == "frames":
        return {
            "axes": "time,doppler,range",
            "scale": "power",
            "doppler": radar.row_axis,
            "range": radar.range_axis[1:],
        }
    return {"axes": "time,chirp,antenna,sample", **signals.fmcw_settings(radar)}


def _with_empty_scans(table: pd.DataFrame, scene: Scene) -> pd.DataFrame:
    empty = ~np.isin(np.arange(scene.scans), np.rint((table[TIME] - scene.times[0]) / scene.period))
    padded = table.reset_index(drop=True).reindex(range(len(table) + empty.sum()))
    padded[TIME] = np.append(table[TIME], scene.times[empty])
    return padded.sort_values(TIME, kind="stable", ignore_index=True)
