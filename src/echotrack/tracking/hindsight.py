"""Settle how tracks start by running the filter backwards, which comes to each start with the velocity known.

Going forwards, objects that are nearer to each other than they move in a scan take several scans to be told apart.
"""

import numpy as np
import pandas as pd

from echotrack.aliases import Integers
from echotrack.tracking.filter import Filter
from echotrack.tracking.parameters import Parameters
from echotrack.tracking.scans import backwards
from echotrack.tracking.scene import Scene
from echotrack.tracking.state import CONFIRMED, NONE, Context, Scans

START, ESTABLISHED = 4, 8  # detections of a track
SURE = 0.9  # that a detection is a track's


def first_links(scene: Scene, parameters: Parameters) -> Integers:
    """For each of the scene's detections, an identity that it shares with the others of a track's start, or NONE."""
    context, model = scene.context(scene.detections), scene.model(parameters)

    def established(scans: Scans, rows: Integers) -> pd.DataFrame:
        """The sure detections of tracks that have had enough others, in the filter's order."""
        in_order = Context._make(array[rows] for array in context)
        history = Filter(scene.filter.axes, scene.sensors).run(scans, in_order, *model, CONFIRMED).history
        sure = history.claim > SURE
        claims = pd.DataFrame({"track": history.serial[sure], "row": rows[history.detection[sure]]})
        return claims[claims.groupby("track").cumcount() >= ESTABLISHED]

    starts = established(*backwards(scene.scans)).groupby("track").tail(START)
    # Where a track forks, the forward run knows better which branch is the new one.
    taken = starts["row"].isin(established(scene.scans, np.arange(len(scene.rows)))["row"])
    starts = starts[~starts["track"].isin(starts["track"][taken])]
    identity = np.full(len(scene.rows), NONE)
    identity[starts["row"]] = starts["track"]
    return identity
