"""Settings that describe arrays, FMCW captures and scanning radars."""

from dataclasses import dataclass
from typing import Literal

from echotrack.options.declare import option


@dataclass(frozen=True, kw_only=True)
class FrameOptions:
    """Arrays and radars"""

    scale: Literal["power", "amplitude", "db"] | None = option("What the real numbers in the file are.")
    axes: tuple[str, ...] | None = option("The array's axes in order, such as time,doppler,range.")
