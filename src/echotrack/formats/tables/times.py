"""Times, however they are spelt, as seconds."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from echotrack.aliases import Floats
from echotrack.errors import InputError
from echotrack.formats.tables.names import CLOCK_DIGITS
from echotrack.formats.tables.values import holds, is_text, matches, numbers, refuse, text, tidy
from echotrack.formats.units import DAY_COUNTS, EPOCH, TIME, converted, likely_day_count, time_unit, words

DAY, _HOUR = 86_400.0, 3600.0
_SPELT_OUT = r"\d:\d|\d-\d\d?-\d|\d/\d|\d{8}T\d|\d\.\d\d?\.\d{4}"  # a date or a clock time
_DURATION = r"^-?\d+ days |^[-\d.]+ ?(s|sec|ms)$"  # as pandas and MATLAB write them
_CLOCK = r"^(?P<h>\d{1,3}):(?P<m>[0-5]\d):(?P<s>[0-6]\d(?:\.\d*)?) ?(?P<half>[AaPp][Mm])?Z?$"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})\b"
_ZONE = r" ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)"
# Beyond ISO 8601, the forms that a lenient parser cannot get wrong.
_DATE = r"(\d{4}-\d\d?-\d\d?|\d\d?[ -][a-z]+[ -]\d{4}|[a-z]+ \d\d?,? \d{4})"
_WORDY = rf"(?i)^{_DATE}([ ,T]+\d\d?:\d\d(:\d\d(\.\d*)?)?( ?[AP]M)?({_ZONE})?)?$"


def _mostly(column: pd.Series, pattern: str) -> bool:
    """Whether a column is text, most of whose first cells are of this form."""
    sample = text(column.iloc[:100]).drop_null() if is_text(column) else []
    return len(sample) > 0 and matches(sample, pattern).mean() >= 0.5


def seconds(column: pd.Series, unit: str, decimal: str, dates: str | None, others: list[pd.Series]) -> Floats:
    """Seconds, since 1970 (UTC) where there are dates. The `others` may hold each row's date, or its milliseconds."""
    day = next((other for other in others if words(str(other.name)) == ["date"]), None)
    if column.dtype.kind in "mM":
        values = _from_ticks(column)
    elif unit in DAY_COUNTS:
        values = np.round((numbers(column, decimal) - DAY_COUNTS[unit]) * DAY, 3)  # They hold no finer times.
    elif _mostly(column, _DURATION):
        values = _from_ticks(pd.to_timedelta(tidy(column).to_pandas(), errors="coerce"))
    elif unit != CLOCK_DIGITS and not _mostly(column, _SPELT_OUT):
        values = _from_numbers(column, TIME.get(unit), decimal)
    else:
        cells = tidy(column)
        if unit == CLOCK_DIGITS:  # As in NMEA, whose leading zeros a spreadsheet drops.
            cells = pc.replace_substring_regex(cells, r"^(\d+([.,]\d*)?)$", r"00000\1")
            cells = pc.replace_substring_regex(cells, r"^0*(\d\d)(\d\d)(\d\d([.,]\d*)?)$", r"\1:\2:\3")
        if holds(cells, ","):
            cells = pc.replace_substring_regex(cells, r"(:\d\d),(\d)", r"\1.\2")
        if not matches(cells.drop_null()[:1], r"^\d+:").all():
            values = _from_dates(column, cells, dates)
        elif day is None:
            values = past_midnight(_from_clock(column, cells))
        else:
            values = _from_dates(day, tidy(day), dates) // DAY * DAY + _from_clock(column, cells)
    refuse(
        column, ~np.isfinite(values), "is not a time such as 12.5 or 2024-02-13 12:00:01+01:00, and every row needs one"
    )
    return _with_fraction(values, others, decimal)


def refuse_day_counts(column: pd.Series, times: Floats) -> None:
    """For a whole file whose times state no unit."""
    if days := likely_day_count(times):
        raise InputError(
            f"column {column.name!r} may count days, not seconds. "
            f'Give --columns "time_{days}={column.name}", or "time_s={column.name}"'
        )


def _with_fraction(whole: Floats, columns: list[pd.Series], decimal: str) -> Floats:
    """Whole seconds, with their fraction if one of the columns is called just ms, us or ns and can be that."""
    for column in columns:
        size = TIME.get(str(column.name).strip().lower()) or 1
        if size < 1 and not (whole % 1).any() and matches(text(column), r"^ *\d+ *$").all():
            fraction = converted(numbers(column, decimal), size)
            if (fraction < 1).all():
                return whole + fraction
    return whole


def past_midnight(time_of_day: Floats) -> Floats:
    """Times of day (s) that count on past 86,400 when the clock starts again."""
    days = np.concatenate([[0], np.cumsum(np.round(-np.diff(time_of_day) / DAY))])[: len(time_of_day)]
    if not days.any() or not time_of_day.max() <= DAY + 1:
        return time_of_day
    if not (np.diff(days) > 0).any() and np.ptp(time_of_day) < DAY - _HOUR:
        return time_of_day  # The clock never starts again, and the rows do not meet at midnight: this is a long gap.
    unwrapped = time_of_day + DAY * (days - days.min())
    # Rows out of order say nothing about midnight, unless they all lie near it.
    in_order = np.diff(unwrapped).min() > -_HOUR or np.diff(unwrapped).max() < 1
    return unwrapped if in_order or np.ptp(unwrapped) < DAY / 2 else time_of_day


def _from_ticks(column: pd.Series) -> Floats:
    ticks = pa.array(column)
    if pa.types.is_date(ticks.type):
        ticks = ticks.cast(pa.timestamp("s"))
    rate = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[ticks.type.unit]
    whole, part = np.divmod(np.asarray(ticks.cast(pa.int64()).fill_null(0)), rate)
    return np.where(column.isna(), np.nan, whole + part / rate)


def _from_numbers(column: pd.Series, unit: float | None, decimal: str) -> Floats:
    values = numbers(column, decimal)
    if not len(values) or not np.isfinite(values).all():
        return values
    size = np.abs(values).max()
    if unit is None:
        unit = time_unit(size)
        if unit < 1:
            refuse(column, values * unit < EPOCH[0], "is far smaller than the other times, which count from 1970")
    too_large = np.abs(values) > EPOCH[1] / unit
    refuse(column, too_large, "is too large for a time in that unit. Name its unit, as in time_ms, or write a date")
    if size * unit > EPOCH[0]:
        if is_text(column) and matches(text(column.iloc[:100]), r"^\d([.,]\d{1,5})?E\+\d\d$").all():
            refuse(column, [True], "has lost digits, as when a spreadsheet saves a long number. Export it again")
        refuse(column, [column.dtype == np.float32], "is float32, too coarse for a time since 1970. Use float64")
    values = converted(values, unit)
    meets_midnight = 0 <= values.min() < 60 and DAY - 60 < values.max() <= DAY
    return past_midnight(values) if meets_midnight and (abs(values - DAY / 2) > DAY / 4).all() else values


def _from_clock(column: pd.Series, cells: pa.Array) -> Floats:
    refuse(column, ~matches(cells, _CLOCK), "is not a time of day as hh:mm:ss")
    parts = pc.extract_regex(cells, _CLOCK).flatten()
    hour, minute, second = (np.array(part.cast(pa.float64())) for part in parts[:3])
    hour = np.where(matches(parts[3], "."), hour % 12 + 12 * matches(parts[3], "^[Pp]"), hour)
    return np.asarray(_HOUR * hour + 60 * minute + second)


def _from_dates(column: pd.Series, cells: pa.Array, order: str | None) -> Floats:
    if not matches(cells.drop_null()[:1], _YEAR_LAST).all():
        return _year_first(column, cells)
    day_first, month_first = (
        _year_first(column, pc.replace_substring_regex(cells, _YEAR_LAST, form)) for form in (r"\3-\2-\1", r"\3-\1-\2")
    )
    if order is None:
        failures = np.isnan(day_first).sum(), np.isnan(month_first).sum()
        # No country writes the month first with dots.
        if failures[0] == failures[1] and not matches(cells, r"^\d+\.").all():
            differ = np.abs(day_first - month_first) > 0
            refuse(column, differ, "could have the day or the month first. Give --dates day-first or month-first")
        order = "day-first" if failures[0] <= failures[1] else "month-first"
    return day_first if order == "day-first" else month_first


def _year_first(column: pd.Series, cells: pa.Array) -> Floats:
    """Seconds since 1970, and NaN for what is not a date that leaves no doubt."""
    for zone in ("UTC", None):
        try:
            return _from_ticks(cells.cast(pa.timestamp("ns", zone)).to_pandas())
        except pa.ArrowInvalid:
            pass
    zoned = matches(cells, rf":\d\d(\.\d*)?{_ZONE}$")
    if zoned.any():
        refuse(column, ~zoned & matches(cells, ":"), "has no time zone, though other rows have")
    spelt = pc.replace_substring_regex(cells, " ?(UTC|GMT)$", "Z").to_pandas()
    dated = spelt.where(matches(cells, r"^\d{4}"))  # pandas would also take "now".
    values = _from_ticks(pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce"))
    wordy = np.isnan(values) & matches(cells, _WORDY)
    if wordy.any():
        values[wordy] = _from_ticks(pd.to_datetime(spelt[wordy], format="mixed", utc=True, errors="coerce"))
    return values
