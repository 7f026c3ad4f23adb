"""The textbook sliding window: a loop over the cells, and a sort. It shares no code with the detector."""

import math
from itertools import product

import numpy as np
from scipy import optimize


def windows(power, train, guard, wrap):
    """Each cell's index, the reference cells that exist in each half, and the size of a whole window."""
    reach = np.add(train, guard)
    offsets = [at for at in product(*(range(-r, r + 1) for r in reach)) if (np.abs(at) > guard).any()]
    batch = power.ndim - len(train)
    for index in np.ndindex(power.shape):
        halves = [], []
        for offset in offsets:
            place = [
                (at + step) % length if around else at + step
                for at, step, length, around in zip(index[batch:], offset, power.shape[batch:], wrap, strict=True)
            ]
            if all(0 <= at < length for at, length in zip(place, power.shape[batch:], strict=True)):
                cell = float(power[(*index[:batch], *place)])
                if not math.isnan(cell):
                    halves[offset[::-1] > (0,) * len(offset)].append(cell)
        yield index, halves, len(offsets)


def nearest(rank, n, total):
    return math.floor(rank * n / total + 0.5)


def level(name, arguments, halves, total):
    cells = sorted(halves[0] + halves[1])
    n = len(cells)
    if name in ("GreatestOf", "SmallestOf"):
        return (max if name == "GreatestOf" else min)(sum(half) / len(half) for half in halves if half)
    if name == "GeometricMean":
        return math.exp(sum(map(math.log, cells)) / n)
    if name == "OrderStatistic":
        return cells[max(1, nearest(arguments[0], n, total)) - 1]
    if name == "TrimmedMean":
        low = min(nearest(arguments[0], n, total), n - 1)
        cells = cells[low : max(low + 1, n - nearest(arguments[1], n, total))]
    if name == "CensoredMean":
        cells = [cell for cell in cells if cell <= 10 * cells[n // 2]]
    return sum(cells) / len(cells)


def exponential_tail(ratio, n, k=None):
    """P(cell/level > ratio) in noise, for the mean of n cells or the k-th smallest."""
    return (1 + ratio / n) ** -n if k is None else math.prod((n - i) / (n - i + ratio) for i in range(k))


def exponential_multiplier(pfa, n, k=None):
    return math.exp(optimize.brentq(lambda x: exponential_tail(math.exp(x), n, k) - pfa, -20, 40, xtol=1e-14))
