"""The one call that fits a detector and applies it."""

from dataclasses import fields
from functools import cached_property
from typing import Any

from echotrack.detection.arrays import snapshot
from echotrack.detection.detector import Detector
from echotrack.detection.values import as_array
from echotrack.errors import refuse_unknown


class Hits:
    """What a detector makes of an array. Each result has the input's shape and kind, and is worked out on first use.

    `mask` is True at the hits, and `detector` is the fitted detector, whose repr says what was learnt.
    """

    def __init__(self, detector: Detector, power: Any) -> None:
        self.detector = detector
        self._power = snapshot(as_array(power))
        self.mask = detector.mask(self._power)

    @cached_property
    def threshold(self) -> Any:
        """The value that each cell must exceed, on the input's scale."""
        return self.detector.threshold(self._power)

    @cached_property
    def p_value(self) -> Any:
        """The chance that clutter alone exceeds each cell."""
        return self.detector.p_value(self._power)

    @cached_property
    def log_p_value(self) -> Any:
        """Its natural logarithm, which still orders very strong echoes."""
        return self.detector.log_p_value(self._power)

    def __repr__(self) -> str:
        count = "" if getattr(self.mask, "chunks", None) else f"{int(self.mask.sum()):,} "
        return f"<{count}hits in cells of shape {self.mask.shape}, by {self.detector}>"


def detect(power: Any, pfa: float = Detector.pfa, **settings: Any) -> Hits:
    """Find the cells that stand out, learning from `power` whatever is left out. The keywords are `Detector`'s."""
    refuse_unknown(settings, [field.name for field in fields(Detector)])
    power = as_array(power)
    return Hits(Detector(pfa, **settings).fit(power), power)
