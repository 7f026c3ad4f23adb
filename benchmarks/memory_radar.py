"""The most memory that the command holds on inputs far larger than that. It needs Unix, and 10 GB of free disk."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, duration
from tests.radar import files
from tests.radar.scenes import Target, beat
from tests.tables.scenes import SENTINEL_NAME, write_sentinel


def rows() -> Iterator[Row]:
    for work, write in (
        ("`track`, a DCA1000 capture of 10 GB in ten files", _capture),
        ("`detect`, 25,000 × 17,000 cells in .npy", _scene),
        ("`detect`, a GeoTIFF of 25,000 × 17,000", _geotiff),
    ):
        with tempfile.TemporaryDirectory() as name:
            arguments = [sys.executable, "-m", "echotrack", *write(Path(name)), "-o", f"{name}/out"]
            start = time.perf_counter()
            quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
            _, status, usage = os.wait4(os.posix_spawn(sys.executable, arguments, os.environ, file_actions=quiet), 0)
            assert status == 0
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            yield Row(
                work, f"{peak >> 20} MiB, in {duration(time.perf_counter() - start)}", "under 1 GiB", peak < 2**30
            )


def _capture(folder: Path) -> list[str]:
    """A person who paces to and fro every five seconds."""
    phases = 2 * np.pi * np.arange(100) / 100
    walk = [Target(6 + np.sin(phase), 2 * np.pi / 5 * np.cos(phase), amplitude=0.2) for phase in phases]
    cubes = (beat([target], shape=(128, 256), seed=seed) for seed, target in enumerate(walk))
    lap = b"".join(files.dca1000(50 * cube.reshape(1, 128, 2, 4, 256)) for cube in cubes)
    (folder / "adc.cfg").write_text(files.cfg(loops=128, samples=256))
    for part in range(10):
        with (folder / f"adc_Raw_{part}.bin").open("wb") as file:
            file.writelines([lap] * 10)
    return ["track", str(folder)]


def _scene(folder: Path) -> list[str]:
    random = np.random.default_rng(0)
    with (folder / "scene.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (25_000, 17_000)})
        file.writelines(random.standard_exponential((500, 17_000), np.float32).tobytes() for _ in range(50))
    return ["detect", str(folder / "scene.npy"), "--axes", "y,x"]


def _geotiff(folder: Path) -> list[str]:
    return ["detect", str(write_sentinel(folder / SENTINEL_NAME, (17_000, 25_000), ships=[]))]
