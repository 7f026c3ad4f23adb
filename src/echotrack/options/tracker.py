"""Settings of the tracker. The fine ones are there so that what was learnt can be passed back in."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Le, Lt, MinLen

from echotrack.options.declare import Finite, NonNegative, Positive, Probability, option

Share = Annotated[float, Ge(0), Le(1)]
Chance = Annotated[float, Ge(0), Lt(1)]
Polygon = Annotated[tuple[tuple[Finite, Finite], ...], MinLen(3)]


@dataclass(frozen=True, kw_only=True)
class FineOptions:
    """Fine points of the tracker's model"""

    hiding: Chance | tuple[Chance, ...] | None = option("Probability that an object goes out of view in a scan.")
    reappearing: Probability | tuple[Probability, ...] | None = option("Probability that it comes back in a scan.")
    extra_echoes: NonNegative | tuple[NonNegative, ...] | None = option(
        "Mean number of an object's detections in a scan after the first."
    )
    extent: NonNegative | None = option("Standard deviation of an object's extra echoes about it (m).")
    exclusion: NonNegative | tuple[NonNegative, ...] | None = option(
        "Detections this near to a track make no other (m). Learnt for a sensor that is finer than another."
    )
    clutter_patchiness: Share | tuple[Share, ...] | None = option(
        "The share of the clutter that follows a map made from the data. The rest is even."
    )
    brief_ratio: NonNegative | None = option("Echoes that last a few scans, such as waves, for each new object.")
    flicker_ratio: NonNegative | None = option("Echoes that last but are seldom detected, for each new object.")
    strength_memory: Chance | None = option("The correlation of a detection's strength with its object's recent ones.")
    tail: Annotated[float, Ge(0), Le(0.5)] | None = option(
        "How heavy the tails of the errors are: 0 for Gaussian, or one over Student's degrees of freedom."
    )
    agile_share: Share | None = option("The share of objects that are in the agile mode.")
    agile_sigma_ratio: Positive | None = option("How many times larger sigma is in the agile mode.")
    mode_switching: Chance | None = option("Probability that an object picks its mode anew in a period.")
    death: Chance | None = option("Probability that an object ends in a period.")


@dataclass(frozen=True, kw_only=True)
class TrackerOptions(FineOptions):
    """Tracker"""

    causal: bool = option("Use only the past for each row of the tracks, learning included.", False)
    moving_only: bool = option("Leave out objects while they stand still.", False)
    ignore: Polygon | tuple[Polygon, ...] | None = option(
        "Areas whose detections are not tracked: polygons of x, y (m)."
    )
    identity: str | None = option("A column that names the object of some detections, such as an address.")
    association: Literal["pmb", "gnn", "jpda"] = option("How detections are shared among tracks.", "pmb")
    max_range_rate: Positive | None = option("Range rate is ambiguous beyond plus or minus this (m/s).")
    period: Positive | tuple[Positive, ...] | None = option("Time from one look at an object to the next (s).")
    sigma: Positive | tuple[Positive, ...] | None = option(
        "Standard deviation of a detection on each axis (m). Like pd and the others: one value, or one for each sensor."
    )
    sigma_z: Positive | tuple[Positive, ...] | None = option("The same for height (m).")
    sigma_azimuth_deg: NonNegative | tuple[NonNegative, ...] | None = option("Noise in azimuth, on top of sigma.")
    sigma_elevation_deg: NonNegative | tuple[NonNegative, ...] | None = option("Noise in elevation, on top of sigma.")
    sigma_range_rate: Positive | tuple[Positive, ...] | None = option("Standard deviation of range rate (m/s).")
    pd: Probability | tuple[Probability, ...] | None = option("Probability that an object in view is detected.")
    clutter_density: NonNegative | tuple[NonNegative, ...] | None = option(
        "Mean false detections in a scan, per m, m² or m³ as the positions have 1, 2 or 3 axes."
    )
    birth_density: Positive | tuple[Positive, ...] | None = option(
        "New objects of all kinds in a scan, per m, m² or m³."
    )
    process_noise: NonNegative | tuple[NonNegative, ...] | None = option(
        "Spectral density of acceleration on each axis (m²/s³): one value, or two for a calm and an agile mode."
    )
    birth_speed: Positive | tuple[Positive, ...] | None = option(
        "Standard deviation of a new object's velocity on each axis (m/s): one value, or one for each mode."
    )
