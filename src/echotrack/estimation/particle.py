"""The particle filter."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from echotrack.aliases import Flags, Floats
from echotrack.errors import InputError, whole_number
from echotrack.estimation import checks
from echotrack.estimation.clouds import Cloud, Weights, moments, resample, residuals_of, shake
from echotrack.estimation.covariances import factorized, root_of
from echotrack.estimation.factors import LOG_TWO_PI
from echotrack.estimation.interface import Filter, Job, Outcome
from echotrack.estimation.live import Live
from echotrack.estimation.models import Model
from echotrack.estimation.results import LostTargetError, empty_record
from echotrack.estimation.stages import Stage, standard
from echotrack.geometry import wrap

# The cloud is resampled when less than this share of it counts, by the weights.
RESAMPLE_BELOW = 0.5
# It has collapsed when fewer than so many particles count, and less than this share.
FEW, COLLAPSE_BELOW = 500, 0.05
# A measurement that would collapse the cloud is used in at most so many portions, with this jitter between them.
# Each leaves at least this share of the particles that counted before it.
PORTIONS, PORTION_JITTER, PORTION_KEEPS = 100, 0.5, 0.4
# A measurement this unlikely, for the cloud as a whole and for its best particle, means that the target is lost.
IMPOSSIBLE = 1e-12


class Likelihood:
    """How well particles explain a measurement that has these gaps."""

    def __init__(self, sensor: Stage, missing: Flags) -> None:
        self.sensor, self.missing = sensor, missing
        self.R = np.where(missing | missing[:, None], 0, sensor.source[0, 0])
        root = root_of(factorized(self.R + np.diag(missing)))
        if not root.diagonal().all():
            raise InputError("a particle filter needs noise on every measurement: R must be positive definite")
        self.whiten, self.log_scale = np.linalg.inv(root)[~missing], np.log(root.diagonal()).sum()
        self.gate = chdtri(len(self.whiten), IMPOSSIBLE)

    def residuals(self, z: Floats, cloud: Cloud) -> Floats:
        expected = np.asarray(self.sensor.values(cloud.points.copy().T), np.float64)
        return residuals_of(z, self.sensor.angles, expected)

    def distances(self, residuals: Floats) -> Floats:
        """Squared Mahalanobis lengths."""
        white = self.whiten @ residuals
        return np.asarray(np.einsum("ij,ij->j", white, white))

    def scores(self, residuals: Floats) -> Floats:
        """Log-likelihoods."""
        measured, law = len(self.whiten), self.sensor.law
        if law is None:
            return np.asarray(-0.5 * self.distances(residuals) - (measured * LOG_TWO_PI / 2 + self.log_scale))
        centre, scale = standard(law)
        logs = law.logpdf(centre + scale * self.whiten @ residuals).sum(axis=0)
        return np.asarray(logs + measured * math.log(scale) - self.log_scale)


class LiveParticles(Live):
    """A particle filter that runs one step at a time."""

    def __init__(self, owner: "ParticleFilter", mean: Floats, factor: Floats, seed: np.random.SeedSequence) -> None:
        super().__init__(owner.models, mean, factor)
        bandwidth = (4 / (owner.particles * (len(mean) + 2))) ** (1 / (len(mean) + 4))  # Silverman's rule.
        self._jitter = bandwidth if owner.jitter is None else owner.jitter
        self._least = min(FEW / owner.particles, COLLAPSE_BELOW)
        self._generator = np.random.Generator(np.random.SFC64(seed))
        self._even = Weights(np.zeros(owner.particles))
        self._likelihood: Likelihood | None = None
        points = self._shaken(np.repeat(mean[:, None], owner.particles, axis=1), root_of(factor))
        self._cloud = Cloud(points, self._even, owner.model.motion.angle_flags(len(mean)))

    @property
    def particles(self) -> Floats:
        """The states (particles, n)."""
        return np.where(self._cloud.angles, wrap(self._cloud.points.T), self._cloud.points.T)

    @property
    def weights(self) -> Floats:
        """Their weights, which sum to 1."""
        return np.array(self._cloud.weights.values)

    def _state(self) -> tuple[Floats, Floats]:
        return self._cloud.moments

    def _shaken(self, points: Floats, root: Floats) -> Floats:
        shake(points, root, self._generator.standard_normal(points.shape[1] // 2 + root.shape[1]))
        return points

    def _resampled(self, cloud: Cloud, jitter: float) -> Cloud:
        """Resample, and part the copies by noise that keeps the mean and covariance as they were."""
        (mean, factor), keep = cloud.moments, math.sqrt(1 - jitter**2)
        points = resample(cloud.points, cloud.weights.values, self._generator.random(), mean, cloud.angles, keep)
        return Cloud(self._shaken(points, jitter * root_of(factor)), self._even, cloud.angles)

    def _predict(self, motions: Sequence[Stage]) -> None:
        cloud, motion = self._cloud, motions[0]
        if cloud.weights.effective < RESAMPLE_BELOW:
            cloud = self._resampled(cloud, self._jitter)
        points, root = np.array(motion.values(cloud.points.copy().T).T, np.float64, order="C"), motion.root[0, 0]
        if motion.law is None:
            self._shaken(points, root)
        else:
            points += root @ motion.draw((root.shape[1], points.shape[1]), self._generator)
        self._cloud = Cloud(self._finite(points), cloud.weights, cloud.angles)

    @np.errstate(over="ignore")  # A wild measurement is reported below.
    def _update(self, sensors: Sequence[Stage], z: Floats) -> float:
        checks.no_infinity(z)
        self._surprise.fill(np.nan)
        cloud, sensor, likelihood, missing = self._cloud, sensors[0], self._likelihood, np.isnan(z)
        if missing.all():
            return 0.0
        if not likelihood or likelihood.sensor is not sensor or (likelihood.missing != missing).any():
            likelihood = self._likelihood = Likelihood(sensor, missing)
        residuals = self._finite(likelihood.residuals(z, cloud))
        scores = likelihood.scores(residuals)
        innovation, spread = moments(residuals, cloud.weights.values, sensor.angles, likelihood.R.copy())
        self._surprise[:-1], self._surprise[-1] = spread, np.where(missing, np.nan, innovation)
        far = not self.nis < likelihood.gate and likelihood.distances(residuals).min() > likelihood.gate
        return self._weigh(likelihood, z, scores, far)

    def _weigh(self, likelihood: Likelihood, z: Floats, scores: Floats, far: bool) -> float:
        """Add the scores to the log weights, in portions if need be. Heavy tails may explain a `far` measurement."""
        cloud, left, log_likelihood = self._cloud, 1.0, 0.0
        for _ in range(PORTIONS):
            logs = cloud.weights.logs + left * scores
            if not logs.max() > -np.inf:
                break
            portion, weights = left, Weights(logs)
            if far and (likelihood.sensor.law is None or weights.effective < self._least):
                break
            if weights.effective >= self._least:
                self._cloud = Cloud(cloud.points, weights, cloud.angles)
                return log_likelihood + weights.log_total
            while weights.effective < PORTION_KEEPS * cloud.weights.effective and portion > 1e-30:
                portion /= 2
                weights = Weights(cloud.weights.logs + portion * scores)
            cloud = self._resampled(Cloud(cloud.points, weights, cloud.angles), PORTION_JITTER)
            left, log_likelihood = left - portion, log_likelihood + weights.log_total
            scores = likelihood.scores(self._finite(likelihood.residuals(z, cloud)))
        raise LostTargetError(f"the particles lost the target at step {self.step}: none of them explains z = {z}")


class ParticleFilter(Filter[LiveParticles]):
    """Carries the state as a cloud of weighted `particles`, for strongly nonlinear models and non-Gaussian noise.

    The same `seed` gives the same result. After resampling, copies are parted by `jitter` times the cloud's spread, so
    that a cloud with little process noise does not dwindle to a point. By default it shrinks as the particles grow in
    number; 0 turns it off. A measurement too sharp for the cloud is used in portions. One that no particle can explain
    raises `LostTargetError`.
    """

    def __init__(
        self, model: Model, particles: int = 10_000, seed: int | None = None, *, jitter: float | None = None
    ) -> None:
        super().__init__(model)
        if jitter is not None and not 0 <= jitter <= 1:
            raise InputError(f"jitter must be from 0 to 1, not {jitter}")
        self.particles, self.jitter = whole_number("particles", particles, 100), jitter
        self.seed = None if seed is None else whole_number("seed", seed, 0)

    def _start(self, mean: Floats, factor: Floats, series: int) -> LiveParticles:
        return LiveParticles(self, mean, factor, np.random.SeedSequence(self.seed, spawn_key=(series,)))

    def _filter(self, job: Job) -> Outcome:
        series, steps, m = job.z.shape
        record = empty_record(series, steps, job.x0.shape[1], m, series)
        for _ in self._step_through(job, record):
            pass
        return record, None
