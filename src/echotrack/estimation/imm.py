"""The interacting multiple model filter, for a target that switches between ways of moving."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Flags, Floats
from echotrack.compiled import kernel
from echotrack.errors import InputError, whole_number
from echotrack.estimation import checks
from echotrack.estimation.arrays import Arrays, wrap_angles
from echotrack.estimation.formulas import wrapped
from echotrack.estimation.interface import Filter, Job, Outcome
from echotrack.estimation.kalman import ExtendedKalmanFilter, GaussianFilter
from echotrack.estimation.linear import predict_once
from echotrack.estimation.live import Live
from echotrack.estimation.models import Model
from echotrack.estimation.results import Run, empty_record
from echotrack.estimation.sizes import Size, flexible
from echotrack.estimation.stages import Stage
from echotrack.estimation.steps import merge
from echotrack.geometry import wrap

# What the smoother needs of a prediction: the means and factors that the modes began with, and their motions as lines.
Origins = tuple[Floats, Floats, list[Arrays]]


@kernel
def _mix(size: Size, angles: Flags, weights: Floats, means: Floats, factors: Floats) -> tuple[Floats, Floats]:
    """For each row of weights (mixtures, modes), the mean and factor of that mixture. Only their ratios count."""
    n, (mixtures, modes) = len(size), weights.shape
    mixed_means, mixed_factors, near = np.zeros((mixtures, n)), np.zeros((mixtures, n, n)), np.empty(n)
    for j in range(mixtures):
        mean, total = mixed_means[j], 0.0
        for mode in range(modes):
            total += weights[j, mode]
            for i in range(n):
                near[i] = mean[i] + wrapped(means[mode, i] - mean[i]) if angles[i] else means[mode, i]
            merge(size, mean, mixed_factors[j], near, factors[mode], weights[j, mode] / total if total else 1.0)
        wrap_angles(size, angles, mean)
    return mixed_means, mixed_factors


class LiveIMM(Live):
    """An IMM that runs one step at a time. `probabilities` are those of its modes now."""

    def __init__(self, imm: "IMM", mean: Floats, factor: Floats) -> None:
        super().__init__(imm.models, mean, factor)
        self._modes = [mode._start(mean, factor, 0) for mode in imm.modes]
        self._means, self._factors = np.array([mean] * len(imm.modes)), np.array([factor] * len(imm.modes))
        self._transition, self.probabilities = imm.transition, imm.probabilities.copy()
        self._states = flexible(len(mean))
        self._angles = np.any([model.motion.angle_flags(len(mean)) for model in imm.models], axis=0)
        self._origins: Origins

    def _lend(self, means: Floats, factors: Floats) -> tuple[Floats, Floats]:
        """Let the modes work on copies of these, so that an error in one changes nothing."""
        means, factors = means.copy(), factors.copy()
        for i, mode in enumerate(self._modes):
            mode._mean, mode._factor, mode.step = means[i], factors[i], self.step
        return means, factors

    def _predict(self, motions: Sequence[Stage]) -> None:
        weights = self._transition * self.probabilities[:, None]
        mixed = _mix(self._states, self._angles, weights.T.copy(), self._means, self._factors)
        state = self._lend(*mixed)
        self._origins = *mixed, [mode._predict([motion]) for mode, motion in zip(self._modes, motions, strict=True)]
        (self._means, self._factors), self.probabilities = state, self.probabilities @ self._transition

    def _update(self, sensors: Sequence[Stage], z: Floats) -> float:
        state = self._lend(self._means, self._factors)
        surprises, scores = np.empty((len(sensors), len(z) + 1, len(z))), np.full(len(sensors), -np.inf)
        for i, mode in enumerate(self._modes):
            mode._surprise = surprises[i]
            score = mode._update(sensors[i : i + 1], z)
            scores[i] = score if self.probabilities[i] > 0 else -np.inf
        missing = np.isnan(z)
        innovations, spreads = np.where(missing, 0, surprises[:, -1]), surprises[:, :-1].copy()
        innovation, spread = _mix(flexible(len(z)), sensors[0].angles, self.probabilities[None], innovations, spreads)
        self._surprise[:-1], self._surprise[-1] = spread[0], np.where(missing, np.nan, innovation[0])
        best = scores.max()
        weights = self.probabilities * np.exp(scores - best)
        total = weights.sum()
        (self._means, self._factors), self.probabilities = state, weights / total
        return float(best + np.log(total))

    def _state(self) -> tuple[Floats, Floats]:
        mean, factor = _mix(self._states, self._angles, self.probabilities[None], self._means, self._factors)
        return mean[0], factor[0]


class IMM(Filter[LiveIMM]):
    """Runs a filter for each mode, and mixes them by how well each predicts.

    `modes` are Kalman, extended or unscented filters, or models to be run by the extended one. They share one state.
    `transition[i, j]` is the probability that mode i is followed by mode j at the next step; a number is the
    probability of staying in any mode. `probabilities` are those at the first step, equal by default.

    >>> modes = constant_velocity(q=0.01, states=5), coordinated_turn(q=0.1, turn_q=1e-4)
    >>> imm = IMM([Model(motion, position(10)) for motion in modes], transition=0.97)
    """

    def __init__(
        self, modes: Sequence[GaussianFilter | Model], transition: ArrayLike, probabilities: ArrayLike | None = None
    ) -> None:
        self.modes = [mode if isinstance(mode, GaussianFilter) else ExtendedKalmanFilter(mode) for mode in modes]
        count = whole_number("the number of modes", len(self.modes), 2)
        super().__init__(*(mode.model for mode in self.modes))
        if len(sizes := {model.motion.size for model in self.models} - {None}) > 1:
            raise InputError(f"the modes must have one size of state, not {sizes}: see constant_velocity's states=")
        transition = checks.finite("transition", transition)
        if transition.ndim == 0:
            transition = np.where(np.eye(count), transition, (1 - transition) / (count - 1))
        first = np.full(count, 1 / count) if probabilities is None else checks.finite("probabilities", probabilities)
        self.transition = _distribution("transition", transition, (count, count))
        self.probabilities = _distribution("probabilities", first, (count,))

    def smooth(self, z: ArrayLike, x0: ArrayLike | None = None, P0: ArrayLike | None = None, **keywords: Any) -> Run:
        """Estimate each state from all the measurements, approximately: the modes are merged at each step."""
        return self._run(lambda job: self._filter(job, smooth=True), z, x0, P0, keywords)

    def _start(self, mean: Floats, factor: Floats, series: int) -> LiveIMM:
        return LiveIMM(self, mean, factor)

    def _filter(self, job: Job, *, smooth: bool = False) -> Outcome:
        series, steps, m = job.z.shape
        record = empty_record(series, steps, job.x0.shape[1], m, series)
        means, factors, *_ = record
        probabilities, history = np.empty((series, steps, len(self.modes))), []
        for s, k, live in self._step_through(job, record):
            probabilities[s, k] = live.probabilities
            if smooth and k > 0:
                history.append(_pairs(*live._origins))
            if smooth and k == steps - 1:
                self._go_back(live, history, means[s], factors[s], probabilities[s])
        return record, probabilities

    def _go_back(
        self, live: LiveIMM, history: list[tuple[Floats, Floats]], means: Floats, factors: Floats, chances: Floats
    ) -> None:
        """Replace one series' filtered means, factors and probabilities by smoothed ones. Uses up the history."""
        n = means.shape[1]
        for k in reversed(range(len(history))):
            # One Gaussian for this state and the next together, whatever the mode, says how this follows from the next.
            (mean,), (factor,) = _mix(flexible(2 * n), np.tile(live._angles, 2), chances[k + 1 : k + 2], *history.pop())
            gain = np.linalg.solve((np.triu(factor[n:, n:], 1) + np.eye(n)).T, factor[:n, n:].T).T
            surprise = means[k + 1] - mean[n:]
            means[k], factors[k] = np.where(live._angles, wrap(surprise), surprise), factors[k + 1]
            backwards = _line(gain, mean[:n], factor[:n, :n], live._angles)
            predict_once(live._states, backwards, means[k], factors[k])
            expected = chances[k] @ self.transition
            chances[k] *= self.transition @ (chances[k + 1] / np.where(expected > 0, expected, 1))


def _line(matrix: Floats, offset: Floats, noise: Floats, angles: Flags) -> Arrays:
    return matrix[None, None].copy(), offset[None, None].copy(), noise[None, None].copy(), angles


def _pairs(means: Floats, factors: Floats, lines: list[Arrays]) -> tuple[Floats, Floats]:
    """Each mode's state before and after its line, as one state of twice the size."""
    modes, n = means.shape
    pair_means, pair_factors = np.zeros((modes, 2 * n)), np.zeros((modes, 2 * n, 2 * n))
    pair_means[:, :n], pair_factors[:, :n, :n] = means, factors
    both, shift, both_noise = np.eye(2 * n), np.zeros(2 * n), np.zeros((2 * n, 2 * n))
    for mean, factor, (F, offset, noise, angles) in zip(pair_means, pair_factors, lines, strict=True):
        both[n:, :n], shift[n:], both_noise[n:, n:] = F, offset, noise
        predict_once(flexible(2 * n), _line(both, shift, both_noise, np.tile(angles, 2)), mean, factor)
    return pair_means, pair_factors


def _distribution(name: str, values: Floats, shape: tuple[int, ...]) -> Floats:
    if values.shape != shape:
        raise checks.wrong_shape(name, values.shape, shape)
    totals = values.sum(axis=-1, keepdims=True)
    if (values < 0).any() or (np.abs(totals - 1) > checks.SLACK).any():
        raise InputError(f"{name} must not be negative, and must sum to 1{' along each row' * (values.ndim - 1)}")
    return np.asarray(values / totals)
