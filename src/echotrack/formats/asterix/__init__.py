"""Air-traffic radars' target reports: ASTERIX CAT048, raw or in a packet capture."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from echotrack import columns as c
from echotrack.aliases import Floats
from echotrack.errors import InputError, naming
from echotrack.files import contents
from echotrack.formats.asterix import capture, records
from echotrack.formats.earth import Site, range_at_sea_level
from echotrack.formats.table import Table, describe, implied_settings
from echotrack.formats.tables import read_table
from echotrack.formats.tables.names import ALTITUDE
from echotrack.formats.tables.times import DAY, past_midnight
from echotrack.geometry import to_xy
from echotrack.options import TableOptions

__all__ = ["read"]

_HEIGHT_HOLDS = 30.0  # s, for which an aircraft's last height stands in for a missing one


def read(path: Path, options: TableOptions) -> Table:
    """The detections, with `time` in seconds from the first midnight and `x`, `y` on the ground."""
    sites = _sites(options.sites) if options.sites else {}
    left_out: Counter[str] = Counter()
    with naming(path):
        reports = _usable(_reports(contents(path), left_out), left_out)
        radars = sorted(reports[c.SENSOR].unique())
        origin = Site.given(options.site) if options.site else None
        if origin and not sites:
            if len(radars) > 1:
                raise InputError(f"it holds radars {', '.join(radars)}, so one --site will not do. Give --sites")
            sites = {radars[0]: origin}
        sites = {radar: sites[radar] for radar in radars if radar in sites}
        if options.sites and not sites:
            raise InputError(f"it holds radars {', '.join(radars)}, and {options.sites} names none of them")
        origin = origin or next(iter(sites.values()), None)
        detections = _placed(reports, sites, origin)

    facts = describe(detections) | {
        "Format": "ASTERIX CAT048",
        "Radars (SAC/SIC)": ", ".join(radars),
        "Aircraft addresses": f"{detections['address'].nunique():,}",
        "Farthest range": f"{detections[c.RANGE].max():,.0f} m",
    }
    notes = [f"Left out {count:,} {what}." for what, count in left_out.items() if count]
    if len(radars) > 1 and (apart := [radar for radar in radars if radar not in sites]):
        notes.append(f"x and y count from the radar itself for {', '.join(apart)}. Give --sites to fuse them.")
    defaults = implied_settings(detections)
    if origin:
        defaults["site"] = (origin.latitude, origin.longitude, origin.altitude)
    return Table(detections, (path, options.sites) if options.sites else (path,), facts, notes, defaults)


def _sites(path: Path) -> dict[str, Site]:
    table = read_table(path, "sites")
    radars = table[c.SENSOR].astype(str).str.replace(r"\s|\b0+(?=\d)", "", regex=True)
    places = table.reindex(columns=[c.LATITUDE, c.LONGITUDE, ALTITUDE]).fillna({ALTITUDE: 0})
    with naming(path):
        if radars.duplicated().any():
            raise InputError(f"radar {radars[radars.duplicated()].iloc[0]} is listed twice")
        return {
            radar: Site.given(tuple(place)) for radar, place in zip(radars, places.to_numpy().tolist(), strict=True)
        }


def _reports(data: bytes, left_out: Counter[str]) -> pd.DataFrame:
    """Every CAT048 record in the file."""
    is_capture = data.startswith(capture.MAGIC)
    blocks = list(_captured(data, left_out) if is_capture else records.blocks(data))
    reports = []
    for number, block in enumerate(blocks, 1):
        if block[0] != records.CATEGORY:
            left_out["blocks of other categories than 048"] += 1
        elif (found := records.reports(block)) is not None:
            reports += found
        elif is_capture:  # Other traffic can start like ASTERIX by chance.
            left_out["blocks whose records do not fit them"] += 1
        else:
            raise InputError(f"the records of block {number:,} do not fit it: it is damaged, or not CAT048")
    if not reports:
        others = ", ".join(f"{category:03}" for category in sorted({block[0] for block in blocks})[:10])
        raise InputError("it holds no ASTERIX CAT048 records" + (f". Its categories are {others}" if others else ""))
    return pd.DataFrame(reports)


def _captured(data: bytes, left_out: Counter[str]) -> Iterator[bytes]:
    for payload in capture.payloads(data, left_out):
        try:
            yield from list(records.blocks(payload))
        except InputError:
            left_out["datagrams that are not ASTERIX"] += 1


def _usable(reports: pd.DataFrame, left_out: Counter[str]) -> pd.DataFrame:
    """Each detection once."""

    def drop(reports: pd.DataFrame, unwanted: pd.Series, what: str) -> pd.DataFrame:
        left_out[what] += int(unwanted.sum())
        return reports[~unwanted]

    total = len(reports)
    reports = drop(reports, ~reports.pop("detected"), "records that report no detection")
    reports = drop(reports, reports.pop("simulated"), "records of simulated or test targets")
    whole = reports[c.RANGE].notna() & reports[c.SENSOR].notna() & (reports[c.TIME] <= DAY + 1)
    reports = drop(reports, ~whole, "records that lack a radar, a time of day or a measured position")
    if reports.empty:
        raise InputError(f"none of its {total:,} CAT048 records is a detection with a time and a measured position")
    reports = reports.assign(**{c.TIME: past_midnight(reports[c.TIME].to_numpy())})
    return drop(reports, reports.duplicated(), "repeated records").reset_index(drop=True)


def _altitude(reports: pd.DataFrame) -> Floats:
    """Metres above the sea: as reported, or else as the same aircraft had just before."""
    altitude = reports["altitude"]
    known = pd.DataFrame({"altitude": altitude, "at": reports[c.TIME].where(altitude.notna())})
    last = known.groupby(reports["address"]).ffill()
    return np.asarray(altitude.fillna(last["altitude"].where(reports[c.TIME] - last["at"] <= _HEIGHT_HOLDS)))


def _placed(reports: pd.DataFrame, sites: dict[str, Site], origin: Site | None) -> pd.DataFrame:
    """Add x and y: from `origin` for radars that have a site, and from the radar itself for the others."""
    slant, altitude = reports[c.RANGE].to_numpy(), _altitude(reports)
    mast = reports[c.SENSOR].map({radar: site.altitude for radar, site in sites.items()}).astype(float).fillna(0)
    distance = np.where(np.isnan(altitude), slant, range_at_sea_level(slant, altitude, mast.to_numpy()))
    x, y = to_xy(distance, np.radians(reports[c.AZIMUTH].to_numpy()))
    detections = reports.drop(columns="altitude")
    if origin:
        sensor = np.full((len(reports), 2), np.nan)
        for radar, site in sites.items():
            rows = (reports[c.SENSOR] == radar).to_numpy()
            sensor[rows] = origin.to_xy(site.latitude, site.longitude)
            x[rows], y[rows] = origin.to_xy(*site.to_degrees(x[rows], y[rows]))
        detections[[c.SENSOR_X, c.SENSOR_Y]] = sensor
    detections.insert(1, c.X, x)
    detections.insert(2, c.Y, y)
    return detections
