"""Plain covariance-form filters, to test against. They work in floats, or in 80 digits with mpmath."""

import mpmath
import numpy as np


def constant_velocity(q=1.0, dt=1.0, axes=2):
    F, Q = [[1, dt], [0, 1]], q * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
    return np.kron(F, np.eye(axes)), np.kron(Q, np.eye(axes))


def range_azimuth(x, sensor=(0, 0)):
    offset = x[..., :2] - sensor
    return np.stack([np.hypot(offset[..., 0], offset[..., 1]), np.arctan2(offset[..., 0], offset[..., 1])], axis=-1)


def random_covariance(rng, *shape):
    root = rng.normal(size=(*shape, shape[-1] + 1))
    return root @ root.mT


def kalman(z, x, P, F, Q, H, R, offset=0, inverse=np.linalg.inv):
    """Filtered and smoothed (means, covariances), and the log-likelihood."""
    F, Q, H, R = (np.broadcast_to(a, (len(z), *np.shape(a)[-2:])) for a in (F, Q, H, R))
    offset = np.broadcast_to(offset, (len(z), len(x)))
    predicted, filtered, log_likelihood = [], [], 0
    for k in range(len(z)):
        if k:
            x, P = F[k - 1] @ x + offset[k - 1], F[k - 1] @ P @ F[k - 1].T + Q[k - 1]
        predicted.append((x, P))
        if (seen := ~np.isnan(z[k].astype(float))).any():
            rows = H[k][seen]
            innovation, S = z[k][seen] - rows @ x, rows @ P @ rows.T + R[k][seen][:, seen]
            gain = P @ rows.T @ inverse(S)
            x, P = x + gain @ innovation, P - gain @ S @ gain.T
            log_likelihood -= (
                innovation @ inverse(S) @ innovation + np.linalg.slogdet(2 * np.pi * S.astype(float))[1]
            ) / 2
        filtered.append((x, P))
    smoothed = [filtered[-1]]
    for k in reversed(range(len(z) - 1)):
        (x, P), (next_x, next_P), (later_x, later_P) = filtered[k], predicted[k + 1], smoothed[0]
        gain = P @ F[k].T @ inverse(next_P)
        smoothed.insert(0, (x + gain @ (later_x - next_x), P + gain @ (later_P - next_P) @ gain.T))
    filtered, smoothed = (
        [np.array(part, float) for part in zip(*states, strict=True)] for states in (filtered, smoothed)
    )
    return filtered, smoothed, float(log_likelihood)


def precise_kalman(*arrays, Gamma=None):
    with mpmath.workdps(80):
        precise = np.vectorize(lambda value: mpmath.mpf(float(value)), otypes=[object])
        z, x, P, F, Q, H, R = map(precise, arrays)
        Q = Q if Gamma is None else precise(Gamma) @ Q @ precise(Gamma).T
        return kalman(z, x, P, F, Q, H, R, inverse=lambda a: np.array((mpmath.matrix(a.tolist()) ** -1).tolist()))


def unscented(z, x, P, f, Q, h, R, alpha, beta, kappa):
    """Filtered and smoothed (means, covariances), by the weighted sums of the scaled unscented transform."""
    n = len(x)
    spread = alpha**2 * (n + kappa)
    mean_weights = np.array([1 - n / spread] + [1 / (2 * spread)] * 2 * n)
    cov_weights = mean_weights + np.eye(2 * n + 1)[0] * (1 - alpha**2 + beta)

    def transform(x, P, function):
        root = np.linalg.cholesky(spread * P[::-1, ::-1])[::-1, ::-1]
        offsets = np.vstack([np.zeros(n), root.T, -root.T])
        values = function(x + offsets)
        deviations = values - mean_weights @ values
        return mean_weights @ values, deviations.T * cov_weights @ deviations, offsets.T * cov_weights @ deviations

    filtered = []
    for measured in z:
        expected, S, cross = transform(x, P, h)
        gain = cross @ np.linalg.inv(S + R)
        filtered.append((x + gain @ (measured - expected), P - gain @ (S + R) @ gain.T))
        x, P, _ = transform(*filtered[-1], f)
        P = P + Q
    smoothed = [filtered[-1]]
    for x, P in filtered[-2::-1]:
        next_x, next_P, cross = transform(x, P, f)
        gain, (later_x, later_P) = cross @ np.linalg.inv(next_P + Q), smoothed[0]
        smoothed.insert(0, (x + gain @ (later_x - next_x), P + gain @ (later_P - next_P - Q) @ gain.T))
    return [[np.array(part) for part in zip(*states, strict=True)] for states in (filtered, smoothed)]


def error(run, mean, cov):
    """The worst error of a run's means and covariances, in standard deviations."""
    std = np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1))
    return max(
        np.max(np.abs(run.mean - mean) / std), np.max(np.abs(run.cov - cov) / std[..., None] / std[..., None, :])
    )
