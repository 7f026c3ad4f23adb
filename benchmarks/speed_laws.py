"""The time that a detector takes to calibrate itself, and the cost of the Bayesian forms."""

import sys
import time

import numpy as np

import echotrack as et
from benchmarks.harness import Row, best_times, duration
from tests.detection.laws.oracles import DRAW, statistics


def first_time(call):
    """The time of a call that finds the code compiled, but no law worked out."""
    for name, module in list(sys.modules.items()):
        if name.startswith("echotrack.detection"):
            for value in vars(module).values():
                getattr(value, "cache_clear", lambda: None)()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def calibrations():
    random = np.random.default_rng(0)
    line, frame = random.exponential(size=200), random.exponential(size=(60, 60))
    windows = {
        "1-D, N=32": (line, {"train": 16, "guard": 2}, list(DRAW)),
        "2-D, N=248": (frame, {"train": (8, 4), "guard": (2, 2)}, list(DRAW)),
        "2-D, N=2,080": (frame, {"train": (20, 20), "guard": (3, 2)}, [et.Exponential(), et.K(0.8, looks=2)]),
    }
    for name, (power, window, laws) in windows.items():
        for statistic in statistics(et.Detector(**window, clutter=et.Exponential()).window.size):
            times = {}
            for law in [laws[0], *laws]:  # The first run compiles.
                times[law] = first_time(lambda: et.Detector(**window, statistic=statistic, clutter=law).mask(power))  # noqa: B023
            worst = max(times, key=times.get)
            result = f"{duration(times[laws[0]])} in noise; at worst {duration(times[worst])}, in {worst!r}"
            yield Row(f"First mask with its edges, {name}, {statistic!r}", result)


def bayesian():
    power = et.ParetoII(4).sample((1000, 1000), seed=0)
    for family in (et.ParetoII, et.K):
        fit = et.Detector(1e-4, train=16, guard=2, clutter=family()).fit
        (again,) = best_times(lambda fit=fit: fit(power), budget=0)
        first = first_time(lambda fit=fit: fit(power))
        yield Row(f"Pooled shape of {family.__name__}, 1e6 cells", f"{duration(first)}, then {duration(again)}")
    for family in (et.ParetoI, et.LogNormal, et.Weibull, et.ParetoII, et.K):
        mask = et.Detector(1e-4, train=16, guard=2, clutter=family(pooled=False)).mask
        (each,) = best_times(lambda mask=mask: mask(power[:50]), budget=0)
        first = first_time(lambda family=family: et.predictive(power[0, :32], family()).isf(1e-6))
        result = f"{duration(each / 50_000)} a cell; `predictive` for one window {duration(first)}"
        yield Row(f"Per-window {family.__name__}, N=32", result)
    detector, snr_db = et.Detector(train=16, guard=2, statistic=et.TrimmedMean(0, 4), clutter=et.K(1)), np.arange(40)
    for interferers in (0, 1):
        first = first_time(lambda interferers=interferers: detector.pd(snr_db, interferers=interferers))
        yield Row(f"Pd at 40 SNRs, trimmed mean in K clutter, {interferers} interfering", duration(first))


def rows():
    yield from calibrations()
    yield from bayesian()
