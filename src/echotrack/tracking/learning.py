"""Learn the parameters that were left out, by climbing the filter's own likelihood of an excerpt."""

import dataclasses

import numpy as np

from echotrack.aliases import Array
from echotrack.tracking.detections import Detections
from echotrack.tracking.parameters import Parameters, starting_parameters
from echotrack.tracking.scene import Scene
from echotrack.tracking.search import SEARCHED, USEFUL, WORTHWHILE, Search
from echotrack.tracking.state import LONGEST_GAP

EXCERPT = 2000, 5000  # detections: the least and the most, and between them a third of all
EXCERPT_PERIODS = 24  # in a row, at least
ROUNDS = 6
ENOUGH_TO_SIMPLIFY = 1500  # detections. With fewer, or with more to come, a part may only seem to be of no use.


def learn(detections: Detections, whole: Scene, given: Parameters, earlier: Parameters | None = None) -> Parameters:
    """All the parameters, for `detections` and the scene made of them. `earlier` ones save most of the search."""
    start = starting_parameters(given, whole.timing, whole.scale, whole.density)
    patchiness = given.get("clutter_patchiness")
    if not set(SEARCHED) - set(given):
        return start | {"clutter_patchiness": whole.patchiness}
    options = dataclasses.replace(whole.options, association="pmb")
    part = Scene(
        _excerpt(detections, whole.timing.period.max(), options.causal), whole.timing, options, patchiness, whole.scale
    )
    densities = [name for name in ("clutter_density", "birth_density") if name not in given]
    # An excerpt has its own volume, so densities carry over as shares of the density of all detections.
    ratio = part.density / whole.density if "clutter_density" not in given else 1.0

    def rescaled(parameters: Parameters, factor: Array | float) -> Parameters:
        return parameters | {name: parameters[name] * factor for name in densities}

    if earlier is None:
        part.presume(patchiness)
    search = Search(part, given, rescaled(start, ratio))
    search.choose(search.openings() if earlier is None else [rescaled(earlier, ratio)])
    _improve(search, afresh=earlier is None)
    return rescaled(search.parameters, 1 / ratio) | {
        "period": whole.timing.period,
        "clutter_patchiness": np.maximum(part.patchiness, whole.patchiness),
    }


def _improve(search: Search, afresh: bool) -> None:
    """Leap and climb in rounds, until one gains little."""
    complete = not search.scene.options.causal
    for round_ in range(ROUNDS if afresh else 2):
        search.survey()
        before = search.score
        search.choose(search.leaps() if round_ < 3 else [], -USEFUL / 2)
        search.choose(search.clouds() if round_ < 2 and afresh else [])
        search.sweep(thorough=round_ in (0, 3))
        if round_ < 3 and search.gather():
            search.sweep(thorough=True)
        if round_ < 3 and complete and len(search.scene.rows) >= ENOUGH_TO_SIMPLIFY:
            search.simplify()
        if not search.blur() and search.score - before < 4 * WORTHWHILE:
            break
    if afresh:
        search.detour(search.clouds())
    if complete:
        search.drop("brief_ratio")  # Else an object that passes quickly is as well explained as a wave, and hidden.


def _excerpt(detections: Detections, period: float, latest: bool) -> Detections:
    """A few stretches of time, ending with the `latest` if asked, and of a dense scene only the middle."""
    size = len(detections.time)
    budget = min(max(size // 3, EXCERPT[0]), EXCERPT[1])
    if size <= budget:
        return detections.take(np.arange(size))
    time = detections.arrival
    in_a_row = size * EXCERPT_PERIODS * period / max(np.minimum(np.diff(time), LONGEST_GAP * period).sum(), period)
    stretches = int(min(max(budget // in_a_row, 1), 4))
    length = int(min(max(budget / stretches, in_a_row), size))
    parts = []
    for k in range(stretches):
        first = (size - length) * (2 * k + 1 + latest) // (2 * stretches)
        part = detections.take(
            slice(np.searchsorted(time, time[first]), np.searchsorted(time, time[first + length - 1], "right"))
        )
        gap = 2 * k * LONGEST_GAP * period
        parts.append(part._replace(time=part.time + gap, arrival=part.arrival + gap))
    excerpt = Detections._make(map(np.concatenate, zip(*parts, strict=True)))
    if len(excerpt.time) > 1.2 * budget and excerpt.found.any():
        points = excerpt.position[:, :2]
        distance = np.abs(points - np.nanmedian(points, axis=0)).max(axis=1)
        outside = distance > np.sort(distance)[budget]
        excerpt.position[outside] = np.nan
    return excerpt
