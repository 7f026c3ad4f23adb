"""The last stages of a scan: write the tracks into the history, and drop those that hardly exist."""

import math

from echotrack.aliases import Integers
from echotrack.compiled import arithmetic
from echotrack.estimation import steps
from echotrack.tracking.gating import total_existence
from echotrack.tracking.measurement import copy_state
from echotrack.tracking.state import KINDS, NONE, STEADY, Axes, History, Model, Pairs, Tracks, Verdicts


@arithmetic
def record(
    axes: Axes,
    tracks: Tracks,
    count: int,
    scan: int,
    model: Model,
    pairs: Pairs,
    first: Integers,
    verdicts: Verdicts,
    history: History,
    rows: int,
    least: float,
) -> int:
    """Add a row to the history for each track whose existence is at least `least`. Returns the number of rows."""
    states = axes + axes
    for i in range(count):
        existence = total_existence(tracks.existence, i)
        if existence < model.negligible or tracks.existence[i, STEADY] < least:
            continue
        row, rows = rows, rows + 1
        history.scan[row], history.serial[row], history.previous[row] = scan, tracks.serial[i], tracks.row[i]
        tracks.row[i], history.inflation[row] = row, tracks.inflation[i]
        for kind in range(KINDS):
            history.existence[row, kind] = tracks.existence[i, kind]
        total, history.process_noise[row] = 0.0, 0.0
        for mode in range(model.modes):
            total += tracks.mode[i, mode]
            share = tracks.mode[i, mode] / total if total > 0 else 1.0
            steps.merge(
                states, history.mean[row], history.factor[row], tracks.mean[i, mode], tracks.factor[i, mode], share
            )
            history.process_noise[row] += tracks.mode[i, mode] * model.process_noise[mode]
        hidden, distance = 1.0, 0.0
        for s in range(tracks.in_view.shape[1]):
            hidden *= 1 - tracks.in_view[i, s]
        for a in range(min(len(axes), 2)):
            distance += (history.mean[row, a] - tracks.origin[i, a]) ** 2
        tracks.travelled[i] = max(tracks.travelled[i], math.sqrt(distance))
        history.in_view[row], history.travelled[row] = 1 - hidden, tracks.travelled[i]

        history.detected[row], history.claim[row], history.detection[row] = 0.0, 0.0, NONE
        if i >= len(first) - 1:
            history.detected[row], history.claim[row], history.detection[row] = 1.0, 1.0, tracks.serial[i]
            continue
        for p in range(first[i], first[i + 1]):
            history.detected[row] += pairs.main[p] / existence
            if pairs.main[p] > history.claim[row] * existence:
                history.claim[row], history.detection[row] = pairs.main[p] / existence, pairs.detection[p]
            if pairs.owned[p] > 0.5:
                verdicts.owner[pairs.detection[p]] = row
    return rows


@arithmetic
def prune(axes: Axes, tracks: Tracks, count: int, model: Model) -> int:
    """Drop the tracks that hardly exist, or that no sensor is likely to see again. Returns the count."""
    kept = 0
    for i in range(count):
        existence, in_view = total_existence(tracks.existence, i), 0.0
        for s in range(tracks.in_view.shape[1]):
            in_view = max(in_view, tracks.in_view[i, s])
        if not existence * in_view >= model.negligible:
            continue
        for mode in range(model.modes):
            mean, factor = tracks.mean[i, mode], tracks.factor[i, mode]
            copy_state(axes, tracks.mean[kept, mode], tracks.factor[kept, mode], mean, factor)
            tracks.mode[kept, mode] = tracks.mode[i, mode]
        for kind in range(KINDS):
            tracks.existence[kept, kind] = tracks.existence[i, kind]
        for s in range(tracks.in_view.shape[1]):
            tracks.in_view[kept, s] = tracks.in_view[i, s]
        for a in range(len(axes)):
            tracks.origin[kept, a] = tracks.origin[i, a]
        tracks.travelled[kept], tracks.serial[kept] = tracks.travelled[i], tracks.serial[i]
        tracks.identity[kept], tracks.row[kept], tracks.crowding[kept] = (
            tracks.identity[i],
            tracks.row[i],
            tracks.crowding[i],
        )
        tracks.inflation[kept], tracks.loudness[kept] = tracks.inflation[i], tracks.loudness[i]
        kept += 1
    return kept
