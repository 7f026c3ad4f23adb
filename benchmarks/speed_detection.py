"""The sliding detector against the quickest ways to do the same in Python, and on inputs of other kinds."""

from functools import partial

import bottleneck
import cv2
import numpy as np
from mmwave.dsp import cfar as openradar
from numpy.lib.stride_tricks import sliding_window_view

import echotrack as et
from benchmarks.harness import Row, best_times, duration, race, threads

PFA = 1e-4
LINE, BOX = {"train": 16, "guard": 2}, {"train": (8, 4), "guard": (2, 2)}
PEER_CELLS = 2**15  # A sort is quickest on pieces that stay in cache.


def noise(*shape, dtype=np.float32):
    return np.random.default_rng(0).standard_exponential(shape, dtype)


def textbook(statistic, window, pfa=PFA):
    return et.Detector(pfa, statistic=statistic, clutter=et.Exponential(), **window)


def multiplier(detector):
    """That of a whole window, for the peers, which all use it at the edges too."""
    return float(np.median(detector.threshold(np.ones((99, 99)))))


def check(ours, theirs):
    """Away from the edges, which the peers get wrong, the masks differ only by rounding."""
    inner = np.s_[20:-20, 20:-20]
    assert ours[inner].any()
    assert np.count_nonzero(ours[inner] != theirs[inner]) <= ours[inner].sum() // 100


def by_bottleneck(power, gain):
    sums = bottleneck.move_sum(power, 16, axis=-1)
    threshold = sums[:, 15:-21] + sums[:, 36:]
    threshold *= np.float32(gain / 32)
    mask = np.zeros(power.shape, bool)
    np.greater(power[:, 18:-18], threshold, out=mask[:, 18:-18])
    return mask


def by_box_filters(power, gain, outer, inner):
    threshold = cv2.boxFilter(power, -1, outer, normalize=False)
    threshold -= cv2.boxFilter(power, -1, inner, normalize=False)
    threshold *= np.float32(gain / (np.prod(outer) - np.prod(inner)))
    return power > threshold


def by_filter(power, gain):
    taps = np.full((1, 37), gain / 32, np.float32)
    taps[:, 16:21] = 0
    return power > cv2.filter2D(power, -1, taps)


def by_openradar(power, gain):
    _, level = openradar.ca_(power, guard_len=2, noise_len=16, mode="constant", l_bound=0)
    return power > level * np.float32(gain)


def by_sort(power, gain, window, ranks):
    """The thresholds: `gain` times the mean of a slice of each window's sorted cells."""
    train, guard = (np.array([0, *np.atleast_1d(window[name])][-2:]) for name in ("train", "guard"))
    footprint = np.pad(np.zeros(2 * guard + 1, bool), np.c_[train, train], constant_values=True)
    windows = sliding_window_view(np.pad(power, np.c_[train + guard, train + guard]), footprint.shape)
    threshold, step = np.empty_like(power), max(1, PEER_CELLS * 8 // (power.shape[1] * footprint.sum()))
    for row in range(0, len(power), step):
        cells = np.ascontiguousarray(windows[row : row + step][..., footprint])
        cells.sort(axis=-1)
        threshold[row : row + step] = cells[..., ranks].mean(axis=-1) * gain
    return threshold


def mask_race(work, ours, power, peers, goal):
    for peer in peers.values():
        check(ours(power), peer(power))
    return race(work, partial(ours, power), {name: partial(peer, power) for name, peer in peers.items()}, goal)


def against_peers(lines, frame):
    detector = textbook(et.Mean(), LINE)
    gain = multiplier(detector)
    peers = {
        "bottleneck": partial(by_bottleneck, gain=gain),
        "OpenCV box filters": partial(by_box_filters, gain=gain, outer=(37, 1), inner=(5, 1)),
        "OpenCV filter2D": partial(by_filter, gain=gain),
    }
    yield mask_race("Mean, 1-D, 2048×4096: `mask`", detector.mask, lines, peers, 2)
    plain_mean = {"openradar": partial(by_openradar, lines, gain)}
    check(detector.mask(lines), plain_mean["openradar"]())

    detector = textbook(et.Mean(), BOX)
    peers = {"OpenCV box filters": partial(by_box_filters, gain=multiplier(detector), outer=(13, 21), inner=(5, 5))}
    yield mask_race("Mean, 2-D, 1024²: `mask`", detector.mask, frame, peers, 2)

    for name, power, window, k, goal in (("1-D, 2048×4096", lines, LINE, 24, 40), ("2-D, 1024²", frame, BOX, 186, 50)):
        detector = textbook(et.OrderStatistic(k), window)
        peer = partial(by_sort, gain=multiplier(detector), window=window, ranks=slice(k - 1, k))
        peers = {"NumPy sort": lambda power, peer=peer: power > peer(power)}
        yield mask_race(f"Order statistic, {name}: `mask`", detector.mask, power, peers, goal)

    for name, power, window, n in (("1-D, 512×4096", lines[:512], LINE, 32), ("2-D, 512×1024", frame[:512], BOX, 248)):
        for statistic in (et.OrderStatistic(3 * n // 4), et.TrimmedMean(0, n // 8)):
            detector = textbook(statistic, window)
            peer = partial(by_sort, power, multiplier(detector), window, slice(*statistic.ranks(n)))
            np.testing.assert_allclose(detector.threshold(power)[20:-20, 20:-20], peer()[20:-20, 20:-20], rtol=1e-5)
            for result in ("threshold", "p_value"):
                ours = partial(getattr(detector, result), power)
                yield race(f"{statistic}, {name}: `{result}`", ours, {"NumPy sort": peer}, 3)

    fitted = et.Detector(PFA).fit(lines)
    assert 0.7 < fitted.mask(lines).mean() / PFA < 1.4
    yield race("Learnt detector, fitted, 1-D: `mask`", partial(fitted.mask, lines), plain_mean, 2)
    yield race("Learnt detector, fit included, 1-D: `et.detect`", lambda: et.detect(lines, PFA).mask, plain_mean, 1)


def scaling(lines):
    def on(count, call):
        with threads(count):
            call()

    for statistic in (et.Mean(), et.OrderStatistic(186)):
        mask = textbook(statistic, BOX).mask
        one, two = best_times(*(partial(on, count, partial(mask, lines)) for count in (1, 2)), budget=1)
        yield Row(f"{statistic}, 2-D, 2048×4096: two threads", f"{one / two:.2f}× one", "1.7×", one / two >= 1.7)
        small, large = best_times(partial(mask, lines[:204]), partial(mask, lines[:2040]), budget=1)
        yield Row(f"{statistic}, 2-D: ten times the cells", f"{large / small:.1f}× as long", "12×", large < 12 * small)


def rate(work, call, power):
    (seconds,) = best_times(partial(call, power), budget=0.1)
    return Row(work, f"{power.size / seconds / 1e6:,.0f} M cells/s ({duration(seconds)})")


def other_inputs(frame):
    holes = np.where(noise(*frame.shape[::-1]).T < 0.05, np.nan, frame)
    inputs = {
        "1024²": frame,
        "64×64": noise(64, 64),
        "997×1013": noise(997, 1013),
        "float64": frame.astype(np.float64),
        "uint16": (frame * 1000).astype(np.uint16),
        "complex64": np.sqrt(frame).astype(np.complex64),
        "every other cell": noise(1024, 2048)[:, ::2],
        "Fortran order": np.asfortranarray(frame),
        "5% NaN": holes,
        "targets in 5% of cells": np.where(np.isnan(holes), 1000, frame),
    }
    for statistic in (et.Mean(), et.OrderStatistic(186)):
        for name, power in inputs.items():
            yield rate(f"{statistic}, 2-D, {name}: `mask`", textbook(statistic, BOX).mask, power)
        for pfa in (1e-2, 1e-8):
            yield rate(f"{statistic}, 2-D, pfa {pfa:g}: `mask`", textbook(statistic, BOX, pfa).mask, frame)
        yield rate(f"{statistic}, 2-D: `find`", textbook(statistic, BOX).find, frame)
    for statistic in (et.Mean(), None):
        for wide in ({"train": 200, "guard": 30}, {"train": (20, 20), "guard": (10, 10)}):
            yield rate(f"{statistic or 'Order statistic'}, {wide}: `mask`", textbook(statistic, wide).mask, frame)
    for statistic in (et.GreatestOf(), et.SmallestOf(), et.GeometricMean(), et.TrimmedMean(0, 4), et.CensoredMean()):
        for name, window in (("1-D", LINE), ("2-D", BOX)):
            yield rate(f"{statistic}, {name}: `mask`", textbook(statistic, window).mask, frame)


def rows():
    lines, frame = noise(2048, 4096), noise(1024, 1024)
    yield from against_peers(lines, frame)
    yield from scaling(lines)
    yield from other_inputs(frame)
