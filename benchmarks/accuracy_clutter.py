"""The learnt detector's false alarms and detections, on new random clutter each run and on real recordings.

`python -m benchmarks.accuracy_clutter` redraws docs/images/learning-clutter.png.
"""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import echotrack as et
from benchmarks import clutter_scenes as scenes
from benchmarks.harness import Row

ROOT = Path(__file__).parents[1]
IPIX = ROOT.parent / "shared" / "data" / "ipix"
SHAPE = (512, 4096)
PFA = 1e-4
GAIN = np.float32(37)
TEXTBOOK = et.Detector(PFA, train=16, guard=2, statistic=et.Mean(), clutter=et.Exponential())


def within(factor, *multiples):
    return all(1 / factor <= multiple <= factor for multiple in multiples)


def false_alarms(make, rng):
    """Multiples of the design rate on fresh frames: textbook, learnt, and learnt at 1e-6."""
    learnt = et.Detector(PFA).fit(make(rng, SHAPE))
    detectors = TEXTBOOK, learnt, replace(learnt, pfa=1e-6)
    frames = (GAIN * make(rng, SHAPE) for _ in range(20))
    return np.mean([[np.count_nonzero(d.mask(frame)) / frame.size / d.pfa for d in detectors] for frame in frames], 0)


def rates_text(textbook, learnt, deep):
    return f"{learnt:.2f}× at 1e-4 (textbook {textbook:.3g}×), {deep:.2f}× at 1e-6"


def among_targets(make, rng, fluctuating):
    """What is found, as a share of what the target-free threshold finds, and the false alarms over design."""
    clutter = make(rng, SHAPE)
    threshold = et.detect(clutter, PFA).threshold
    power, targets = scenes.with_targets(clutter, threshold, rng, fluctuating=fluctuating)
    hits = et.detect(power, PFA).mask
    return hits[targets].sum() / (power > threshold)[targets].sum(), hits[~targets].mean() / PFA


def by_part(make, parts, repeats, **settings):
    """Multiples of the design rate in parts of fresh frames."""
    detector = et.Detector(PFA, **settings).fit(make())
    rate = sum(detector.mask(GAIN * make()).astype(np.uint8) for _ in range(repeats)) / repeats
    return {name: rate[part].mean() / PFA for name, part in parts.items()}


def parts_row(work, rates):
    return Row(work, ", ".join(f"{name} {rate:.2f}×" for name, rate in rates.items()), "2×", within(2, *rates.values()))


def law_rows(rng):
    for name, make in scenes.CLUTTER.items():
        textbook, learnt, deep = false_alarms(make, rng)
        yield Row(name, rates_text(textbook, learnt, deep), "1.3×, 3×", within(1.3, learnt) and within(3, deep))
    for kind, fluctuating, limit in ("fluctuating", True, 2), ("steady", False, 2.5):
        found, alarms = np.transpose([among_targets(make, rng, fluctuating) for make in scenes.CLUTTER.values()])
        result = f"{found.min():.0%} found at least, {alarms.min():.2f} to {alarms.max():.2f}× the false alarms"
        met = found.min() >= 0.9 and alarms.max() <= limit
        yield Row(f"Each of those, with {kind} targets in 1% of the cells", result, f"90%, {limit}×", met)


def mixture_rows(rng):
    """Spikes that are too common for targets, and then two kinds that cannot be told from them."""
    for share, gain in (0.05, 8), (0.1, 10), (0.1, 30), (0.01, 5), (0.03, 30):
        result = rates_text(*false_alarms(partial(scenes.spiked, share, gain), rng))
        yield Row(f"Noise, {gain} times as strong in {share:.0%} of the cells", result)


def region_rows(rng):
    halves = {"sea": np.s_[:, :2048], "noise": np.s_[:, 2048:], "edges": np.s_[:, np.r_[:16, -16:0]]}
    patch = np.hypot(*(np.indices((1024, 2048)) - [[[512]], [[1024]]])) < 500
    ridge = {"ridge": np.s_[:, 62:67], "rest": np.s_[:, np.r_[:62, 67:128]]}
    for work, make, parts, wrap in [
        ("Half sea, half noise, 1-D", partial(scenes.half_sea, rng, SHAPE), halves, False),
        ("Half sea, half noise, 2-D", partial(scenes.half_sea, rng, SHAPE), halves, (False, False)),
        (
            "A round patch of sea",
            partial(scenes.sea_within, patch, rng),
            {"sea": patch, "noise": ~patch},
            (False, False),
        ),
        ("A ridge, in 20 frames", partial(scenes.with_ridge, rng, (20, 128, 512)), ridge, (True, False)),
        ("A fading ridge, in 20 frames", partial(scenes.with_fading_ridge, rng, (20, 128, 512)), ridge, (True, False)),
    ]:
        yield parts_row(work, by_part(make, parts, 30, wrap=wrap))


def range_rows(rng):
    """Power that bends sharply along range, in a batch of profiles and in range-Doppler maps."""
    parts = {"first 8 cells": np.s_[..., :8], "all": np.s_[...]}
    for name, level in scenes.RANGE_PROFILES.items():
        for kind, shape, wrap in ("1-D", (8192, 256), False), ("2-D", (128, 64, 256), (True, False)):
            rates = by_part(lambda shape=shape, level=level: scenes.noise(rng, shape) * level, parts, 10, wrap=wrap)
            yield parts_row(f"{name}, {kind}", rates)


def small_rows(rng):
    """How the rate wanders from fit to fit when there are few cells to learn from."""
    for cells in 256, 4096, 65536:
        spans = []
        for name in "Noise", "K(1)":
            make = scenes.CLUTTER[name]
            fresh = make(rng, (2**20 // cells, cells))
            rates = [et.Detector(PFA).fit(make(rng, (cells,))).mask(fresh).mean() / PFA for _ in range(40)]
            spans.append("{} {:.2g} to {:.2g}×".format(name, *np.quantile(rates, [0.1, 0.9])))
        yield Row(f"Fitted on {cells:,} cells: eight fits in ten", ", ".join(spans))


def cost_rows(rng):
    profiles = scenes.speckle(rng, (200, 256))
    profiles[:, 100] += 10
    found = np.mean([et.detect(profile).mask[100] for profile in profiles])
    yield Row("A 20 dB target in one profile of 256 cells, at 1e-6", f"{found:.1%} found", "99%", found >= 0.99)
    noise = scenes.noise(rng, SHAPE)
    loss = 10 * np.log10(et.detect(noise, PFA, train=16, guard=2).threshold.mean() / TEXTBOOK.threshold(noise).mean())
    yield Row("Mean threshold in noise, over cell averaging with 32 cells", f"{loss:.2f} dB", "0.6 dB", loss <= 0.6)


def sea_rows():
    """Fitted on every other block of 8,192 pulses and counted on the rest, both ways round."""
    for path in sorted(IPIX.glob("*.npy")):
        blocks = np.load(path).reshape(-1, 8192)
        folds = (blocks[::2], blocks[1::2]), (blocks[1::2], blocks[::2])
        for pfa, limit in (1e-2, 1.5), (1e-3, 2):
            first, second = (et.Detector(pfa).fit(seen).mask(fresh).mean() / pfa for seen, fresh in folds)
            textbook = replace(TEXTBOOK, pfa=pfa, guard=32).mask(blocks).mean() / pfa
            result = f"{first:.2f}× and {second:.2f}× (textbook {textbook:.3g}×)"
            yield Row(f"IPIX {path.stem} at {pfa:.0e}", result, f"{limit}×", within(limit, first, second))


def rows():
    seed = np.random.SeedSequence().entropy % 2**32
    yield Row("Seed", str(seed))
    rng = np.random.default_rng(seed)
    yield from law_rows(rng)
    yield from mixture_rows(rng)
    yield from region_rows(rng)
    yield from range_rows(rng)
    yield from small_rows(rng)
    yield from cost_rows(rng)
    yield from sea_rows()


def draw(path):
    """The rate observed on fresh data against the rate asked for, from both detectors."""
    from playwright.sync_api import sync_playwright
    from plotly.subplots import make_subplots

    rng = np.random.default_rng()
    names = ["Noise", "4 looks", "Hann, padded 2×", "K(1)", "Pareto II(2.5)", "K(0.5) + noise, texture 30 cells"]
    colours = ["#555555", "#0072b2", "#009e73", "#e69f00", "#d55e00", "#cc79a7"]
    figure = make_subplots(1, 2, shared_yaxes=True, subplot_titles=["Textbook cell averaging", "echotrack, learnt"])
    for name, colour in zip(names, colours, strict=True):
        make = scenes.CLUTTER[name]
        fresh = GAIN * make(rng, (4096, 4096))
        for column, detector in enumerate([TEXTBOOK, et.Detector().fit(make(rng, SHAPE))], 1):
            check = detector.calibration(fresh)
            multiple = np.divide(check.observed, check.asked)
            style = {"name": name, "line_color": colour, "showlegend": column == 1}
            figure.add_scatter(x=check.asked, y=multiple, row=1, col=column, **style)
    figure.update_xaxes(type="log", dtick=1, autorange="reversed", exponentformat="power", title="pfa asked for")
    figure.update_yaxes(type="log", dtick=1, range=[-2, 3.6])
    figure.update_yaxes(title="Rate observed / rate asked for", col=1)
    figure.update_layout(template="plotly_white", width=980, height=400, margin={"t": 40, "b": 50, "l": 70, "r": 10})
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(figure.to_html(config={"displayModeBar": False}))
        page.locator(".plot-container").screenshot(path=path)


if __name__ == "__main__":
    draw(ROOT / "docs" / "images" / "learning-clutter.png")
