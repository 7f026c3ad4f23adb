"""Small runs to draw."""

import json
import re
from base64 import b64decode

import numpy as np
import pandas as pd
import xarray as xr

from echotrack import report
from echotrack.evaluation import evaluate

HOSTILE = '</script><img src="data:," onerror="document.title=1"><b>bold</b>'


def frame(power, **coordinates):
    return xr.DataArray(power, coordinates, tuple(coordinates))


def two_boats(text="boats"):
    """Keywords for a page with every part. Boat 1 lasts for all ten frames, and boat 2 for the last four."""
    time = np.r_[0:10, 6:10].astype(float)
    track = np.repeat([1, 2], [10, 4])
    tracks = pd.DataFrame({"time": time, "track": track, "x": 0.0, "y": 10 * track + time, "vx": 0.0, "vy": 1.0})
    detections = tracks[["time", "x", "y", "track"]].assign(range_rate_mps=1.0, snr_db=20.0, **{text: text})
    truth = tracks.rename(columns={"track": "target"})
    snapshots = []
    for now, boats in tracks.groupby("time"):
        power = np.random.default_rng(int(now)).exponential(size=(8, 40))
        power[5, boats["y"].astype(int)] = 100
        cells = frame(power, doppler=np.arange(8.0) - 4, range=np.arange(40.0))
        cells["range"].attrs["units"] = cells["doppler"].attrs["units"] = text
        snapshots.append(report.snapshot(cells, now, np.full(power.shape, 9)))
    return {
        "title": text,
        "detections": detections,
        "tracks": tracks,
        "snapshots": snapshots,
        "given": {text: text},
        "learnt": {"columns": {text: [text]}},
        "explanations": [text],
        "facts": {text: text},
        "notes": [text],
        "calibration": pd.DataFrame({"asked": [1e-2, 1e-4], "observed": [1e-2, 0], "textbook": [0.1, 0.01]}),
        "scores": evaluate(tracks, truth),
        "truth": truth,
        "comparison": detections.drop(columns="track"),
    }


def embedded(page):
    """The figures in a page."""

    def unpack(value):
        return np.frombuffer(b64decode(value["packed"]), f"<f{value['bits'] // 8}") if "packed" in value else value

    return json.loads(re.search('<script id="report"[^>]*>(.*?)</script>', page)[1], object_hook=unpack)


def trace(figure, name):
    return next(each for each in figure["data"] if each["name"] == name)
