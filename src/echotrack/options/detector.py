"""Settings of the detector."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Gt, Lt

from echotrack.options.declare import Count, option


@dataclass(frozen=True, kw_only=True)
class DetectorOptions:
    """Detector"""

    pfa: Annotated[float, Gt(0), Lt(1)] | None = option(
        "Probability of a false alarm in each cell: 1e-6 to detect and 1e-4 to track, unless given."
    )
    train: Count | tuple[Count, ...] | None = option("Reference cells on each side: one number, or one for each axis.")
    guard: Count | tuple[Count, ...] | None = option("Guard cells on each side: one number, or one for each axis.")
    statistic: str | None = option("The clutter's level in a window, such as Mean or OrderStatistic(24).")
    clutter: str | None = option("The clutter's law, such as Exponential, K or Weibull(0.7).")
    detector: Path | tuple[dict[str, Any], ...] | None = option("A file with a fitted detector, to use as it is.")
