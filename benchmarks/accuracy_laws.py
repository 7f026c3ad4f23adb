"""Whether the false-alarm rate asked for is the one got, for every statistic in every known law of clutter."""

from itertools import product

import numpy as np
from scipy import stats

import echotrack as et
from benchmarks.harness import Row
from echotrack.detection.bayes.per_window import WindowTest
from echotrack.detection.laws.algebra import quotient
from echotrack.detection.laws.tilting import Need, simulate_level
from echotrack.detection.ratio import ratio_law
from tests.detection.laws.oracles import DRAW, SCIPY, statistics

WINDOW = {"train": 16, "guard": 2}


def counted():
    """Half the cells of these rows have a cut window. All 98 counts lie within the interval 19 times in 20."""
    shape, edge = (280_000, 72), np.r_[:18, -18:0]
    low, high = stats.binom.interval(1 - 0.05 / 98, shape[0] * 36, 1e-5)
    for seed, (clutter, draw) in enumerate(DRAW.items()):
        power = draw(shape, np.random.default_rng(seed)).astype(np.float32)
        inner, outer, same = [], [], True
        for statistic in statistics(32):
            detector = et.Detector(1e-5, **WINDOW, statistic=statistic, clutter=clutter)
            mask = detector.mask(power)
            outer.append(np.count_nonzero(mask[:, edge]))
            inner.append(np.count_nonzero(mask) - outer[-1])
            some = mask.any(axis=1) | (np.arange(shape[0]) < 10_000)
            same &= all(np.array_equal(detector.mask(power[some] * 2.0**bits), mask[some]) for bits in (40, -40))
        yield Row(
            f"{clutter!r}, seven statistics: false alarms in 1e7 cells at 1e-5",
            f"{min(inner)} to {max(inner)}; at the edges {min(outer)} to {max(outer)}; "
            f"{'the same' if same else 'different'} when scaled by 2^±40",
            f"{low:.0f} to {high:.0f}",
            same and low <= min(inner + outer) and max(inner + outer) <= high,
        )


def deep_tail():
    """Too rare to count, so two unrelated methods are set against each other."""
    errors = []
    for clutter, n in product(DRAW, (16, 32, 248)):
        for statistic in [et.Mean(), *statistics(n)[3:]]:
            law = ratio_law(statistic, clutter, n)
            level = simulate_level(statistic, ((clutter, n),), Need(clutter))
            if level.error < 0.005:
                errors.append(abs(quotient(clutter, level).sf(law.isf(1e-8)) / 1e-8 - 1))
    work = (
        f"Rate at 1e-8 against importance sampling, worst of the {len(errors)} cases of 105 where that is good to 0.5%"
    )
    yield Row(work, f"{max(errors):.1%}", "2%", max(errors) < 0.02)


def pooled():
    for statistic in (et.OrderStatistic(24), et.TrimmedMean(0, 4)):
        multiples, counts = [], []
        for shape, seed in product((2, 3, 5, 10, 20), range(4)):
            power = stats.lomax(shape).rvs((1000, 1000), random_state=100 * shape + seed)
            hits = et.detect(power, 1e-4, **WINDOW, statistic=statistic, clutter=et.ParetoII())
            multiplier = ratio_law(statistic, hits.detector.clutter, 32).isf(1e-4)
            multiples.append(ratio_law(statistic, et.ParetoII(shape), 32).sf(multiplier) / 1e-4)
            counts.append(hits.mask.mean() / 1e-4)
        yield Row(
            f"Pooled Pareto II, shapes 2 to 20, {statistic}: multiple of 1e-4 on each of 20 frames of 1e6 cells",
            f"{min(multiples):.2f} to {max(multiples):.2f} (counted: {min(counts):.2f} to {max(counts):.2f})",
            "within 1.3×",
            min(multiples) > 1 / 1.3 and max(multiples) < 1.3,
        )


def per_window():
    """The true tail beyond each window's threshold, averaged: that is far less noisy than a count."""
    chosen = [None, et.TrimmedMean(0, 4), et.CensoredMean(), et.GreatestOf(), et.SmallestOf()]
    laws = [law for law in SCIPY if isinstance(law, et.Weibull | et.LogNormal | et.ParetoI | et.Gamma)]
    for truth in [*laws, et.K(0.3), et.K(3), et.ParetoII(2), et.ParetoII(5), et.ParetoII(10)]:
        cells, family = truth.sample((60_000, 32), seed=0), type(truth)(pooled=False)
        rates = [truth.sf(WindowTest(family, statistic).threshold(cells, 1e-3)).mean() for statistic in chosen]
        work = f"Per window in {truth!r}, multiple of 1e-3: all cells, trimmed, censored, greatest-of, smallest-of"
        yield Row(work, ", ".join(f"{rate / 1e-3:.2f}" for rate in rates))


def detection():
    snr_db, errors = np.arange(-5, 26, 2.5), []
    for train, looks in product((4, 16, 128), (1, 4, 16)):
        detector = et.Detector(1e-6, train=train, guard=0, statistic=et.Mean(), clutter=et.Exponential())
        freedom, snr = (2 * looks, 4 * train * looks), 10 ** (snr_db / 10)
        threshold = stats.f.isf(1e-6, *freedom)
        exact = {0: stats.ncf.sf(threshold, *freedom, 2 * looks * snr), 2: stats.f.sf(threshold / (1 + snr), *freedom)}
        errors += [np.abs(detector.pd(snr_db, swerling=case, looks=looks) - pd).max() for case, pd in exact.items()]
    yield Row(
        "Pd against the closed forms, Swerling 0 and 2, N from 8 to 256, 1 to 16 looks", f"within {max(errors):.0e}"
    )


def rows():
    for part in (counted, deep_tail, pooled, per_window, detection):
        yield from part()
