"""The tracker's accuracy with no options, on the standard scene and on the real recordings beside the repository."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import echotrack as et
from benchmarks.harness import Row
from benchmarks.speed_tracking import TRUE
from echotrack.evaluation import evaluate
from echotrack.simulation import standard_scene

SHARED = Path(__file__).parents[2] / "shared"
DATA = SHARED / "data"
SEEDS = 8
ALL_TRUE = TRUE | {"birth_speed": 10.0, "birth_density": 1.8e-7, "death": 0.02, "extra_echoes": 0.0, "extent": 0.0}


def standard(seeds: int = SEEDS, snr: bool = False, **options: object) -> float:
    scenes = (standard_scene(100, seed=seed, snr=snr) for seed in range(seeds))
    scores = (evaluate(et.track(d, **options).tracks, truth, cutoff=50, times=range(10, 30)) for d, truth in scenes)
    return float(np.mean([score.gospa for score in scores]))


def change(work: str, before: float, after: float, most: float) -> Row:
    ratio = after / before - 1
    return Row(work, f"GOSPA {before:.1f} to {after:.1f} ({ratio:+.1%})", f"at most {most:+.0%}", ratio <= most)


def simulated() -> Iterator[Row]:
    learnt, causal = standard(), standard(3, causal=True)
    yield change("Standard scene: true parameters to learnt", standard(**ALL_TRUE), learnt, 0.03)
    yield change("The same, causal", standard(3, causal=True, **ALL_TRUE), causal, 0.1)
    yield change("Standard scene: causal to smoothed", causal, standard(3), -0.35)
    yield change("Standard scene: with echo strength", learnt, standard(snr=True), -0.15)
    clutter = standard_scene(0, false_alarms=100)[0]
    for is_causal in (False, True):
        count = len(et.track(clutter, causal=is_causal).tracks) / 30
        yield Row(
            f"100 false alarms a scan, causal={is_causal}", f"{count:.2f} tracks a scan", "under 0.5", count < 0.5
        )
    yield invariance("standard scene", standard_scene(100)[0])


def invariance(name: str, table: pd.DataFrame) -> Row:
    def predecessors(detections: pd.DataFrame) -> pd.Series:
        labelled = et.track(detections).detections.sort_index().sort_values("time", kind="stable")
        return labelled.index.to_series().groupby(labelled["track"]).shift().fillna(-1).sort_index()

    scaled = table.assign(**{name: 1000 * table[name] for name in ("x", "y", "range_m") if name in table})
    others = scaled, table.assign(time=10 * table["time"]), table.sample(frac=1, random_state=0)
    original = predecessors(table)
    worst = max(float((predecessors(other) != original).mean()) for other in others)
    return Row(
        f"Positions ×1,000, times ×10, shuffled: {name}", f"{worst:.2%} of links change", "under 0.5%", worst < 5e-3
    )


def score(kind: str, table: pd.DataFrame, truth: Path) -> list[float]:
    """The figures of the scorer that comes with the recordings, and shares no code with echotrack."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "output.csv"), index=False)
        text = subprocess.check_output([sys.executable, SHARED / "score.py", kind, path, truth], text=True)
    return [float(number) for number in re.findall(r"\d+\.\d+", text)]


def ferry(sensors: str, causal: bool = False) -> float:
    runs = [DATA / "autoferry" / f"scenario{run}" for run in (2, 4, 6, 13, 16)]
    tracks = [et.process(f"{run}_{sensors}.csv", causal=causal).tracks for run in runs]
    return float(
        np.mean([score("positions", t, Path(f"{run}_truth.csv"))[0] for t, run in zip(tracks, runs, strict=True)])
    )


def real() -> Iterator[Row]:
    radar = ferry("radar")
    for work, gospa, most in (
        ("radar", radar, 14),
        ("radar, causal", ferry("radar", causal=True), 16),
        ("radar and lidar", ferry("radar_lidar"), radar),
    ):
        yield Row(f"Autoferry, {work}", f"GOSPA {gospa:.2f}", f"at most {most:.2f}", gospa <= most)

    plots = pd.read_csv(DATA / "asterix" / "barcelona_plots.csv")
    for causal, goals in (False, (99, 99.5)), (True, (98, 98)):
        kept, right = score(
            "links", et.track(plots, causal=causal).detections, DATA / "asterix" / "barcelona_identity.csv"
        )
        met = kept >= goals[0] and right >= goals[1]
        yield Row(
            f"Barcelona, causal={causal}", f"{kept}% of links kept, {right}% right", "{}%, {}%".format(*goals), met
        )
    yield invariance("Barcelona", plots)

    walk = et.process(DATA / "infineon" / "walk")
    person = max((rows["range_m"] for _, rows in walk.tracks.groupby("track")), key=lambda r: len(r) * (r.min() < 1))
    share = len(person) / walk.detections["time"].nunique()
    result = (
        f"{share:.0%} of the frames, from {person.iloc[0]:.1f} m to {person.max():.1f} m and {person.iloc[-1]:.1f} m"
    )
    yield Row("Infineon walk, one track", result, "90%", share >= 0.9 and person.max() > 2.5)

    # The canal has no truth. Boats cross it, and no bank's echo is 40 m long.
    tracks = et.process(DATA / "canal" / "plots.csv", moving_only=True).tracks.groupby("track")
    crossing = np.hypot(*(tracks[["x", "y"]].max() - tracks[["x", "y"]].min()).to_numpy().T) > 40
    share = tracks.size()[crossing].sum() / tracks.size().sum()
    yield Row(
        "Canal, moving only", f"{share:.1%} of the rows in {crossing.sum()} tracks over 40 m long", "95%", share >= 0.95
    )


def rows() -> Iterator[Row]:
    yield from simulated()
    if DATA.is_dir():
        yield from real()
