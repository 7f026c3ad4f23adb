"""Settings that describe arrays, FMCW captures and scanning radars."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le, Lt

from echotrack.options.declare import Finite, NonNegative, Positive, option

Hertz = Annotated[float, Ge(1e5), Lt(float("inf"))]  # Anything less was meant as GHz, MHz or MHz/µs.


@dataclass(frozen=True, kw_only=True)
class FrameOptions:
    """Arrays and radars"""

    variable: str | None = option("The array to read from a file that holds several.")
    axes: tuple[str, ...] | None = option("The array's axes in order, such as time,doppler,range.")
    scale: Literal["power", "amplitude", "db"] | None = option("What the real numbers in the file are.")
    db_per_count: Positive | None = option("Decibels for each step of logarithmic video.")
    frame_period: Positive | None = option("Time from one frame or turn to the next (s).")
    range_step: Positive | None = option("Range from one cell to the next (m).")
    range_start: Finite | None = option("Range of the first cell (m).")
    doppler_step: Finite | None = option("Range rate from one Doppler cell to the next (m/s). The middle cell is 0.")
    merge_distance: NonNegative | None = option("Hits this near to each other are one detection (m).")

    carrier_frequency: Hertz | None = option("Frequency at the middle of the sampled sweep (Hz).")
    chirp_slope: Hertz | None = option("Slope of an FMCW sweep (Hz/s).")
    sample_rate: Positive | None = option("Samples a second within a chirp or pulse (Hz).")
    chirp_period: Annotated[float, Gt(0), Le(1)] | None = option(
        "Time from one chirp or pulse to the same transmitter's next (s)."
    )
    transmitters: Annotated[int, Ge(1)] | None = option("The number of transmitters that take turns.")
    antennas: str | tuple[tuple[Finite, Finite], ...] | None = option(
        "A board's name, or line, or each virtual antenna's place [right, up] in half wavelengths."
    )
    phase_calibration: tuple[Finite, ...] | None = option(
        "The phase that each virtual antenna measures for a target on boresight (degrees)."
    )
    mount_height: NonNegative | None = option("Height of the radar above the ground (m).")
    mount_tilt: Annotated[float, Ge(-90), Le(90)] | None = option("Tilt of the boresight, negative down (degrees).")
    keep_static: bool = option("Keep echoes that do not move, such as people who sit still.", False)
    radar_config: Path | None = option("The .cfg or mmWave Studio settings of a TI capture, if not the one beside it.")
    lanes: Literal[2, 4] | None = option("LVDS lanes of a TI capture: 4 for xWR12xx and xWR14xx, otherwise 2.")
    iq_order: Literal["iq", "qi"] | None = option("Whether I or Q comes first in complex samples.")

    azimuth_start: Finite | None = option("Azimuth of a scanning radar's first spoke, from the bow or north (degrees).")
    counterclockwise: bool = option("A scanning radar's spokes follow each other counterclockwise.", False)
    pose: Path | None = option("A table of a moving radar's time, x, y and heading_deg.")
