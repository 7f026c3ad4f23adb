"""Weighted clouds of points (size, count), laid out so that every loop runs along a long row."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echotrack.aliases import Flags, Floats
from echotrack.compiled import arithmetic
from echotrack.estimation.factors import factorize
from echotrack.estimation.formulas import wrapped


class Weights:
    """Weights that sum to 1, made from their logs; the log of what they summed to; and the share that counts."""

    def __init__(self, logs: Floats) -> None:
        peak = logs.max()
        self.logs = logs - peak
        self.values = np.exp(self.logs)
        total = self.values.sum()
        self.values *= 1 / total
        self.logs -= math.log(total)
        self.log_total, self.effective = float(peak + math.log(total)), 1 / (self.values @ self.values * len(logs))


@dataclass(frozen=True)
class Cloud:
    points: Floats
    weights: Weights
    angles: Flags

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The mean, and the factor of the covariance."""
        return moments(self.points, self.weights.values, self.angles, np.zeros((len(self.points),) * 2))


@arithmetic
def moments(points: Floats, weights: Floats, angles: Flags, factor: Floats) -> tuple[Floats, Floats]:
    """The mean, and the factor of the covariance plus what `factor` held. Angles are gathered, in place."""
    size, count = points.shape
    mean = np.empty(size)
    for i in range(size):
        row = points[i]
        if angles[i]:
            centre = _centre(row, weights)
            for p in range(count):
                row[p] = centre + wrapped(row[p] - centre)
        total = 0.0
        for p in range(count):
            total += weights[p] * row[p]
        mean[i] = total
        for j in range(i + 1):
            other, centre, other_centre, total = points[j], mean[i], mean[j], 0.0
            for p in range(count):
                total += weights[p] * (row[p] - centre) * (other[p] - other_centre)
            factor[j, i] += total
    for i in range(size):
        mean[i] = wrapped(mean[i]) if angles[i] else mean[i]
    factorize(mean, factor, factor)
    return mean, factor


@arithmetic
def _centre(angles: Floats, weights: Floats) -> float:
    """An angle in the midst of these. Any of them will do while they lie close, which saves the sines."""
    far, sine, cosine = 0, 0.0, 0.0
    for p in range(len(angles)):
        far += abs(wrapped(angles[p] - angles[0])) > math.pi / 2
    for p in range(len(angles) if far else 0):
        sine, cosine = sine + weights[p] * math.sin(angles[p]), cosine + weights[p] * math.cos(angles[p])
    return math.atan2(sine, cosine) if far else wrapped(angles[0])


@arithmetic
def residuals_of(z: Floats, angles: Flags, expected: Floats) -> Floats:
    """z less each row of `expected` (count, m), as a cloud's points, and 0 where z is missing."""
    residuals = np.empty((len(z), len(expected)))
    for i in range(len(z)):
        measured, missing, is_angle = z[i], math.isnan(z[i]), angles[i]
        for p in range(len(expected)):
            difference = measured - expected[p, i]
            residuals[i, p] = 0.0 if missing else wrapped(difference) if is_angle else difference
    return residuals


@arithmetic
def shake(points: Floats, root: Floats, draws: Floats) -> None:
    """Add root · ε to each point, given half as many standard normal `draws` as points, and one more for each source.

    Drawing is the dearest part of a step, so a draw serves each source for a different point, with both signs. Every
    point still gets independent draws, and the signs steady the mean.
    """
    half = points.shape[1] // 2
    for i in range(len(points)):
        first, second = points[i, half:], points[i, :half]
        for source in range(root.shape[1]):
            scale, own = root[i, source], draws[source:]
            if scale:
                for p in range(len(first)):
                    first[p] += scale * own[p]
                for p in range(half):
                    second[p] -= scale * own[p]


@arithmetic
def resample(points: Floats, weights: Floats, start: float, mean: Floats, angles: Flags, keep: float) -> Floats:
    """Systematic resampling from a uniform draw `start`. Points `keep` that share of their distance from the mean."""
    size, count = points.shape
    passed, chosen, running = np.zeros(count + 1, np.uintp), np.empty((size, count)), start
    for p in range(count - 1):
        running += weights[p] * count
        passed[int(running) if running < count else count] = p + 1
    for p in range(1, count):
        passed[p] = max(passed[p], passed[p - 1])
    for i in range(size):
        for p in range(count):
            point = points[i, passed[p]]
            chosen[i, p] = point - (1 - keep) * (wrapped(point - mean[i]) if angles[i] else point - mean[i])
    return chosen
