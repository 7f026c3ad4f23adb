"""Small scenes with truth, and measures of what the tracker made of them."""

import numpy as np
import pandas as pd

from echotrack import tracking
from echotrack.options.tracker import TrackerOptions

TRUE = {"sigma": 10.0, "process_noise": 1.0, "pd": 0.9, "clutter_density": 1e-5}


def track(table, **options):
    return tracking.track(table, TrackerOptions(**options))


def lines(starts, velocities, scans=40, sigma=1.0, pd_=1.0, seed=0):
    """Detections of objects on straight lines, once a second, with the truth in `target` and `true_*`."""
    rng = np.random.default_rng(seed)
    starts, velocities = np.array(starts, float), np.array(velocities, float)
    time, target = (index.ravel() for index in np.indices((scans, len(starts))))
    true = starts[target] + time[:, None] * velocities[target]
    table = pd.DataFrame({"time": time.astype(float), "target": target})
    for name, values in zip("xyz", true.T, strict=False):
        table[name], table[f"true_{name}"] = rng.normal(values, sigma), values
    return table[rng.random(len(table)) < pd_].reset_index(drop=True)


def with_clutter(table, count, low, high, seed=1):
    """The same with so many false detections at each time, uniform in x and y."""
    time = np.repeat(table.time.unique(), count)
    x, y = np.random.default_rng(seed).uniform(low, high, (2, len(time)))
    return pd.concat([table, pd.DataFrame({"time": time, "x": x, "y": y})], ignore_index=True)


def purity(result):
    """The least share of any target's detections that lie in its main track. No two may share one."""
    found = result.detections.dropna(subset="target").fillna({"track": 0})
    main = found.groupby("target").track.agg(lambda tracks: tracks.mode()[0])
    assert main.is_unique
    assert (main > 0).all()
    return (found.track == found.target.map(main)).groupby(found.target).mean().min()


def error(result, axes="xy"):
    """The root mean square distance of the tracks from the truth of their detections."""
    both = result.detections.dropna(subset="target").merge(result.tracks, on=["time", "track"], suffixes=("_seen", ""))
    return np.sqrt(sum((both[axis] - both[f"true_{axis}"]) ** 2 for axis in axes).mean())


def along(*paths, period=1.0, sigma=1.0, pd_=0.9, seed=0):
    """Like `lines`, for objects whose places at each scan are given as complex numbers, NaN while they are absent."""
    rng, places = np.random.default_rng(seed), np.column_stack(paths)
    scan, target = np.nonzero(~np.isnan(places) & (rng.random(places.shape) < pd_))
    x, y = places[scan, target].real, places[scan, target].imag
    seen = {"x": rng.normal(x, sigma), "y": rng.normal(y, sigma)}
    return pd.DataFrame({"time": period * scan, "target": target, **seen, "true_x": x, "true_y": y})
