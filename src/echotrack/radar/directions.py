"""The directions of echoes, from their phases across an antenna array.

A direction is a pair of cosines: how far to the right, and how far up, a unit step towards the echo goes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from echotrack.geometry import Floats

Complexes = NDArray[np.complexfloating[Any, Any]]

_STEPS_PER_BEAM = 3  # Of the first search. Each finer one divides its step by _ZOOM.
_ZOOM = 6
_MOST_BEAMS = 2**21  # Formed at once, which bounds the memory.
# Another echo in the same cells must have this share of the first's power, and explain this share of what the others
# do not. Errors of calibration, and the spread of one wide object, do neither.
_LEAST_SHARE = 0.06
_LEAST_EXPLAINED = 0.7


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
        return direction / np.maximum(np.hypot(*direction.T), 1)[:, None], power.max(axis=1).astype(np.float64)

    def may_hide_more(self, unexplained: Floats, power: Floats, threshold: Floats) -> NDArray[np.bool_]:
        """Whether the power that the strongest echo leaves unexplained could be another echo."""
        return (unexplained > np.maximum(_LEAST_SHARE * power, threshold)) & (self._most_echoes > 1)

    def resolve(self, snapshots: Complexes, first: Floats, threshold: float) -> Floats:
        """The directions (echoes, 2) of all the echoes in snapshots (cells, antennas), given that of the strongest.

        Each must have more power than `threshold` in some cell.
        """
        accepted = directions = first[None]
        unexplained = self._unexplained(snapshots, accepted)
        while len(directions) < self._most_echoes:
            directions = self._with_another(snapshots, directions)
            power = self.powers(snapshots, directions).max(axis=0)
            apart = np.linalg.norm((directions[:, None] - directions) / self.beam, axis=-1) + np.eye(len(directions))
            if power.min() < max(threshold, _LEAST_SHARE * power.max()) or apart.min() < 0.5:
                break
            left = self._unexplained(snapshots, directions)
            if left < (1 - _LEAST_EXPLAINED) * unexplained:
                accepted, unexplained = directions, left
        return accepted

    def powers(self, snapshots: Complexes, directions: Floats) -> Floats:
        """The power (cells, echoes) of the echo from each direction in each snapshot, by least squares."""
        return np.asarray(np.abs(snapshots @ np.linalg.pinv(self.steering(directions))) ** 2, np.float64)

    def _with_another(self, snapshots: Complexes, directions: Floats) -> Floats:
        """Alternating projection: each echo in turn is sought with the others taken out, until none moves."""
        for _ in range(4 * (len(directions) + 1)):
            rest, known = self._take_out(snapshots, directions)
            found = np.concatenate([directions, self.strongest(rest[None], known)[0]])
            directions = found[1:]
        return found

    def _take_out(self, snapshots: Complexes, directions: Floats) -> tuple[Complexes, Complexes]:
        known = np.linalg.qr(self.steering(directions).T)[0].T
        return snapshots - snapshots @ known.conj().T @ known, known

    def _unexplained(self, snapshots: Complexes, directions: Floats) -> float:
        return float(np.linalg.norm(self._take_out(snapshots, directions)[0]) ** 2)

    def _grid(self, steps: Floats) -> Floats:
        right, up = (np.arange(-count, count + 1) for count in steps * self.sees)
        return np.stack(np.meshgrid(right, up), axis=-1).reshape(-1, 2)


def _beam_power(snapshots: Complexes, weights: Complexes) -> NDArray[np.float32]:
    """The power (n, beams) over all the cells of snapshots (n, cells, antennas)."""
    beams = (snapshots.reshape(-1, len(weights)) @ weights).reshape(*snapshots.shape[:2], weights.shape[1])
    return np.asarray((beams.real**2 + beams.imag**2).sum(axis=1))
