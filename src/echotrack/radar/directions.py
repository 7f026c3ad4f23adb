"""The directions of echoes, from their phases across an antenna array.

A direction is a pair of cosines: how far to the right, and how far up, a unit step towards the echo goes.
"""

import numpy as np
from numpy.typing import NDArray

from echotrack.aliases import Complexes, Flags, Floats

_STEPS_PER_BEAM = 3  # Of the first search. Each finer one divides its step by _ZOOM.
_ZOOM = 6
_MOST_BEAMS = 2**21  # Formed at once, which bounds the memory.
# Another echo in the same cells must have this share of the first's power, and explain this share of what the others
# do not. Errors of calibration, and the spread of one wide object, do neither.
_LEAST_SHARE = 0.06
_LEAST_EXPLAINED = 0.7
_LEAST_APART = 0.5  # beams
_MOST_STEPS = 12


class Beamformer:
    """Maximum-likelihood directions for an array of any shape.

    Attributes:
        sees: Whether the array has any width, and any height.
        beam: The distance from a beam's peak to its first null, in each cosine.
    """

    def __init__(self, places: Floats) -> None:
        """`places` is (antennas, 2): right and up, in half wavelengths."""
        self.places = places
        span = np.ptp(places, axis=0)
        self.sees = span > 0
        self.beam = 2 / (span + 1)
        self._most_echoes = min(3, len(np.unique(places[:, 0])) // 2)
        steps = np.ceil(np.maximum(_STEPS_PER_BEAM / self.beam, 6))
        coarse = self._grid(steps) / steps
        coarse = coarse[np.argsort(np.hypot(*coarse.T), kind="stable")]  # Of equal beams, the most central wins.
        fine = self._grid(np.full(2, _ZOOM)) / _ZOOM / steps
        self._searches = [
            (grid, self.steering(grid).conj().T) for grid in (coarse[np.hypot(*coarse.T) <= 1], fine, fine / _ZOOM)
        ]

    def steering(self, directions: Floats) -> Complexes:
        """The unit vector (..., antennas) that an echo from each direction (..., 2) makes."""
        phases = -np.pi * directions @ self.places.T
        return np.asarray(np.exp(1j * phases) / np.sqrt(len(self.places)), np.complex64)

    def strongest(self, snapshots: Complexes, known: Complexes | None = None) -> tuple[Floats, Floats]:
        """The direction (n, 2) and power (n,) of the strongest echo in each set of snapshots (n, cells, antennas).

        `known` holds orthonormal rows that span the echoes already taken out of the snapshots.
        """
        batch = max(1, _MOST_BEAMS // (snapshots.shape[1] * max(len(grid) for grid, _ in self._searches)))
        if len(snapshots) > batch:
            parts = [self.strongest(snapshots[start : start + batch]) for start in range(0, len(snapshots), batch)]
            return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
        direction = np.zeros((len(snapshots), 2))
        for grid, weights in self._searches:
            turn = self.steering(direction).conj()[:, None] * np.float32(np.sqrt(len(self.places)))
            power = _beam_power(snapshots * turn, weights)
            if known is not None:
                power /= np.maximum(1 - _beam_power(known * turn, weights), 0.05)
            direction += grid[power.argmax(axis=1)]
        return _visible(direction), power.max(axis=1).astype(np.float64)

    def may_hide_more(self, unexplained: Floats, power: Floats, threshold: Floats) -> Flags:
        """Whether the power that the strongest echo leaves unexplained could be another echo."""
        return (unexplained > np.maximum(_LEAST_SHARE * power, threshold)) & (self._most_echoes > 1)

    def resolve(self, snapshots: Complexes, first: Floats, threshold: float) -> Floats:
        """The directions (echoes, 2) of all the echoes in snapshots (cells, antennas), given that of the strongest.

        Each must have more power than `threshold` in some cell.
        """
        accepted = directions = first[None]
        steering, _, rest = self._fit(snapshots, directions)
        unexplained = _total_power(rest)
        while len(directions) < self._most_echoes and _total_power(rest) > threshold:
            another, _ = self.strongest(rest[None], np.linalg.qr(steering.T)[0].T)
            directions = self._refine(snapshots, np.concatenate([directions, another]))
            steering, amplitudes, rest = self._fit(snapshots, directions)
            power = (np.abs(amplitudes) ** 2).max(axis=0)
            apart = np.linalg.norm((directions[:, None] - directions) / self.beam, axis=-1) + np.eye(len(directions))
            if power.min() < max(threshold, _LEAST_SHARE * power.max()) or apart.min() < _LEAST_APART:
                break
            if _total_power(rest) < (1 - _LEAST_EXPLAINED) * unexplained:
                accepted, unexplained = directions, _total_power(rest)
        return accepted

    def powers(self, snapshots: Complexes, directions: Floats) -> Floats:
        """The power (cells, echoes) of the echo from each direction in each snapshot."""
        return np.asarray(np.abs(self._fit(snapshots, directions)[1]) ** 2, np.float64)

    def _fit(self, snapshots: Complexes, directions: Floats) -> tuple[Complexes, Complexes, Complexes]:
        """The steering vectors, their amplitudes by least squares, and what they leave of the snapshots."""
        steering = self.steering(directions)
        overlap = steering.conj() @ steering.T + 1e-5 * np.eye(len(steering))  # Two directions may coincide.
        amplitudes = np.linalg.solve(overlap, steering.conj() @ snapshots.T).T
        return steering, amplitudes, snapshots - amplitudes @ steering

    def _refine(self, snapshots: Complexes, directions: Floats) -> Floats:
        """Gauss-Newton steps on all the directions at once, with the amplitudes projected out."""
        for _ in range(_MOST_STEPS):
            turning = (-1j * np.pi * self.places.T * self.steering(directions)[:, None]).reshape(directions.size, -1)
            _, amplitudes, rest = self._fit(np.concatenate([snapshots, turning]), directions)
            amplitudes = np.repeat(amplitudes[: len(snapshots)], 2, axis=1).conj().T
            rest, turning = rest[: len(snapshots)], rest[len(snapshots) :].conj()
            curvature = ((amplitudes @ amplitudes.conj().T) * (turning @ turning.conj().T)).real
            curvature += 1e-6 * np.trace(curvature) * np.eye(directions.size)  # An array may have no height.
            step = np.linalg.solve(curvature, ((amplitudes @ rest) * turning).real.sum(axis=1)).reshape(-1, 2)
            size = np.abs(step / self.beam).max()
            directions = directions + step / max(4 * size, 1)
            if size < 0.005:
                break
        return _visible(directions)

    def _grid(self, steps: Floats) -> Floats:
        right, up = (np.arange(-count, count + 1) for count in steps * self.sees)
        return np.stack(np.meshgrid(right, up), axis=-1).reshape(-1, 2)


def _beam_power(snapshots: Complexes, weights: Complexes) -> NDArray[np.float32]:
    """The power (n, beams) over all the cells of snapshots (n, cells, antennas)."""
    beams = (snapshots.reshape(-1, len(weights)) @ weights).reshape(*snapshots.shape[:2], weights.shape[1])
    return np.asarray((beams.real**2 + beams.imag**2).sum(axis=1))


def _total_power(values: Complexes) -> float:
    return float(np.vdot(values, values).real)


def _visible(directions: Floats) -> Floats:
    """The nearest directions that exist: noise can push a cosine past 1."""
    return np.asarray(directions / np.maximum(np.hypot(*directions.T), 1)[:, None])
