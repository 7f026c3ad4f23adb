"""Settings of detection tables and ASTERIX."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from echotrack.options.declare import option


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """Tables"""

    columns: dict[str, str] | None = option(
        "Which column holds what, with its unit if the name has none, such as time_ms=Stamp,range_km=Dist."
    )
    decimal: Literal["point", "comma"] | None = option("The decimal mark, for a table that does not show it.")
    dates: Literal["day-first", "month-first"] | None = option("How to read a date such as 01/02/2024.")
    encoding: str | None = option("The encoding of a table that is not Unicode, such as cp1252.")
    site: tuple[float, ...] | None = option(
        "Where x and y are zero: latitude and longitude (degrees), and altitude (m) if known. Gives GeoJSON."
    )
    sites: Path | None = option("For ASTERIX, a table of each radar's sensor, latitude, longitude and altitude_m.")
