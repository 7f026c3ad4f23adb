"""Where a sensor's unexplained detections lie, how strong they are and how fast they seem to move."""

import math

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri

from echotrack.aliases import Array, Floats, Integers
from echotrack.geometry import wrap
from echotrack.tracking.detections import Detections

NEIGHBOURS = 20
MOST_PATCHINESS = 0.95  # Without an even part, everything away from the clutter would be an object.
BINS = 16
LEAST_EVIDENCE = 0.02  # A weak object among strong ones must still be able to make a track.
WORTHWHILE = 3.0  # the log-likelihood that a map must gain


class Survey:
    """One sensor's clutter, from detections that the tracker has judged. Places are taken from the sensor.

    Args:
        detections: The sensor's own.
        sides: Of the box that it watches (m).
        step: A small distance (m): nothing finer is mapped.
        period: The sensor's (s).
        patchiness: The share of the clutter that follows the map, or None to learn it.
        max_range_rate: Range rates repeat beyond ± this (m/s).
    """

    def __init__(
        self,
        detections: Detections,
        sides: Floats,
        step: float,
        period: float,
        patchiness: float | None,
        max_range_rate: float,
    ) -> None:
        self.step, self.max_range_rate = step, max_range_rate
        offset = detections.position - detections.place
        self.area, self.height = float(sides[:2].prod()), float(sides[2:].prod())
        self.volume = self.area * self.height

        self._tree, self.patchiness = None, patchiness or 0.0
        count = detections.unclaimed.sum()
        if patchiness != 0 and count >= 2 * NEIGHBOURS:
            # A neighbourhood holds 2.5√count of the detections. Thinning them gives it at a fixed cost.
            spacing = max(1.0, 2.5 * math.sqrt(count) / NEIGHBOURS)
            marks = np.arange(spacing / math.e, count * (1 - 1e-9), spacing)
            points = offset[np.searchsorted(np.cumsum(detections.unclaimed), marks), :2]
            self._tree = KDTree(points)
            self.patchiness = _best_share(self._map(points)) if patchiness is None else patchiness

        self._strength_edges, bins, known = _bins(detections.strength)
        size, as_clutter = len(self._strength_edges) + 1, detections.clutter[known]
        objects, clutter = _shares(bins, 1 - as_clutter, np.ones(size)), _shares(bins, as_clutter, np.ones(size))
        self._evidence = LEAST_EVIDENCE + (1 - LEAST_EVIDENCE) * objects / clutter
        scores = ndtri(np.cumsum(objects) - objects / 2)
        # A few bins cannot stand for a normal law.
        self._loudness = scores / np.sqrt(objects @ scores**2) if objects.max() < 0.35 else scores * np.nan

        rates = self._alias(detections.range_rate)
        self._rate_edges, bins, known = _bins(rates)
        fastest = np.abs(rates[known]).max(initial=0)
        limit = max_range_rate if max_range_rate < math.inf else 1.2 * fastest or step / period
        widths = np.maximum(np.diff([-limit, *self._rate_edges, limit]), 1e-3 * limit)
        as_clutter = detections.clutter[known]
        self._rate_density = _shares(bins, as_clutter, (BINS + 0.1 * as_clutter.sum()) * widths / widths.sum()) / widths
        if extent := detections.usual_rate_extent:
            # No sharper than an object's can be, or a steady object would be better explained as clutter.
            self._rate_density = np.minimum(self._rate_density, 1 / extent)

    def crowding(self, offset: Floats) -> Floats:
        """The density of clutter at these places, over its mean."""
        crowding = np.ones(len(offset))
        if self._tree is not None and self.patchiness:
            crowding += self.patchiness * (self._map(offset[:, :2]) - 1)
        return np.where(np.isnan(offset[:, -1]), self.height * crowding, crowding)

    def strength(self, strength: Floats) -> tuple[Floats, Floats]:
        """How much likelier each is from an object than from clutter, and its normal score among objects'."""
        bins, unknown = np.searchsorted(self._strength_edges, strength), np.isnan(strength)
        return np.where(unknown, 1.0, self._evidence[bins]), np.where(unknown, np.nan, self._loudness[bins])

    def rate_density(self, range_rate: Floats) -> Floats:
        """The density of each among clutter."""
        return np.asarray(self._rate_density[np.searchsorted(self._rate_edges, self._alias(range_rate))])

    def _alias(self, rates: Floats) -> Floats:
        return rates if self.max_range_rate == math.inf else wrap(rates, self.max_range_rate)

    def _map(self, points: Floats) -> Floats:
        """The density by nearest neighbours, over the even one. A point is not its own neighbour."""
        assert self._tree is not None
        nearest, inner, outer = self._tree.query(points, [1, NEIGHBOURS, NEIGHBOURS + 1])[0].T
        radius = np.maximum(np.where(nearest == 0, outer, inner), self.step)
        ball = 2 * radius if points.shape[1] == 1 else math.pi * radius**2
        return np.asarray((NEIGHBOURS - 1) / self._tree.n * self.area / ball)


def watched_sides(offset: Floats, step: float, counts: Integers, beats: Floats) -> Floats:
    """The sides (m) of the box over which clutter is spread. One that is too large would make tracks of clutter.

    Args:
        offset: The detections, from their sensor.
        step: How far they usually are from one in the next look (m).
        counts: The detections in each scan.
        beats: The times between scans, in periods.
    """
    spans = np.array([_span(axis, step) for axis in offset.T])
    sides: Floats = np.maximum(spans, 10 * step)
    beats = np.append(1.0, beats)[: len(counts)]
    lone, punctual = counts == 1, np.abs(beats - 1) < 0.25
    regular = np.bincount(counts[punctual], minlength=2)[1:].max() > 1 + len(counts) / 2
    if regular or (lone & (beats > 0.45) & (beats < 2.2)).sum() > 0.75 * len(counts):
        return sides  # Clutter is never so regular. These are objects, and their scatter says nothing of the view.
    # A lone detection off the beat had empty scans about it, and its being alone is no evidence of an object.
    # The filter takes it as evidence of e to 1, and a box that is so much smaller cancels that.
    shrinking = math.exp(-(lone & ~punctual).sum() / max(len(counts), 1) / len(sides[:2]))
    sides[:2] = np.minimum(sides[:2], max(spans[:2].max(), step)) * shrinking
    return sides


def _span(values: Floats, step: float) -> float:
    """From the least to the greatest, without any that are wildly far from the rest."""
    values = np.sort(values[~np.isnan(values)])
    if not len(values):
        return 0.0
    low, high = values[len(values) // 10], values[-1 - len(values) // 10]
    reach = 100 * (high - low) + 1e4 * step
    return float(np.ptp(values[(values >= low - reach) & (values <= high + reach)]))


def _best_share(ratios: Floats) -> float:
    """The likeliest share of a density in a mixture with the even one, given their ratios at a sample."""
    shares = np.linspace(0, MOST_PATCHINESS, 20)
    gains = np.log1p(shares[:, None] * (ratios - 1)).sum(axis=1)
    return round(float(shares[gains.argmax()]), 2) if gains.max() > WORTHWHILE else 0.0


def _shares(bins: Array, weights: Floats, prior: Floats) -> Floats:
    """Each bin's share of the weight, with prior counts added."""
    counts = np.bincount(bins, weights, len(prior)) + prior
    return np.asarray(counts / counts.sum())


def _bins(values: Floats) -> tuple[Floats, Array, Array]:
    """The inner edges of bins that hold equally many values, the bin of each known value, and which are known."""
    known = ~np.isnan(values)
    ordered = np.sort(values[known])
    count = min(BINS, len(ordered) // 25)
    edges = np.unique(ordered[np.arange(1, count) * len(ordered) // max(count, 1)])
    return edges, np.searchsorted(edges, values[known]), known
