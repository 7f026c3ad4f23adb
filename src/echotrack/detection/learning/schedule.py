"""When to learn again over a recording, so that the fit follows slow change."""

from typing import NamedTuple

from echotrack.detection.learning.sample import SAMPLE_CELLS

# A stretch is long enough for learning to cost little beside detecting.
FEWEST_FRAMES = 16
SAMPLES_A_STRETCH = 4


class Stretch(NamedTuple):
    """Frames to fit a detector on, and the frames to apply it to."""

    fit: range
    use: range


def stretches(count: int, cells_per_frame: int, causal: bool = False) -> list[Stretch]:
    """A plan that uses each of `count` frames once, with a fit on about two million cells from frames close to it.

    With `causal`, a fit sees no frame later than the first that it is used on. The early fits then have little to
    go on, so they are renewed each time that the past has doubled.
    """
    needed = max(1, round(SAMPLE_CELLS / max(cells_per_frame, 1)))
    length = max(SAMPLES_A_STRETCH * needed, FEWEST_FRAMES)
    if not causal:
        parts = max(1, count // length)
        uses = [range(part * count // parts, (part + 1) * count // parts) for part in range(parts)]
        steps = [max(1, len(use) // needed) for use in uses]
        return [Stretch(use[step // 2 :: step], use) for use, step in zip(uses, steps, strict=True) if use]
    plan, start = [], 0
    while start < count:
        stop = min(count, start + min(length, start + 1))
        plan.append(Stretch(range(max(0, start + 1 - needed), start + 1), range(start, stop)))
        start = stop
    return plan
