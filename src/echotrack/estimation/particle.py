"""The particle filter. A cloud is (n, particles), so that NumPy works along long rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from echotrack.errors import InputError
from echotrack.estimation import checks
from echotrack.estimation.factors import LOG_TWO_PI
from echotrack.estimation.interface import Filter, Job, Outcome
from echotrack.estimation.linear import Flags
from echotrack.estimation.live import Live
from echotrack.estimation.models import Model
from echotrack.estimation.results import LostTargetError, empty_record
from echotrack.estimation.stages import Stage, factorized, root_of, standard
from echotrack.geometry import Floats, wrap_angle

# The cloud is resampled when less than this share of it counts, by the weights.
RESAMPLE_BELOW = 0.5
# It has collapsed when fewer than so many particles count, and less than this share.
FEW, COLLAPSE_BELOW = 500, 0.25
# A measurement that would collapse the cloud is used in at most so many portions, with this jitter between them.
PORTIONS, PORTION_JITTER = 100, 0.5
# A measurement this unlikely, for the cloud as a whole and for its best particle, means that the target is lost.
IMPOSSIBLE = 1e-12


class Weights:
    """Log weights, normalised; the log of what they summed to; and the share of the particles that count."""

    def __init__(self, logs: Floats) -> None:
        peak = logs.max()
        self.values = np.exp(logs - peak)
        total = self.values.sum()
        self.values /= total
        self.log_total = float(peak + math.log(total))
        self.logs, self.effective = logs - self.log_total, 1 / (self.values @ self.values * len(logs))


def _centred(points: Floats, weights: Floats, angles: Flags) -> tuple[Floats, Floats, Floats]:
    """The weighted mean of points (size, count), their deviations from it, and their covariance."""
    mean = points @ weights
    deviations = points - mean[:, None]
    for i in np.flatnonzero(angles):
        if np.ptp(points[i]) > np.pi:
            centre = math.atan2(np.sin(points[i]) @ weights, np.cos(points[i]) @ weights)
            around = wrap_angle(points[i] - centre)
            mean[i], deviations[i] = centre + around @ weights, around - around @ weights
        mean[i] = wrap_angle(mean[i])
    return mean, deviations, (deviations * weights) @ deviations.T


@dataclass(frozen=True)
class Cloud:
    points: Floats
    weights: Weights
    angles: Flags

    @cached_property
    def moments(self) -> tuple[Floats, Floats, Floats]:
        """The mean, the deviations from it, and the factor of the covariance."""
        mean, deviations, cov = _centred(self.points, self.weights.values, self.angles)
        return mean, deviations, factorized(cov)


class Likelihood:
    """How well particles explain one measurement."""

    def __init__(self, sensor: Stage, z: Floats) -> None:
        self.sensor, self.z, self.missing = sensor, z, np.isnan(z)
        self.R = np.where(self.missing | self.missing[:, None], 0, sensor.source[0, 0])
        root = root_of(factorized(self.R + np.diag(self.missing)))
        if not root.diagonal().all():
            raise InputError("a particle filter needs noise on every measurement: R must be positive definite")
        self.whiten, self.log_scale = np.linalg.inv(root)[~self.missing], np.log(root.diagonal()).sum()
        self.gate = chdtri(len(self.whiten), IMPOSSIBLE)

    def residuals(self, cloud: Cloud) -> Floats:
        residuals: Floats = np.subtract(self.z[:, None], self.sensor.values(cloud.points.copy().T).T, order="C")
        residuals[self.missing] = 0
        for i in np.flatnonzero(self.sensor.angles):
            residuals[i] = wrap_angle(residuals[i])
        return residuals

    def least_distance(self, residuals: Floats) -> float:
        return float(np.square(self.whiten @ residuals).sum(axis=0).min())

    def scores(self, residuals: Floats) -> Floats:
        """Log-likelihoods."""
        white, law = self.whiten @ residuals, self.sensor.law
        if law is None:
            return np.asarray(
                np.einsum("ij,ij->j", white, white) * -0.5 - (len(white) * LOG_TWO_PI / 2 + self.log_scale)
            )
        centre, scale = standard(law)
        return np.asarray(
            law.logpdf(centre + scale * white).sum(axis=0) + len(white) * math.log(scale) - self.log_scale
        )


class LiveParticles(Live):
    """A particle filter that runs one step at a time."""

    def __init__(self, owner: "ParticleFilter", mean: Floats, factor: Floats, seed: np.random.SeedSequence) -> None:
        super().__init__(owner.models, mean, factor)
        bandwidth = (4 / (owner.particles * (len(mean) + 2))) ** (1 / (len(mean) + 4))  # Silverman's rule.
        self._jitter = bandwidth if owner.jitter is None else owner.jitter
        self._least = min(FEW / owner.particles, COLLAPSE_BELOW)
        self._generator = np.random.Generator(np.random.SFC64(seed))
        self._even = Weights(np.zeros(owner.particles))
        points = self._shaken(np.repeat(mean[:, None], owner.particles, axis=1), root_of(factor))
        self._cloud = Cloud(points, self._even, owner.model.motion.angle_flags(len(mean)))

    @property
    def particles(self) -> Floats:
        """The states (particles, n)."""
        return np.where(self._cloud.angles, wrap_angle(self._cloud.points.T), self._cloud.points.T)

    @property
    def weights(self) -> Floats:
        """Their weights, which sum to 1."""
        return self._cloud.weights.values.copy()

    def _state(self) -> tuple[Floats, Floats]:
        mean, _, factor = self._cloud.moments
        return mean, factor

    def _shaken(self, points: Floats, root: Floats) -> Floats:
        """Add Gaussian noise to the points. Each draw serves two with opposite signs, which also steadies the mean."""
        root, pairs = root[:, root.any(axis=0)], points.shape[1] // 2
        noise = root @ self._generator.standard_normal((root.shape[1], points.shape[1] - pairs))
        points[:, ::2] += noise
        points[:, 1::2] -= noise[:, :pairs]
        return points

    def _resampled(self, cloud: Cloud, jitter: float) -> Cloud:
        """Resample systematically, and part the copies by noise that keeps the mean and covariance as they were."""
        (mean, deviations, factor), count = cloud.moments, cloud.points.shape[1]
        running = np.cumsum(cloud.weights.values)
        ends = (running * (count / running[-1]) + self._generator.random()).astype(np.intp)
        parents = np.cumsum(np.bincount(ends[:-1], minlength=count)[:count])
        if not jitter:
            return Cloud(cloud.points.take(parents, axis=1), self._even, cloud.angles)
        points = deviations.take(parents, axis=1)
        points *= math.sqrt(1 - jitter**2)
        points += mean[:, None]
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
        self._surprise[:-1], self._surprise[-1] = 0, np.nan
        if np.isnan(z).all():
            return 0.0
        cloud, likelihood = self._cloud, Likelihood(sensors[0], z)
        residuals = self._finite(likelihood.residuals(cloud))
        innovation, _, cov = _centred(residuals, cloud.weights.values, sensors[0].angles)
        self._surprise[:-1], self._surprise[-1] = factorized(cov + likelihood.R), np.where(np.isnan(z), z, innovation)
        scores, left, log_likelihood = likelihood.scores(residuals), 1.0, 0.0
        far = self.nis > likelihood.gate and likelihood.least_distance(residuals) > likelihood.gate
        for _ in range(PORTIONS):
            logs = cloud.weights.logs + left * scores
            if not logs.max() > -np.inf:
                break
            portion, weights = left, Weights(logs)
            if far and (sensors[0].law is None or weights.effective < self._least):
                break
            if weights.effective >= self._least:
                self._cloud = Cloud(cloud.points, weights, cloud.angles)
                return log_likelihood + weights.log_total
            while weights.effective < 0.4 * cloud.weights.effective and portion > 1e-30:
                portion /= 2
                weights = Weights(cloud.weights.logs + portion * scores)
            cloud = self._resampled(Cloud(cloud.points, weights, cloud.angles), PORTION_JITTER)
            left, log_likelihood = left - portion, log_likelihood + weights.log_total
            scores = likelihood.scores(self._finite(likelihood.residuals(cloud)))
        raise LostTargetError(f"the particles lost the target at step {self.step}: none of them explains z = {z}")


class ParticleFilter(Filter[LiveParticles]):
    """Carries the state as a cloud of weighted `particles`, for strongly nonlinear models and non-Gaussian noise.

    The same `seed` gives the same result. After resampling, copies are parted by `jitter` times the cloud's spread, so
    that a cloud with little process noise does not dwindle to a point. By default it shrinks as the particles grow in
    number; 0 turns it off. A measurement too sharp for the cloud is used in portions. One that no particle can explain
    raises `LostTargetError`.
    """

    def __init__(self, model: Model, particles: int = 10_000, seed: int | None = None, *, jitter: float | None = None) -> None:
        super().__init__(model)
        if jitter is not None and not 0 <= jitter <= 1:
            raise InputError(f"jitter must be from 0 to 1, not {jitter}")
        self.particles, self.jitter = checks.whole_number("particles", particles, 100), jitter
        self.seed = None if seed is None else checks.whole_number("seed", seed, 0)

    def _start(self, mean: Floats, factor: Floats, series: int) -> LiveParticles:
        return LiveParticles(self, mean, factor, np.random.SeedSequence(self.seed, spawn_key=(series,)))

    def _filter(self, job: Job) -> Outcome:
        series, steps, m = job.z.shape
        record = empty_record(series, steps, job.x0.shape[1], m, series)
        for _ in self._step_through(job, record):
            pass
        return record, None
