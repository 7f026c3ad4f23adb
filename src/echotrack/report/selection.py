"""The part of a run that is drawn, which has a bounded size however long the run is."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from echotrack.aliases import Floats, Integers
from echotrack.columns import TIME, TRACK
from echotrack.report.thinning import evenly, stride
from echotrack.report.timeline import COLOUR, SCAN, Timeline

MOST_TRACKS = 500
MOST_SCANS = 600
_MOST_IN_A_SCAN = 2000  # detections: more cannot be drawn quickly
_MOST_DETECTIONS = 40_000
_MOST_BACKDROP = 3000
_MOST_PATH_POINTS = 25_000


@dataclass(frozen=True)
class Selection:
    """Rows to draw. In `detections`, `comparison`, `heads` and `targets`, `scan` is an index into `times`.

    `paths` and `heads` have each track's `colour`.

    Attributes:
        times: The times of the scans that can be played.
        backdrop: Detections from the whole run.
        paths: Whole tracks.
        true_paths: Whole paths of true targets.
        detections: Those of the scans that can be played.
        comparison: The same from another detector.
        heads: Where the tracks are at those scans.
        targets: Where the true targets are.
        thinned: A sentence for each thing that was left out.
    """

    times: Floats
    backdrop: pd.DataFrame
    paths: pd.DataFrame
    true_paths: pd.DataFrame
    detections: pd.DataFrame
    comparison: pd.DataFrame
    heads: pd.DataFrame
    targets: pd.DataFrame
    thinned: list[str]

    @classmethod
    def of(cls, run: Timeline, scans: Integers) -> "Selection":
        """Choose what to draw, given the sorted indices of the scans to play."""
        thinned: list[str] = []
        if len(scans) < len(run.scans):
            thinned.append(f"The player shows {len(scans):,} of {len(run.scans):,} scans, spread evenly.")
        backdrop = run.detections.iloc[evenly(len(run.detections), _MOST_BACKDROP)]
        if len(backdrop) < len(run.detections):
            thinned.append(f"The whole run is drawn with {len(backdrop):,} of {len(run.detections):,} detections.")
        tracks, targets = _longest(run.tracks, "tracks", thinned), _longest(run.truth, "true targets", thinned)
        heads, true_heads = (run.at_scans(objects, scans) for objects in (tracks, targets))
        for table in heads, true_heads:
            table[SCAN] = np.searchsorted(run.scans[scans], table[TIME])
        tracks, heads = (table.assign(**{COLOUR: run.colours(table[TRACK])}) for table in (tracks, heads))
        return cls(
            times=run.scans[scans],
            backdrop=backdrop,
            paths=_coarser(tracks, "Tracks", thinned),
            true_paths=_coarser(targets, "True paths", thinned),
            detections=_capped(_in_scans(run.detections, scans), "detections", thinned),
            comparison=_capped(_in_scans(run.comparison, scans), "textbook detections", thinned),
            heads=_capped(heads, "tracks", thinned),
            targets=_capped(true_heads, "true targets", thinned),
            thinned=thinned,
        )


def scans_to_play(run: Timeline) -> Integers:
    """As many scans as can be shown whole, and a few dozen at least."""
    rows_a_scan = max(len(run.detections), len(run.tracks), 1) / max(len(run.scans), 1)
    return evenly(len(run.scans), int(np.clip(0.9 * _MOST_DETECTIONS / rows_a_scan, 24, MOST_SCANS)))


def _longest(objects: pd.DataFrame, name: str, thinned: list[str]) -> pd.DataFrame:
    lengths = objects.groupby(TRACK).size()
    if len(lengths) <= MOST_TRACKS:
        return objects
    thinned.append(f"The {MOST_TRACKS:,} longest of {len(lengths):,} {name} are shown.")
    return objects[objects[TRACK].isin(lengths.nlargest(MOST_TRACKS).index)]


def _coarser(objects: pd.DataFrame, name: str, thinned: list[str]) -> pd.DataFrame:
    """Fewer points along each path, with both its ends."""
    step = stride(len(objects), _MOST_PATH_POINTS)
    if step == 1:
        return objects
    thinned.append(f"{name} are drawn through one point in {step:,}.")
    return objects[(objects.groupby(TRACK).cumcount() % step == 0) | ~objects[TRACK].duplicated(keep="last")]


def _in_scans(table: pd.DataFrame, scans: Integers) -> pd.DataFrame:
    table = table[table[SCAN].isin(scans)]
    return table.assign(**{SCAN: np.searchsorted(scans, table[SCAN])})


def _capped(table: pd.DataFrame, name: str, thinned: list[str]) -> pd.DataFrame:
    """No more rows in a scan than the budgets allow. Those of a track come first, and the rest are a fair sample."""
    counts = np.bincount(table[SCAN].to_numpy(np.intp))
    totals = np.minimum(counts, np.arange(1, _MOST_IN_A_SCAN + 1)[:, None]).sum(axis=1)
    most = int(np.searchsorted(totals, _MOST_DETECTIONS, side="right"))
    if counts.max(initial=0) <= most:
        return table
    thinned.append(f"At most {most:,} {name} are drawn in a scan; the busiest has {counts.max():,}.")
    return table.sample(frac=1, random_state=0).sort_values(TRACK, kind="stable").groupby(SCAN).head(most)
