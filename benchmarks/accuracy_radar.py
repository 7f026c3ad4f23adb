"""Real recordings against what is known of them."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import echotrack as et
from benchmarks.harness import Row

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
SETTINGS = ROOT / "examples" / "settings"


def rows() -> Iterator[Row]:
    if DATA.is_dir():
        yield from ti()
        yield walk()
        yield from radiate()


def ti() -> Iterator[Row]:
    movers, street = (
        et.process(DATA / "ti" / name, tracking=False, settings=SETTINGS / settings).detections
        for name, settings in (("two_movers.npy", "ti-two-movers.toml"), ("street.mat", "ti-street.toml"))
    )
    cells = movers.nlargest(2, "snr_db")[["range_rate_mps", "range_m"]].to_numpy() / [0.0823, 0.0488]
    result = " and ".join(f"({doppler:+.1f}, {cell:.1f})" for doppler, cell in cells)
    yield Row("TI movers: centres in (Doppler, range) cells", result, "strongest cells at (+7, 60) and (−6, 61)")
    car = street[street.range_m > 6].nlargest(1, "snr_db").iloc[0]
    yield Row(
        "TI car: centre", f"{car.range_m:.1f} m, {car.range_rate_mps:+.2f} m/s", "17.6 to 20 m, strongest at −6.4 m/s"
    )


def walk() -> Row:
    """The walker is at about 3 m in frame 170, and at 0.5 m in frame 220."""
    result = et.process(DATA / "infineon" / "walk")
    times, places = result.sweep.times[[130, 170, 220]], np.array([1.4, 3.0, 0.5])
    paths = [_at(track, times, "range_m", 0.05) for _, track in result.tracks.groupby("track")]
    best = min(paths, key=lambda path: np.nan_to_num(np.abs(path - places), nan=9).sum())
    measured = f"{', '.join(f'{place:.2f}' for place in best)} m; {len(paths)} tracks in all"
    return Row(
        "Infineon walk: one track in frames 130, 170, 220",
        measured,
        "out to 3 m and back to 0.5 m",
        bool((np.abs(best - places) < 0.4).all()),
    )


def radiate() -> Iterator[Row]:
    """The labels are boxes in a picture of 1152 × 1152 cells around the radar. Their small rotation is ignored."""
    result = et.process(DATA / "radiate", settings=SETTINGS / "radiate.toml")
    times = result.sweep.times
    for label in json.loads((DATA / "radiate" / "annotations" / "annotations.json").read_text())[:2]:
        boxes = {frame: box["position"] for frame, box in enumerate(label["bboxes"][: len(times)]) if box}
        left, top, width, height = (np.array([*boxes.values()]) - [576, 576, 0, 0]).T * 0.173611
        best = 0
        for _, track in result.tracks.groupby("track"):
            x, y = (_at(track, times[[*boxes]], name, 0.125) for name in "xy")
            outside = np.hypot(x - np.clip(x, left, left + width), -y - np.clip(-y, top, top + height))
            best = max(best, int((outside <= 2).sum()))
        work = f"RADIATE {label['class_name']}: one track within 2 m of its box"
        yield Row(work, f"{best} of {len(boxes)} frames", "70%", best >= 0.7 * len(boxes))


def _at(track: pd.DataFrame, times: np.ndarray, column: str, slack: float) -> np.ndarray:
    """A track's values at these times, or NaN more than half a frame outside its life."""
    alive = (times >= track.time.min() - slack) & (times <= track.time.max() + slack)
    return np.where(alive, np.interp(times, track.time, track[column]), np.nan)
