"""The units that files are written in, and how people spell them."""

import math
import re
import unicodedata

import numpy as np

from echotrack.aliases import Floats

Units = dict[str, float | None]
"""Each spelling's size in s, m, degrees or m/s. Spellings have lost their case and punctuation, so m/s is "ms"."""

NAUTICAL_MILE, FOOT = 1852.0, 0.3048
DAY_COUNTS = {"excel": 25_569, "datenum": 719_529}  # What spreadsheets and MATLAB call the first day of 1970.
EPOCH = (1e8, 7.3e9)  # seconds from 1970 to 1973 and to 2201


def _units(*sizes: tuple[float | None, str]) -> Units:
    return {spelling: size for size, spellings in sizes for spelling in spellings.split()}


TIME = _units(
    (1, "s sec secs second seconds"),
    (1e-3, "ms msec msecs millis millisecond milliseconds"),
    (1e-6, "us μs usec usecs micros microsecond microseconds"),
    (1e-9, "ns nsec nsecs nanosec nanos nanosecond nanoseconds"),
    (60, "min mins minutes"),
    (3600, "h hr hours"),
    (None, "utc iso unix epoch"),  # These leave the size to `time_unit`.
)
LENGTH = _units(
    (1, "m metre metres meter meters"),
    (1e3, "km kilometre kilometres kilometer kilometers"),
    (1e-2, "cm"),
    (1e-3, "mm"),
    (NAUTICAL_MILE, "nm nmi nauticalmiles"),
    (FOOT, "ft feet"),
    (1e3 * FOOT, "kft"),
    (3 * FOOT, "yd yds yards"),
)
ANGLE = _units(
    (1, "deg degs degree degrees true degt degtrue"),
    (180 / math.pi, "rad rads radian radians"),
    (0.18 / math.pi, "mrad"),
)
SPEED = _units(
    (1, "mps ms ms1 mpers msec metrespersecond meterspersecond"),
    (1e3, "kmps kms"),
    (1e-2, "cmps cms"),
    (1 / 3.6, "kmh kph kmph"),
    (NAUTICAL_MILE / 3600, "kt kts kn knot knots"),
    (0.44704, "mph"),
    (FOOT, "fps fts ftps"),
)
DECIBEL = _units((1, "db"))
FREQUENCY = _units((1, "hz hzs sps"), (1e3, "khz ksps"), (1e6, "mhz msps"), (1e9, "ghz"), (1e12, "mhzus mhzμs"))


def words(heading: str) -> list[str]:
    """The words of a name in lower case: "RangeRate in m/s" gives range, rate, m, s. A last "in" is inches."""
    text = unicodedata.normalize("NFKC", heading.replace("º", "°")).replace("°", " deg")
    found = re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return [word for word in found[:-1] if word != "in"] + found[-1:]


def time_unit(largest: float) -> float:
    """The unit (s) of times that state none: seconds, unless their size is that of a date in ms, µs or ns.

    Such a date is after 1995, since the ticks of Windows and .NET would pass for earlier ones.
    """
    return next((unit for unit in (1e-3, 1e-6, 1e-9) if 8e8 < largest * unit < EPOCH[1]), 1)


def converted(values: Floats, size: float) -> Floats:
    """Values in a unit of this size, in the standard one. Dividing keeps 1500 ms at exactly 1.5 s."""
    return values * size if size >= 1 else values / float(f"{1 / size:.15g}")


def likely_day_count(times: Floats) -> str | None:
    """Which of DAY_COUNTS a whole recording's times are, if as seconds it would be over at once."""
    steps = np.diff(np.unique(times))
    if len(steps) < 2 or not (steps.sum() < 1 and np.median(steps) < 1e-3):
        return None
    return next((name for name, start in DAY_COUNTS.items() if 30 < (times.min() - start) / 365 < 100), None)


def stated_scale(*labels: str | None) -> str | None:
    """The scale that a name or a unit such as power_dB gives, if any."""
    said = {word for label in labels for word in words((label or "").replace("dB", " db"))}
    if said & {"db", "dbm", "dbw", "dbz", "dbfs", "dbsm"}:
        return "db"
    return "amplitude" if said & {"amplitude", "magnitude"} else None
