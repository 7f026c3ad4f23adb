"""Ships in real SAR chips and in generated Sentinel-1-like scenes, with no options."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import echotrack as et
from benchmarks.harness import Row
from tests.tables.scenes import SENTINEL_NAME, chip_counts, misses, write_sentinel

CHIPS = Path(__file__).parents[2] / "shared" / "data" / "sar"


def scene_row(folder: Path, size: tuple[int, int], contrast_db: float) -> Row:
    ships = [(row, column) for row in range(150, 2000, 250) for column in range(200, 3000, 300)]
    path = write_sentinel(folder / SENTINEL_NAME, (2000, 3000), ships, contrast_db, size)
    distance = misses(et.process(path, tracking=False).detections, ships)
    on_ship = distance < 10 * max(size)
    found = on_ship.sum(axis=1)
    return Row(
        f"{len(ships)} ships of {10 * size[0]} × {10 * size[1]} m, {contrast_db:g} dB over the sea",
        f"{np.count_nonzero(found)} found, {np.count_nonzero(found == 1)} once, "
        f"median error {np.median(distance.min(axis=1)):.1f} m; {np.count_nonzero(~on_ship.any(axis=0))} false alarms",
    )


def rows() -> Iterator[Row]:
    if CHIPS.is_dir():
        central, other = chip_counts(CHIPS)
        found, once = np.count_nonzero(central), np.count_nonzero(central == 1)
        yield Row(
            f"Of {len(central)} chips, those with a detection in the central half", str(found), "120", found >= 120
        )
        yield Row("Those with just one there", str(once), "110", once >= 110)
        yield Row("Other detections a chip", f"{other.mean():.2f}", "at most 1", other.mean() <= 1)
    with tempfile.TemporaryDirectory() as folder:
        for size, contrast_db in (((3, 3), 6), ((3, 3), 10), ((31, 5), 6), ((31, 5), 10), ((31, 5), 25)):
            yield scene_row(Path(folder), size, contrast_db)
