"""Tables of tracks or targets brought to common times."""

import numpy as np
import pandas as pd

from echotrack.aliases import Floats
from echotrack.columns import TIME

_SAME_TIME = 0.01  # of a step: files round their times
_GAP = 1.75  # steps: anything longer has lost a row


def usual_step(table: pd.DataFrame, label: str) -> float:
    """The median time (s) between an object's successive rows, or 0 if none has two."""
    steps = table.sort_values(TIME).groupby(label)[TIME].diff()
    return float(steps[steps > 0].median()) if (steps > 0).any() else 0.0


def scan_times(table: pd.DataFrame, label: str) -> Floats:
    """The table's distinct times, or only the first in each usual step where every object has times of its own."""
    times, step = np.unique(table[TIME].to_numpy(float)), usual_step(table, label)
    if not step or np.median(np.diff(times)) > step / _GAP:
        return times
    return times[np.unique((times - times[0]) // step, return_index=True)[1]]


def at_times(table: pd.DataFrame, label: str, times: Floats) -> pd.DataFrame:
    """Each object's numbers at each of the sorted `times` when it exists, by linear interpolation, in time order.

    An object exists between its successive rows, unless they are further apart than is usual for it.
    """
    table = table.drop_duplicates([label, TIME]).sort_values([label, TIME])
    values, time = table.to_numpy(float), table[TIME].to_numpy(float)
    span, step = -table.groupby(label)[TIME].diff(-1), usual_step(table, label)
    joined = (span <= _GAP * np.maximum(span.groupby(table[label]).transform("median"), step)).values
    slack = _SAME_TIME * min(step or 0.1, np.diff(times).min(initial=np.inf))

    # A row answers for the times from its own up to the next row's, or for its own alone.
    first = np.searchsorted(times, time - slack)
    stop = np.where(joined, np.roll(first, -1), np.searchsorted(times, time + slack))
    counts = stop - first
    row = np.repeat(np.arange(len(table)), counts)
    when = times[np.arange(len(row)) - np.repeat(np.cumsum(counts) - stop, counts)]
    share = np.where(joined[row], (when - time[row]) / span.to_numpy()[row], 0).clip(0, 1)
    between = values[row] + share[:, None] * (values[row + joined[row]] - values[row])
    return pd.DataFrame(between, columns=table.columns).assign(**{TIME: when}).sort_values(TIME, kind="stable")
