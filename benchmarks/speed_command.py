"""The command from start to exit: start-up, the first run, and the real recordings against their own length."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import echotrack as et
from benchmarks.harness import Row, best_times, duration
from echotrack.simulation import standard_scene

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
EMPTY_TYPER = "import typer; typer.run(lambda: None)"
LONG_RECORDINGS = {
    "infineon/walk": None,
    "marine/halo.npz": "marine-halo.toml",
    "canal/plots.csv": None,
    "asterix/barcelona.ast": None,
    "asterix/barcelona_plots.csv": None,
} | {f"autoferry/scenario{run}_radar{more}.csv": None for run in (2, 4, 6, 13, 16) for more in ("", "_lidar")}


def python(*arguments: object, **environment: str) -> None:
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def echotrack(*arguments: object, **environment: str) -> None:
    python("-m", "echotrack", *arguments, **environment)


def within(work: str, ours, baseline, name: str, goal: float) -> Row:
    our_time, base_time = best_times(ours, baseline, budget=6)
    result = f"{our_time / base_time:.2f} of {name} ({duration(our_time)} against {duration(base_time)})"
    return Row(work, result, f"at most {goal:g}", our_time <= goal * base_time)


def start_up(folder: Path) -> Iterator[Row]:
    empty = partial(python, "-c", EMPTY_TYPER, "--help")
    yield within("`--help`", partial(echotrack, "--help"), empty, "an empty Typer program", 1.5)

    standard_scene(3, seed=0)[0].to_csv(folder / "small.csv", index=False)
    np.save(folder / "small.npy", np.random.default_rng(0).exponential(size=(64, 64)))
    jobs = {
        "`track`, a small table": ["track", folder / "small.csv"],
        "`detect`, a 64×64 frame": ["detect", folder / "small.npy", "--axes", "doppler,range", "--scale", "power"],
    }
    imports = partial(python, "-c", "import numba, pandas, scipy.signal")
    for work, job in jobs.items():
        yield within(work, partial(echotrack, *job, "-o", folder / "out"), imports, "importing the libraries", 2)

    for work, goal in ("`demo`, first run", 30), ("`demo`, compiled", None):
        start = time.perf_counter()
        echotrack("demo", "-o", folder / "demo", NUMBA_CACHE_DIR=str(folder / "cache"))
        spent = time.perf_counter() - start
        yield Row(work, duration(spent), *([f"about {goal} s", spent <= goal] if goal else []))


def recordings(folder: Path) -> Iterator[Row]:
    """From file to report. The ten harbour runs share a row, which shows the slowest."""
    slowest: dict[str, tuple[float, str]] = {}
    for name, settings in LONG_RECORDINGS.items():
        run = partial(
            et.process, DATA / name, output=folder / "out", settings=settings and ROOT / "examples/settings" / settings
        )
        length = np.ptp(run().detections["time"])
        start = time.perf_counter()
        run()
        spent = time.perf_counter() - start
        entry = length / spent, f"{length / spent:,.0f}× real time ({duration(spent)} for {length:,.0f} s)"
        kind = re.sub(r"scenario\d+", "*", name)
        slowest[kind] = min(entry, slowest.get(kind, entry))
    return (Row(f"`{kind}`, file to report", text, "10×", ratio >= 10) for kind, (ratio, text) in slowest.items())


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        yield from start_up(Path(folder))
        if DATA.is_dir():
            yield from recordings(Path(folder))
