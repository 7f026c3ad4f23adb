"""Monte Carlo studies. Each run has its own seed, so the result is the same wherever the runs are made."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit

from echotrack import threads
from echotrack.aliases import Floats
from echotrack.columns import SNR
from echotrack.detection import Detector
from echotrack.errors import InputError
from echotrack.evaluation.scores import evaluate
from echotrack.simulation import Scene, clutter_map, echo_amplitudes, simulate
from echotrack.threads import Spread

Scenes = Scene | Callable[..., tuple[pd.DataFrame, pd.DataFrame]]

_TAIL = 0.025  # beyond each end of an interval
_SCORES = ["gospa", "ospa", "missed", "false", "switches", "rmse", "nees"]


def pfa_study(
    detector: Detector,
    clutter: Any,
    pfa: ArrayLike | None = None,
    *,
    shape: tuple[int, ...] = (128, 1024),
    correlation: float | Sequence[float] = 0.0,
    runs: int = 20,
    seed: int = 0,
    spread: Spread = threads.spread,
) -> pd.DataFrame:
    """The false-alarm rate that a detector really gives: `asked`, `observed`, and its 95% interval `low` to `high`.

    Args:
        detector: If it has something to learn, it learns from each run's frame.
        clutter: The law to simulate, such as `K(0.5)`.
        pfa: The rates to ask for. The detector's own, if left out.
        shape: The frame of one run.
        correlation: The clutter's, in cells.
        runs: How many frames.
        seed: The same seed gives the same result.
        spread: A `map` that may run on other threads or machines. Its work can be pickled.
    """
    asked = np.atleast_1d(np.asarray(detector.pfa if pfa is None else pfa, float))
    if not ((asked > 0) & (asked < 1)).all():
        raise InputError(f"each pfa must lie between 0 and 1, not {asked}")
    work = partial(_false_alarms, detector, partial(clutter_map, clutter, shape, correlation), asked)
    return pd.DataFrame({"asked": asked, **_rate("observed", spread(work, _seeds(seed, runs)))})


def pd_study(
    detector: Detector,
    clutter: Any,
    snr_db: ArrayLike,
    *,
    swerling: int = 1,
    interferers: Mapping[int, float] | None = None,
    shape: tuple[int, ...] = (32, 1024),
    correlation: float | Sequence[float] = 0.0,
    runs: int = 10,
    seed: int = 0,
    spread: Spread = threads.spread,
) -> pd.DataFrame:
    """The probability of detection at each SNR: `snr_db`, `pd`, and its 95% interval `low` to `high`.

    Each run lays targets in one frame of clutter, out of each other's windows and away from the edges.

    Args:
        detector: If it has something to learn, it learns from each run's clutter before the targets are added.
        clutter: The law to simulate.
        snr_db: The target's mean power over the clutter's. Their amplitudes add, with a random phase.
        swerling: How the targets fluctuate, from 0 to 4.
        interferers: Other targets near each one, as {cells along the last axis: their `snr_db`}.
        shape: The frame of one run.
        correlation: The clutter's, in cells.
        runs: How many frames.
        seed: The same seed gives the same result.
        spread: A `map` that may run on other threads or machines.
    """
    levels = np.atleast_1d(np.asarray(snr_db, float))
    draw = partial(clutter_map, clutter, shape, correlation)
    work = partial(_detections, detector, draw, levels, swerling, dict(interferers or {}))
    return pd.DataFrame({SNR: levels, **_rate("pd", spread(work, _seeds(seed, runs)))})


def tracking_study(
    tracker: Callable[[pd.DataFrame], pd.DataFrame],
    scene: Scenes,
    *,
    cutoff: float,
    times: ArrayLike | None = None,
    runs: int = 20,
    seed: int = 0,
    spread: Spread = threads.spread,
) -> pd.DataFrame:
    """A row for each score of `evaluate`: its `mean` over the runs, and the 95% interval `low` to `high` of that mean.

    Args:
        tracker: Makes a table of tracks from a table of detections.
        scene: A `Scene`, or a function of `seed=` that gives detections and truth, as `standard_scene` does.
        cutoff: The distance (m) beyond which a track is false.
        times: When to score (s). At every scan, if left out.
        runs: How many scenes.
        seed: The same seed gives the same scenes, so two trackers can be compared on them.
        spread: A `map` that may run on other threads or machines.
    """
    work = partial(_scores, tracker, scene, cutoff, times)
    scores = pd.DataFrame(list(spread(work, _seeds(seed, runs))), columns=_SCORES)
    mean, margin = scores.mean(), scores.sem() * stdtrit(scores.count() - 1, 1 - _TAIL)
    return pd.DataFrame({"mean": mean, "low": (mean - margin).clip(lower=0), "high": mean + margin})


def _seeds(seed: int, runs: int) -> list[int]:
    if runs < 2 or seed < 0:
        raise InputError(f"a study needs 2 runs or more, and a seed of 0 or more, not {runs} and {seed}")
    return [int(each) for each in np.random.SeedSequence(seed).generate_state(runs, np.uint64)]


def _false_alarms(detector: Detector, draw: Callable[..., Floats], asked: Floats, seed: int) -> list[tuple[int, int]]:
    power = draw(seed)
    p_value = replace(detector, scale="power").fit(power).p_value(power)
    cells = np.count_nonzero(~np.isnan(p_value))
    return [(int(np.count_nonzero(p_value < pfa)), int(cells)) for pfa in asked]


def _detections(
    detector: Detector,
    draw: Callable[..., Floats],
    levels: Floats,
    swerling: int,
    interferers: dict[int, float],
    seed: int,
) -> list[tuple[int, int]]:
    rng = np.random.default_rng(seed)
    power = draw(rng)
    fitted = replace(detector, scale="power").fit(power)
    room = np.zeros(power.ndim, int)
    room[-len(fitted.window.reach) :] = fitted.window.reach
    room[-1] += max(map(abs, interferers), default=0)
    places = [np.arange(side, size - side, side + 1) for side, size in zip(room, power.shape, strict=True)]
    if not all(map(len, places)):
        raise InputError(f"a frame shaped {power.shape} has no room for the detector's window: give a larger shape")
    targets = np.ix_(*places)

    def add(cells: tuple[Any, ...], snr_db: float) -> None:
        echoes = echo_amplitudes(np.full(power[cells].shape, snr_db), swerling, rng)
        power[cells] = np.abs(np.sqrt(power[cells]) + echoes) ** 2

    for offset, snr_db in interferers.items():
        add((*targets[:-1], targets[-1] + offset), snr_db)
    # No target is in another's window, so the thresholds are the same at every SNR.
    background, threshold = power[targets], fitted.threshold(power)[targets]
    counts = []
    for snr_db in levels:
        power[targets] = background
        add(targets, snr_db)
        counts.append((int(np.count_nonzero(power[targets] > threshold)), threshold.size))
    return counts


def _scores(
    tracker: Callable[[pd.DataFrame], pd.DataFrame], scene: Scenes, cutoff: float, times: ArrayLike | None, seed: int
) -> list[float]:
    if isinstance(scene, Scene):
        made = simulate(scene, "detections", seed)
        detections, truth = made.detections, made.truth
    else:
        detections, truth = scene(seed=seed)
    scores = evaluate(tracker(detections), truth, cutoff=cutoff, times=times)
    return [getattr(scores, name) for name in _SCORES]


def _rate(name: str, runs: Iterable[list[tuple[int, int]]]) -> dict[str, Floats]:
    """Hits over trials, with a Clopper-Pearson interval.

    Trials in one run are not independent, so their number is cut by as much as the runs' scatter exceeds the binomial.
    """
    hits, trials = np.moveaxis(np.array(list(runs), float), -1, 0)
    rate = hits.sum(axis=0) / trials.sum(axis=0)
    scatter = ((hits - rate * trials) ** 2).sum(axis=0) / (len(hits) - 1)
    binomial = np.maximum(rate * (1 - rate) * trials.mean(axis=0), np.finfo(float).tiny)
    few_runs = (stdtrit(len(hits) - 1, _TAIL) / stdtrit(np.inf, _TAIL)) ** 2
    count = trials.sum(axis=0) / np.maximum(few_runs * scatter / binomial, 1)
    low = np.where(rate > 0, betaincinv(rate * count, (1 - rate) * count + 1, _TAIL), 0)
    high = np.where(rate < 1, betaincinv(rate * count + 1, (1 - rate) * count, 1 - _TAIL), 1)
    return {name: rate, "low": low, "high": high}
