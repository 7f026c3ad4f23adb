"""What the compiled stages pass to each other: arrays with a row for each scan, detection, track or pair."""

from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from echotrack.aliases import Array, Flags, Floats, Integers

Axes = tuple[int, ...]  # one entry for each axis of position: its length is a constant to the compiler
Rows = TypeVar("Rows", "Tracks", "Pairs", "History")

NONE = -1
MODES = 2
# The kinds of thing that a track may be. They share its motion, and only a steady one is reported.
STEADY, BRIEF, FLICKERING = range(3)
KINDS = 3
PMB, GNN, JPDA = range(3)
CONFIRMED = 0.5  # the existence from which a track is reported
LONGEST_GAP = 50  # periods without a scan, after which every track has ended


class Scans(NamedTuple):
    """Detections in scan order. Within a scan they lie in strips along x, and each strip is sorted along y."""

    # For each scan.
    time: Floats
    sensor: Integers
    first: Integers  # its first detection, and one more entry for the end
    strip: Integers  # detections in each of its strips
    # For each detection.
    position: Floats
    offset: Floats  # from the sensor
    range_rate: Floats  # as a still sensor would see it
    lag: Floats  # its own time less the scan's
    identity: Integers
    left: Floats  # the least x of its strip
    along: Floats  # its y, or x if there is one axis


class Context(NamedTuple):
    """What each detection's surroundings and strength say of it, before any track is asked."""

    crowding: Floats  # the density of clutter here, over its mean
    evidence: Floats  # how much likelier this strength is from an object than from clutter
    loudness: Floats  # its strength among those of objects, as a standard normal score
    rate_density: Floats  # the density of this range rate among clutter


class Sensor(NamedTuple):
    """One sensor's parameters, in SI units and for one scan."""

    sigma: float
    sigma_z: float
    sigma_azimuth: float
    sigma_elevation: float
    sigma_range_rate: float
    pd: float
    hiding: float
    reappearing: float
    extra_echoes: float
    exclusion: float
    clutter_density: float
    birth_density: float
    population_density: float  # of the objects that are already there at the start
    volume: float


class Model(NamedTuple):
    """The parameters that all sensors share."""

    period: float
    modes: int
    process_noise: tuple[float, float]
    birth_speed: tuple[float, float]
    sigma_ratio: tuple[float, float]
    mode_share: tuple[float, float]
    mode_switching: float
    death: float
    kind_share: tuple[float, float, float]  # among new tracks
    tail: float
    strength_memory: float
    extent: float
    height: float  # of the space that is watched
    max_range_rate: float
    negligible: float  # the existence below which a track is dropped
    haste: float  # 1 for the narrow gates that serve learning, and less for wider ones
    association: int


class Tracks(NamedTuple):
    """The Bernoulli components: everything that may be an object."""

    mean: Floats  # (tracks, modes, states): positions, then velocities
    factor: Floats  # (tracks, modes, states, states): the covariance, in square-root form
    mode: Floats  # (tracks, modes): probabilities
    existence: Floats  # (tracks, kinds)
    in_view: Floats  # (tracks, sensors): the probability that the sensor could detect it
    inflation: Floats  # of its covariances and those of its detections
    loudness: Floats  # the recent mean of its detections'
    origin: Floats  # (tracks, axes): where it was born
    travelled: Floats  # the farthest that it has been from there
    crowding: Floats  # of the clutter at its latest detection
    serial: Integers
    identity: Integers
    row: Integers  # its latest in the history

    @classmethod
    def empty(cls, axes: int, sensors: int) -> "Tracks":
        n = 2 * axes
        shapes = [(MODES, n), (MODES, n, n), (MODES,), (KINDS,), (sensors,), (), (), (axes,), (), ()]
        return cls._make([np.empty((0, *shape)) for shape in shapes] + [np.empty(0, np.int64)] * 3)


class Pairs(NamedTuple):
    """The tracks and detections of one scan that may belong together, grouped by track."""

    detection: Integers
    weight: Floats  # of the detection being the track's main echo
    extra: Floats  # of it being an extra one
    message: Floats  # from the track to the detection
    main: Floats  # the probability that it is the main echo
    owned: Floats  # the probability that it is any echo of the track
    near: Flags  # whether the track is confirmed, and the detection within its exclusion

    @classmethod
    def empty(cls) -> "Pairs":
        return cls._make([np.empty(0, np.int64)] + [np.empty(0)] * 5 + [np.empty(0, bool)])


class History(NamedTuple):
    """A row for each track after each scan, with its modes merged."""

    mean: Floats
    factor: Floats
    existence: Floats  # (rows, kinds)
    process_noise: Floats  # of the step to this row
    inflation: Floats
    in_view: Floats  # of any sensor
    travelled: Floats
    detected: Floats  # the probability that it was, if the track exists
    claim: Floats  # the probability that `detection` is the track's, if the track exists
    detection: Integers  # the likeliest
    scan: Integers
    serial: Integers
    previous: Integers  # the same track's row before

    @classmethod
    def empty(cls, axes: int) -> "History":
        n = 2 * axes
        shapes = [(n,), (n, n), (KINDS,), *[()] * 6]
        return cls._make([np.empty((0, *shape)) for shape in shapes] + [np.empty(0, np.int64)] * 4)


class Verdicts(NamedTuple):
    """What the filter makes of each detection."""

    unclaimed: Floats  # the weight of it being clutter or a new object
    total: Floats  # the same, plus every track's message
    newborn: Floats  # the weight of it being a new object
    clutter: Floats  # the probability that it is clutter
    standing: Floats  # of the most established track whose exclusion it is in
    owner: Integers  # the row of the track that it is more likely than not an echo of


def with_room(rows: Rows, used: int, needed: int) -> Rows:
    """The same first `used` rows, in arrays that hold at least `needed`."""
    if len(rows[0]) >= needed:
        return rows
    larger: list[Any] = list(map(partial(_longer, used=used, length=2 * needed), rows))
    return type(rows)(*larger)


def _longer(array: Array, used: int, length: int) -> Array:
    longer = np.empty((length, *array.shape[1:]), array.dtype)
    longer[:used] = array[:used]
    return longer
