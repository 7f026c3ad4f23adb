"""What a table's headings mean: which column holds which quantity, and in what unit."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from echotrack import columns as c
from echotrack.errors import InputError
from echotrack.formats.units import ANGLE, DAY_COUNTS, DECIBEL, LENGTH, SPEED, TIME, Units, words

Kind = Literal["detections", "truth", "tracks", "poses", "sites"]
ALTITUDE = "altitude_m"


CLOCK_DIGITS = "hhmmss"
LABEL: Units = {}
UNITS = {*TIME, CLOCK_DIGITS, *LENGTH, *ANGLE, *SPEED, *DECIBEL}
# These mark the word before them as a measurement, even where they do not suit it.
_SURELY_UNITS = {*LENGTH, *ANGLE, *SPEED, "mi", "miles", "mil", "mils", "hz", "khz", "px", "pixels", "lin", "linear"}
_SURELY_UNITS |= {"kyd", "inch", "inches", "acp", "gon", "grad"}
# Angles that may count from x or from y, so that the user must say whether they are azimuth.
_VAGUE_ANGLES = {"theta", "phi", "aoa", "doa"}

# The units of each standard column, and what people call it.
_QUANTITIES = {
    c.TIME: (
        TIME | dict.fromkeys([CLOCK_DIGITS, *DAY_COUNTS]),
        "time t timestamp datetime timeofday tod utc utctime epoch epochtime unixtime stamp ts",
    ),
    c.X: (LENGTH, "x east easting posx xpos positionx xposition"),
    c.Y: (LENGTH, "y north northing posy ypos positiony yposition"),
    c.Z: (LENGTH, "z up posz zpos positionz zposition"),
    c.RANGE: (LENGTH, "range slantrange rng r rho distance dist"),
    c.AZIMUTH: (ANGLE, "azimuth az azi azim bearing brg azimuthangle angle"),
    c.ELEVATION: (ANGLE, "elevation el elev elevationangle"),
    c.RANGE_RATE: (SPEED, "rangerate radialvelocity radialspeed vr rdot"),
    c.SNR: (DECIBEL, "snr"),
    c.SENSOR: (LABEL, "sensor sensorid radar radarid"),
    c.SENSOR_X: (LENGTH, "sensorx radarx"),
    c.SENSOR_Y: (LENGTH, "sensory radary"),
    c.LATITUDE: (ANGLE, "latitude lat"),
    c.LONGITUDE: (ANGLE, "longitude lon long lng"),
    c.VX: (SPEED, "vx"),
    c.VY: (SPEED, "vy"),
    c.VZ: (SPEED, "vz"),
    c.TARGET: (LABEL, "target targetid id object objectid mmsi"),
    c.TRACK: (LABEL, "track trackid id"),
    c.HEADING: (ANGLE, "heading hdg"),
    ALTITUDE: (LENGTH, "altitude alt height elevation"),
}
POSITIONS = ((c.X, c.Y), (c.RANGE, c.AZIMUTH), (c.LATITUDE, c.LONGITUDE))
_MEASURED = (c.TIME, c.X, c.Y, c.Z, c.RANGE, c.AZIMUTH, c.RANGE_RATE, c.LATITUDE, c.LONGITUDE)
WANTED: dict[Kind, tuple[str, ...]] = {
    "detections": (*_MEASURED, c.ELEVATION, c.SNR, c.SENSOR, c.SENSOR_X, c.SENSOR_Y),
    "truth": (*_MEASURED, c.VX, c.VY, c.VZ, c.TARGET),
    "tracks": (*_MEASURED, c.VX, c.VY, c.VZ, c.TRACK),
    "poses": (c.TIME, c.X, c.Y, c.LATITUDE, c.LONGITUDE, c.HEADING),
    "sites": (c.SENSOR, c.LATITUDE, c.LONGITUDE, ALTITUDE),
}


class Meaning(NamedTuple):
    """A heading's standard name, and its unit as spelt there (empty if it has none)."""

    name: str
    unit: str

    @property
    def units(self) -> Units:
        """The units that suit this quantity."""
        return _QUANTITIES[self.name][0]


def with_unit(heading: str, unit: str) -> str:
    """A heading with the unit from the row beneath it, unless it already ends with that."""
    return heading if "".join(words(heading)[1:]).endswith("".join(words(unit))) else f"{heading} ({unit})"


@lru_cache(maxsize=4096)
def meaning(heading: str, kind: Kind) -> Meaning | None:
    """What a heading says, if it is a known name followed by nothing but a unit."""
    parts, outside_brackets = words(heading), words(re.split(r"[(\[（]", heading)[0])
    for split in range(min(len(parts), 4), 0, -1):
        stem, unit = "".join(parts[:split]), "".join(parts[split:])
        for name in WANTED[kind]:
            units, aliases = _QUANTITIES[name]
            is_unit = unit in units or (units and (unit in _SURELY_UNITS or split == len(outside_brackets)))
            if stem in aliases.split() and (not unit or is_unit):
                return Meaning(name, unit)
    return None


def interpret(headings: Sequence[str], kind: Kind, given: Mapping[str, str]) -> dict[int, Meaning]:
    """The meaning of each column that is used, by position. `given` is the `columns` setting."""
    found = _given(headings, kind, given)
    settled = {meant.name for key in given if (meant := meaning(key, kind))}
    rivals: dict[str, dict[int, Meaning]] = {}
    for index, heading in enumerate(headings):
        if index not in found and (meant := meaning(heading, kind)) and meant.name not in settled:
            rivals.setdefault(meant.name, {})[index] = meant

    present = {*rivals, *(meant.name for meant in found.values())}
    whole = next((pair for pair in POSITIONS if present.issuperset(pair)), None)
    # Beside a whole position, a lone "distance" or "angle" is something else.
    spare = {name for pair in POSITIONS if whole and not present.issuperset(pair) for name in pair}
    if c.RANGE not in present:  # Then an "elevation" is more likely a height.
        spare.add(c.ELEVATION)
    for name, candidates in rivals.items():
        exact = [index for index in candidates if headings[index].strip().lower() == name]
        if name in spare and not exact:
            continue
        index, *others = exact or candidates
        if others:
            raise InputError(
                f"both {headings[index]!r} and {headings[others[0]]!r} could be {name}. "
                f'Remove one, or choose with --columns "{name}={headings[index]}"'
            )
        found[index] = candidates[index]

    for index, meant in found.items():
        if meant.unit and meant.unit not in meant.units:
            raise InputError(
                f"column {headings[index]!r} looks like {meant.name}, but {meant.unit!r} is not a unit that "
                f"echotrack knows for that. Convert or rename it, or leave it unused with --columns {meant.name}="
            )
    _check_complete(headings, kind, found)
    return found


def _given(headings: Sequence[str], kind: Kind, given: Mapping[str, str]) -> dict[int, Meaning]:
    found = {}
    for key, heading in given.items():
        meant = meaning(key, kind)
        if meant is None:
            raise InputError(f"--columns takes name=heading, and {key!r} is none of {', '.join(WANTED[kind])}")
        if not heading:
            continue
        matches = [index for index, other in enumerate(headings) if other == heading]
        matches = matches or [index for index, other in enumerate(headings) if words(other) == words(heading)]
        if len(matches) != 1 or matches[0] in found:
            raise InputError(f"--columns {key}={heading} must name one column, once. {_listing(headings)}")
        own = meaning(heading, kind)
        if own and own.name in (c.LATITUDE, c.LONGITUDE) and meant.units is LENGTH:
            raise InputError(f"--columns {key}={heading} would take degrees for metres. Leave it out: x and y follow")
        # The heading's own unit comes first, so that range_m=dist_km does what it seems to.
        found[matches[0]] = Meaning(meant.name, _own_unit(heading, meant) or meant.unit)
    return found


def _own_unit(heading: str, meant: Meaning) -> str:
    """A unit at the end of a heading that was mapped to this meaning, as in dist_km or xkm."""
    parts, aliases = words(heading), _QUANTITIES[meant.name][1].split()
    endings = ["".join(parts[start:]) for start in range(1, len(parts))]
    endings += [word[len(alias) :] for word in parts[-1:] for alias in aliases if word.startswith(alias)]
    return next((ending for ending in endings if meant.units and ending in {*meant.units, *_SURELY_UNITS}), "")


def _check_complete(headings: Sequence[str], kind: Kind, found: Mapping[int, Meaning]) -> None:
    names = {meant.name for meant in found.values()}
    needed = [c.SENSOR, c.LATITUDE, c.LONGITUDE] if kind == "sites" else [c.TIME]
    needed += {"truth": [c.TARGET], "tracks": [c.TRACK]}.get(kind, [])
    if not any(names.issuperset(pair) for pair in POSITIONS):
        first, second = next((pair for pair in POSITIONS if names.intersection(pair)), POSITIONS[0])
        # x or range may stand alone, unless its partner seems to be there under a name that was not understood.
        aliases = {*_QUANTITIES[second][1].split(), *(_VAGUE_ANGLES if second == c.AZIMUTH else ())}
        hinted = any(set(words(heading)).intersection(aliases) for heading in headings)
        needed += [first, second] if hinted or first == c.LATITUDE else [first]
    if names.intersection((c.SENSOR_X, c.SENSOR_Y)):
        needed += [c.SENSOR_X, c.SENSOR_Y]
    if kind == "poses" and any("yaw" in words(heading) for heading in headings):  # It often counts from east.
        needed.append(c.HEADING)
    for name in needed:
        if name not in names:
            wanted = "x and y, range_m and azimuth_deg, or latitude and longitude" if name == c.X else name
            fix = f"Say which to use, as in --columns {name}=NAME" if kind == "detections" else "Rename one"
            raise InputError(f"found no column for {wanted}. {_listing(headings)} {fix}")


def _listing(headings: Sequence[str]) -> str:
    shown = ", ".join(repr(heading[:40]) for heading in headings[:20])
    return f"The columns are {shown}{', ...' if len(headings) > 20 else '.'}"
