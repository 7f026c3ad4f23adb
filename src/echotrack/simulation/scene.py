"""What a scene is made of. A TOML file has the same names."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from scipy.constants import speed_of_light

from echotrack.aliases import Floats
from echotrack.errors import InputError, refuse_unknown
from echotrack.files import toml_file
from echotrack.options.declare import NonNegative, Positive
from echotrack.simulation.echoes import known_law

MOST_SCANS = 1_000_000


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] >= span[1]:
        raise ValueError("the lower end must come first")
    return span


Pair = tuple[float, float]
Span = Annotated[Pair, AfterValidator(_ordered)]
Decibels = Annotated[float, Field(ge=-200, le=200)]
Cells = Annotated[int, Field(ge=4, le=65_536)]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        known = type(self).model_fields
        refuse_unknown(sorted(values), known, "key")
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            # Items are counted from 1, and the names of types are left out.
            place = [
                str(key + 1) if isinstance(key, int) else key
                for key in first["loc"]
                if key in known or isinstance(key, int)
            ]
            reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            raise InputError(f"{' '.join(place)}: {reason}" if place else reason) from error


class Manoeuvre(Part):
    """From time `at` (s) until the next manoeuvre: `turn_deg` each second, clockwise, and `acceleration` (m/s²)."""

    at: float
    turn_deg: float = 0.0
    acceleration: float = 0.0


class Target(Part):
    """A point target.

    Attributes:
        position: x and y (m) when it appears.
        velocity: vx and vy (m/s) when it appears.
        appears: The time (s) from which it exists.
        vanishes: The time (s) after which it does not.
        manoeuvres: Its turns and changes of speed.
        process_noise: The spectral density of random acceleration on each axis (m²/s³).
        rcs: Its mean radar cross-section (m²), which gives its SNR by the radar equation.
        snr_db: A mean SNR that is the same at every range, in place of that.
        swerling: How its echo fluctuates from scan to scan. 0 is steady.
    """

    position: Pair
    velocity: Pair = (0.0, 0.0)
    appears: NonNegative = 0.0
    vanishes: Positive | None = None
    manoeuvres: tuple[Manoeuvre, ...] = ()
    process_noise: NonNegative = 0.0
    rcs: Positive = 1.0
    snr_db: Decibels | None = None
    swerling: Literal[0, 1, 2, 3, 4] = 1

    @model_validator(mode="after")
    def _lives(self) -> Self:
        if self.vanishes is not None and self.vanishes < self.appears:
            raise ValueError("it vanishes before it appears")
        return self


class Patch(Part):
    """Clutter, which adds to the noise. It has an edge wherever it ends.

    Attributes:
        law: Such as `"K(0.5)"`, `K(0.5)` or a frozen SciPy distribution.
        cnr_db: Its mean power over the noise, at the radar's `reference_range`.
        falloff: Its power falls as range to this exponent. 3 is usual for a surface.
        range_m: From where to where it lies. Everywhere, if left out.
        azimuth_deg: The same clockwise, as in (−20, 45).
        range_rate_mps: The same in Doppler, for an FMCW radar.
        correlation: The distance (cells) over which it is alike: along range, or across and along range.
        correlation_time: The time (s) over which it is alike.
    """

    law: Annotated[Any, AfterValidator(known_law), Field(validate_default=True)] = "Exponential"
    cnr_db: Decibels = 20.0
    falloff: Annotated[float, Field(ge=0, le=8)] = 0.0
    range_m: Span | None = None
    azimuth_deg: Span | None = None
    range_rate_mps: Span | None = None
    correlation: NonNegative | tuple[NonNegative, NonNegative] = 0.0
    correlation_time: NonNegative = 0.0


class Radar(Part):
    """What both kinds of radar have. The radar stands at the origin."""

    range_step: Positive = 1.0
    ranges: Cells = 256
    reference_range: Positive = 100.0
    reference_snr_db: Decibels = 25.0
    pfa: Annotated[float, Field(gt=0, lt=1)] = 1e-4

    @property
    def range_axis(self) -> Floats:
        return self.range_step * np.arange(self.ranges, dtype=float)


class Fmcw(Radar):
    """An FMCW radar that looks along y, with a line of antennas half a wavelength apart.

    Attributes:
        range_step: Range from one cell to the next (m).
        ranges: The number of range cells, which is that of complex samples in a chirp.
        reference_range: A range (m) at which the SNR is known.
        reference_snr_db: The SNR of 1 m² there, in its own cell and at one antenna.
        pfa: The probability of a false alarm in a cell, when detections are simulated.
        chirps: The number of chirps in a frame, and of Doppler cells.
        antennas: With one, there is no azimuth.
        carrier_frequency: In Hz.
        max_range_rate: The speed (m/s) beyond which Doppler folds.
    """

    kind: Literal["fmcw"] = "fmcw"
    chirps: Cells = 64
    antennas: Annotated[int, Field(ge=1, le=256)] = 4
    carrier_frequency: Positive = 24e9
    max_range_rate: Positive = 16.0

    @property
    def chirp_period(self) -> float:
        return float(speed_of_light) / (4 * self.carrier_frequency * self.max_range_rate)

    @property
    def row_step(self) -> float:
        return 2 * self.max_range_rate / self.chirps

    @property
    def row_axis(self) -> Floats:
        """The range rate (m/s) of each row of a frame."""
        return (np.arange(self.chirps, dtype=float) - self.chirps // 2) * self.row_step


class Scanning(Radar):
    """A radar whose antenna turns clockwise from y, once a scan. Its range, reference and pfa are as for `Fmcw`.

    Attributes:
        spokes: The number of azimuths in a turn.
        beamwidth_deg: Where the echo's power has fallen by half, from one side to the other.
    """

    kind: Literal["scanning"] = "scanning"
    spokes: Cells = 360
    beamwidth_deg: Annotated[float, Field(gt=0, le=90)] = 2.0

    @property
    def row_step(self) -> float:
        return 360 / self.spokes

    @property
    def row_axis(self) -> Floats:
        """The azimuth (degrees) of each row of a frame."""
        return np.arange(self.spokes, dtype=float) * self.row_step


def _fmcw_unless_said(radar: Any) -> Any:
    return {"kind": "fmcw", **radar} if isinstance(radar, dict) else radar


class Scene(Part):
    """A radar, and what it sees in `scans` scans that are `period` (s) apart, from time 0."""

    scans: Annotated[int, Field(ge=1, le=MOST_SCANS)] = 30
    period: Positive = 1.0
    seed: Annotated[int, Field(ge=0)] = 0
    radar: Annotated[Fmcw | Scanning, Field(discriminator="kind"), BeforeValidator(_fmcw_unless_said)] = Fmcw()
    clutter: tuple[Patch, ...] = ()
    targets: tuple[Target, ...] = ()

    @model_validator(mode="after")
    def _has_doppler(self) -> Self:
        if isinstance(self.radar, Scanning) and any(patch.range_rate_mps for patch in self.clutter):
            raise ValueError("a scanning radar has no Doppler, so its clutter has no range_rate_mps")
        return self

    @property
    def times(self) -> Floats:
        """The time (s) of each scan. For a scanning radar it is the middle of the turn."""
        return self.period * (np.arange(self.scans) + isinstance(self.radar, Scanning) / 2)


def read_scene(path: Path | str) -> Scene:
    """The scene in a TOML file."""
    with toml_file(Path(path)) as values:
        if not values:
            raise InputError("it is empty")
        return Scene(**values)


def demo_scene() -> Scene:
    """Boats in spiky sea clutter."""
    return read_scene(Path(__file__).with_name("demo.toml"))
