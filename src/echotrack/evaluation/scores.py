"""Tracks scored against truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from echotrack.columns import RANGE, TARGET, TIME, TRACK, X, Y, Z, sigma
from echotrack.errors import InputError
from echotrack.evaluation.distances import match
from echotrack.evaluation.timing import at_times, scan_times


@dataclass(frozen=True, repr=False)
class Scores:
    """How well tracks follow the truth. Distances are in metres.

    Attributes:
        gospa: The mean over the scans.
        ospa: The mean over the scans.
        missed: The mean number of targets with no track within the cutoff.
        false: The mean number of tracks with no target within the cutoff.
        switches: How often a target passed from one track to another.
        rmse: The root-mean-square distance between paired tracks and targets.
        nees: Their mean squared error on an axis, in units of the variance that the track states. It is 1 when
            the stated uncertainty is honest, more when it is too small, and NaN when none is stated.
        cutoff: The distance beyond which a track and a target are not paired.
        order: The power to which distances are raised.
        scans: For each scan: `time`, the numbers of `targets` and `tracks`, `gospa`, its parts `localisation`,
            `missed` and `false` (raised to the order), and `ospa`.
    """

    gospa: float
    ospa: float
    missed: float
    false: float
    switches: int
    rmse: float
    nees: float
    cutoff: float
    order: float
    scans: pd.DataFrame

    def summary(self) -> dict[str, str]:
        """Labels and values for people to read."""
        return {
            "GOSPA": _figure(self.gospa, " m"),
            "OSPA": _figure(self.ospa, " m"),
            "Missed targets a scan": _figure(self.missed),
            "False tracks a scan": _figure(self.false),
            "Switches": f"{self.switches:,}",
            "Position RMSE": _figure(self.rmse, " m"),
            "NEES an axis (1 is honest)": _figure(self.nees),
            "Scored over": f"{len(self.scans):,} scans, cutoff {self.cutoff:g} m, order {self.order:g}",
        }

    def __repr__(self) -> str:
        return "\n".join(f"{label:<28}{value}" for label, value in self.summary().items())


def evaluate(
    tracks: pd.DataFrame,
    truth: pd.DataFrame,
    *,
    cutoff: float | None = None,
    order: float = 2,
    times: ArrayLike | None = None,
) -> Scores:
    """Score tracks (`time, track, x, y`) against truth (`time, target, x, y`).

    `z` counts where both tables have it, and `range_m` stands in where either has no x and y. Each track and
    target is interpolated between its own rows, never beyond its ends or across a gap. A row of truth with a time
    and no position is a scan with no target.

    Args:
        tracks: As the tracker gives them. Its `sigma_` columns are used for NEES.
        truth: Where each target really was.
        cutoff: The distance (m) beyond which a track is false and a target missed. If left out, it is a twentieth
            of the truth's extent, to one figure: it never depends on the tracks, so scores can be compared.
        order: The power to which distances are raised.
        times: When to score (s). The truth's scans, if left out.
    """
    axes = _shared_axes(tracks, truth)
    spreads = [sigma(axis) for axis in axes if sigma(axis) in tracks]
    tracks = _checked(tracks, "tracks", TRACK, [*axes, *spreads])
    truth = _checked(truth, "truth", TARGET, axes)
    when = scan_times(truth, TARGET) if times is None else np.unique(np.asarray(times, float))
    if not len(when):
        raise InputError("there is no time to score at: the truth is empty")
    if truth.dropna(subset=axes)[TARGET].isna().any():
        raise InputError(f"the truth has a position with no {TARGET}")
    spans = [(table[TIME].min(), table[TIME].max()) for table in (tracks, truth)]
    if spans[0][0] > spans[1][1] + 1 or spans[1][0] > spans[0][1] + 1:
        described = " and ".join(f"{first:.12g} to {last:.12g} s" for first, last in spans)
        raise InputError(f"the tracks and the truth share no time: they span {described}. Are their clocks the same?")
    if cutoff is None:
        extent = (truth[axes].max() - truth[axes].min()).max()
        cutoff = float(f"{extent / 20:.0e}") if extent > 0 else 1.0

    found = at_times(tracks.dropna(subset=[TRACK, *axes]), TRACK, when)
    real = at_times(truth.dropna(), TARGET, when)
    found_at, real_at = (np.searchsorted(table[TIME], [*when, np.inf]) for table in (found, real))
    found_points, real_points = found[axes].to_numpy(), real[axes].to_numpy()
    matchings = [
        match(found_points[found_at[k] : found_at[k + 1]], real_points[real_at[k] : real_at[k + 1]], cutoff, order)
        for k in range(len(when))
    ]
    found = found.iloc[np.concatenate([each.estimates + at for each, at in zip(matchings, found_at, strict=False)])]
    real = real.iloc[np.concatenate([each.truths + at for each, at in zip(matchings, real_at, strict=False)])]

    scans = pd.DataFrame({TIME: when, "targets": np.diff(real_at), "tracks": np.diff(found_at)})
    scans[["gospa", "localisation", "missed", "false"]] = [each.gospa() for each in matchings]
    scans["ospa"] = [each.ospa() for each in matchings]
    errors = found[axes].to_numpy() - real[axes].to_numpy()
    stated = found.reindex(columns=[sigma(axis) for axis in axes]).to_numpy()
    follower_changes = pd.Series(found[TRACK].to_numpy()).groupby(real[TARGET].to_numpy()).diff()
    with np.errstate(divide="ignore", invalid="ignore"):  # With no pairs, there is no error to average.
        rmse = np.sqrt(np.sum(errors**2) / len(errors))
        nees = np.sum((errors / stated) ** 2) / errors.size
    return Scores(
        gospa=float(scans["gospa"].mean()),
        ospa=float(scans["ospa"].mean()),
        missed=float(np.mean([each.missed for each in matchings])),
        false=float(np.mean([each.false for each in matchings])),
        switches=int((follower_changes.abs() > 0).sum()),
        rmse=float(rmse),
        nees=float(nees),
        cutoff=cutoff,
        order=order,
        scans=scans,
    )


def _shared_axes(tracks: pd.DataFrame, truth: pd.DataFrame) -> list[str]:
    def has(table: pd.DataFrame, axis: str) -> bool:
        return axis in table and (table.empty or table[axis].notna().any())

    on_a_line = not has(tracks, Y) and not has(truth, Y)
    for axes in [X, Y, Z], [X, Y], [RANGE], [X] * on_a_line:
        if axes and all(has(table, axis) for axis in axes for table in (tracks, truth)):
            return list(axes)
    raise InputError(f"the tracks and the truth must both have {X} and {Y}, or both have {RANGE}")


def _checked(table: pd.DataFrame, name: str, label: str, values: list[str]) -> pd.DataFrame:
    """The columns that are scored, as numbers, with each name replaced by a code."""
    if missing := [column for column in (TIME, label) if column not in table]:
        raise InputError(f"the table of {name} has no column {missing[0]!r}")
    try:
        numbers = table[[TIME, *values]].astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the table of {name} must hold numbers in {', '.join([TIME, *values])}: {error}") from error
    codes = pd.factorize(table[label])[0]
    numbers[label] = np.where(codes < 0, np.nan, codes)
    return numbers.replace([np.inf, -np.inf], np.nan).dropna(subset=TIME)


def _figure(value: float, unit: str = "") -> str:
    return "none" if np.isnan(value) else f"{value:,.0f}{unit}" if value >= 100 else f"{value:.3g}{unit}"
