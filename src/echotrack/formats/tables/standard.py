"""From a table as it was written to one with standard names and units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from echotrack import columns as c
from echotrack.aliases import Floats
from echotrack.errors import InputError
from echotrack.formats.earth import Site
from echotrack.formats.table import SETTING_COLUMNS, Table, describe, implied_settings
from echotrack.formats.tables import names, times, values
from echotrack.formats.units import converted
from echotrack.geometry import wrap
from echotrack.options import TableOptions

_FAR = 1e12  # Beyond any measurement, and far from overflow when squared.
_FARTHEST_SITE = 3  # degrees from the usual position
_LIMITS = {
    c.RANGE: (0, _FAR),
    c.ELEVATION: (-180, 180),
    c.LATITUDE: (-90, 90),
    c.LONGITUDE: (-360, 360),
    c.SNR: (-np.inf, np.inf),
}


@dataclass(frozen=True)
class Cells:
    """A table as it was written. Its index numbers the rows for messages, and only text files have a separator."""

    frame: pd.DataFrame
    separator: str = ""
    more_to_come: bool = False  # Then carried columns stay text, even where they look like numbers so far.


def standardise(cells: Cells, kind: names.Kind, options: TableOptions) -> Table:
    """The same rows and columns, with those that echotrack uses renamed and converted."""
    headings = [str(heading) for heading in cells.frame.columns]
    meanings = names.interpret(headings, kind, options.columns or {})
    data = _converted(cells, meanings, kind, options)
    used = {meant.name: headings[index] for index, meant in meanings.items()}
    facts = {
        "Columns": ", ".join(name if name == heading else f"{name} (from {heading})" for name, heading in used.items()),
        "Carried through": ", ".join(name for name in data if name not in used) or "nothing",
    }

    notes, defaults = [], {}
    position = next((pair for pair in names.POSITIONS if used.keys() >= set(pair)), None)
    if position is None:
        notes.append("The table has no y or azimuth_deg, so it is taken to have one dimension.")
    elif partial := np.count_nonzero(np.isnan(data[position[0]]) != np.isnan(data[position[1]])):
        notes.append(f"Only one of {' and '.join(position)} is given in {partial:,} of the rows.")
    if position == (c.LATITUDE, c.LONGITUDE) and kind != "sites":
        site = _site(data, kind, options)
        data[c.X], data[c.Y] = site.to_xy(data[c.LATITUDE], data[c.LONGITUDE])
        if not options.site and np.isfinite(data[c.X]).any():
            defaults["site"] = (site.latitude, site.longitude)
            notes.append(f"x and y are metres east and north of the first position, {defaults['site']}.")
    frame = pd.DataFrame(data, copy=False)
    facts = (describe(frame) if c.TIME in used else {}) | facts
    return Table(frame, (), facts, notes, implied_settings(frame) | defaults)


def _converted(
    cells: Cells, meanings: dict[int, names.Meaning], kind: names.Kind, options: TableOptions
) -> dict[str, Any]:
    """Each column's values, under its standard name or else under one that no other has."""
    columns = [column for _, column in cells.frame.items()]
    numeric = [columns[index] for index, meant in meanings.items() if meant.units]
    decimal = options.decimal or values.decimal_mark(numeric, cells.separator)
    data: dict[str, Any] = {}
    for index, column in enumerate(columns):
        meant = meanings.get(index)
        if meant is None:
            name = _free_name(str(column.name) or f"column_{index + 1}", {*names.WANTED[kind], *data})
            data[name] = _carried(column, cells, decimal)
        elif meant.name == c.TIME:
            others = [*columns[:index], *columns[index + 1 :]]
            data[c.TIME] = times.seconds(column, meant.unit, decimal, options.dates, others)
            if cells.separator and not cells.more_to_come and not meant.unit:
                times.refuse_day_counts(column, data[c.TIME])
        elif meant.units:
            data[meant.name] = _measured(column, meant, decimal)
        else:
            if column.dtype == object:
                values.refuse(column, ~column.map(pd.api.types.is_scalar).to_numpy(bool), "is not a name or a number")
            data[meant.name] = _carried(column, cells, decimal)
    return data


def _free_name(heading: str, taken: set[str]) -> str:
    name, copy = heading, 1
    while name in taken:
        copy += 1
        name = f"{heading}_{copy}"
    return name


def _carried(column: pd.Series, cells: Cells, decimal: str) -> Any:
    if not cells.separator:
        is_native = getattr(column.dtype, "isnative", True)  # Arrow cannot write the other byte order.
        return column.array.copy() if is_native else column.to_numpy(column.dtype.newbyteorder())
    if cells.more_to_come and column.name not in SETTING_COLUMNS.values():
        return values.labels(values.trimmed(column))
    return values.carried(column, decimal)


def _measured(column: pd.Series, meant: names.Meaning, decimal: str) -> Floats:
    measured = values.numbers(column, decimal)
    size = meant.units.get(meant.unit) or 1
    low, high = _LIMITS.get(meant.name, (-_FAR, _FAR))
    values.refuse(column, (measured < low / size) | (measured > high / size), f"is not a possible {meant.name}")
    return converted(measured, size)


def _site(data: dict[str, Any], kind: names.Kind, options: TableOptions) -> Site:
    """The given site, or else the earliest position that is not far from the rest, as a receiver's 0, 0 is."""
    if options.site:
        return Site.given(options.site)
    if kind in ("truth", "tracks"):
        raise InputError("it has latitude and longitude, but no x and y. Give the --site from which those count")
    placed = np.flatnonzero(np.isfinite(data[c.LATITUDE] + data[c.LONGITUDE]))
    if not len(placed):
        return Site(0, 0)
    for degrees in data[c.LATITUDE], data[c.LONGITUDE]:
        usual = np.quantile(degrees[placed], 0.5, method="nearest")
        placed = placed[np.abs(wrap(degrees[placed] - usual, 180)) < _FARTHEST_SITE]
    first = placed[data[c.TIME][placed].argmin()]
    return Site(float(data[c.LATITUDE][first]), float(data[c.LONGITUDE][first]))
