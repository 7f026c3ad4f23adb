"""Files to frames, and hits to detections."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from mmwave import dsp
from mmwave.dataloader import DCA1000
from scipy import ndimage

from benchmarks.harness import Row, best_times, duration, race
from tests.radar import files
from tests.radar.scenes import Target, beat, opened

CROWD = [Target(2.0 + 1.5 * n, (-1) ** n * (1 + n / 3), 40 - 8 * n, amplitude=0.5) for n in range(10)]


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for loops, samples in ((32, 64), (128, 256), (255, 500)):
            yield from _capture(folder, loops, samples)
        yield from _containers(folder)
    yield from _merging()


def _hits(frame, threshold: float) -> pd.DataFrame:
    cells = np.nonzero(frame.values > threshold)
    evidence = {"power": frame.values[cells], "threshold": threshold, "level": threshold / 5, "log_p": -14.0}
    return pd.DataFrame(dict(zip(frame.dims, cells, strict=True)) | evidence)


def _capture(folder: Path, loops: int, samples: int) -> Iterator[Row]:
    data = files.dca1000(50 * beat(CROWD, shape=(loops, samples)).reshape(1, loops, 2, 4, samples))
    (folder / "adc.bin").write_bytes(data * 2)
    (folder / "adc.cfg").write_text(files.cfg(loops=loops, samples=samples))
    recording = opened(folder / "adc.bin", keep_static=True)

    def openradar(index: int):
        words = np.fromfile(folder / "adc.bin", np.int16, len(data) // 2, offset=index * len(data))
        cube = dsp.range_processing(DCA1000.organize(words, 2 * loops, 4, samples), dsp.utils.Window.HANNING)
        return dsp.doppler_processing(cube, 2, window_type_2d=dsp.utils.Window.HANNING)

    frame = recording.frame(0)
    theirs = np.fft.fftshift((np.abs(openradar(0)[1]) ** 2).sum(axis=1).T, axes=0)[:, 1:]
    assert np.corrcoef(frame.values[:, 1:-1].ravel(), theirs[:, 1:-1].ravel())[0, 1] > 0.999
    size = f"{loops} chirps × 8 antennas × {samples} samples"
    peers = {"openradar": lambda: [openradar(index) for index in (0, 1)]}
    yield race(f"DCA1000 file to two frames, {size}", lambda: [recording.frame(i) for i in (0, 1)], peers, 2)

    frame = recording.frame(0)
    hits = _hits(frame, 4 * float(frame.median()))
    (seconds,) = best_times(lambda: recording.measure(0, frame, hits), budget=1)
    found = len(recording.measure(0, frame, hits))
    yield Row(f"{len(hits)} hits to {found} detections with angles, {size}", duration(seconds))


def _containers(folder: Path) -> Iterator[Row]:
    power = np.random.default_rng(0).standard_exponential((200, 128, 256), np.float32)
    for write in files.CONTAINERS:
        source = write(folder, power, ("time", "doppler", "range"))

        def read(source=source):
            recording = opened(source)
            return [recording.frame(index) for index in range(len(recording))]

        assert np.array_equal(read()[-1], power[-1])
        (seconds,) = best_times(read, budget=1)
        yield Row(f"Open and read 200 frames of 128 × 256: {write.__name__}", f"{duration(seconds / 200)} a frame")


def _merging() -> Iterator[Row]:
    for side, share in ((256, 1e-2), (2048, 1e-4), (2048, 1e-2)):
        image = np.random.default_rng(0).random((side, side), np.float32)
        recording = opened(image, axes=("y", "x"), merge_distance=0)
        frame = recording.frame(0)
        hits, mask = _hits(frame, 1 - share), image > 1 - share

        def scipy(image=image, mask=mask):
            labels, _ = ndimage.label(mask, np.ones((3, 3)))
            rows, columns = np.nonzero(mask)
            label, weight = labels[rows, columns] - 1, image[rows, columns]
            total = np.bincount(label, weight)
            return pd.DataFrame(
                {"y": np.bincount(label, weight * rows) / total, "x": np.bincount(label, weight * columns) / total}
            )

        def ours(recording=recording, frame=frame, hits=hits):
            return recording.measure(0, frame, hits)

        assert np.allclose(ours()[["y", "x"]], scipy(), atol=2)
        yield race(f"Merge {len(hits):,} touching hits in {side}² cells", ours, {"scipy.ndimage": scipy}, None)
