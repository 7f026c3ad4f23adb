"""The angles of detections in a range-Doppler frame, and their places around the radar."""

import numpy as np

from echotrack import columns
from echotrack.aliases import Complexes, Floats, Integers
from echotrack.errors import InputError
from echotrack.geometry import to_polar
from echotrack.options.frames import FrameOptions
from echotrack.radar.antennas import Places
from echotrack.radar.directions import Beamformer
from echotrack.radar.merging import Columns, Groups

LARGEST_ARRAY = 2**21  # An array's width times its height, in half wavelengths, times its antennas.
_CELLS = 8  # The strongest cells of a detection, from which its direction is found.


class AngleFinder:
    """An antenna array, as calibrated and mounted."""

    def __init__(self, places: Places, wiring: tuple[float, ...], turns: int, options: FrameOptions) -> None:
        """`wiring` is the phase (degrees) that each antenna has by design, which a calibration replaces.

        `turns` is the number of transmitters that take turns.
        """
        phases = options.phase_calibration or wiring
        if len(phases) != len(places):
            raise InputError(f"--phase-calibration has {len(phases)} values, but there are {len(places)} antennas")
        if np.log2(np.ptp(places, axis=0) + 1).sum() > np.log2(LARGEST_ARRAY / len(places)):
            raise InputError("--antennas are too far apart for half wavelengths. Are they in another unit?")
        self.beamformer = Beamformer(np.array(places, np.float64))
        self.height, self.tilt = options.mount_height, np.radians(options.mount_tilt or 0)
        self._calibration = np.exp(-1j * np.radians(phases))
        self._turns = turns
        # When each antenna is sampled, as a share of the chirp period.
        self._delay = np.repeat(np.arange(self._turns), len(places) // self._turns) / self._turns

    def __str__(self) -> str:
        widths = np.degrees(np.minimum(self.beamformer.beam, np.pi / 2))
        seen = zip(("azimuth", "elevation"), widths, self.beamformer.sees, strict=True)
        return ", ".join(f"{name} with a beam of {width:.0f}°" for name, width, sees in seen if sees) or "none"

    def find(self, groups: Groups, snapshots: Complexes) -> tuple[Groups, Floats]:
        """Each group's direction (groups, 2), after splitting those that hold echoes from several directions.

        `snapshots` is (hits, antennas): the spectrum at each hit.
        """
        # A mover's phase turns on between one transmitter and the next.
        cycles = (groups.rows - groups.period // 2) / max(groups.period, 1)
        snapshots = (snapshots * self._calibration * self._undo(cycles)).astype(np.complex64)
        cells, exists = groups.strongest(min(_CELLS, groups.counts.max(initial=1)))
        best = snapshots[cells] * exists[..., None]
        directions, power = self.beamformer.strongest(best)
        total = (np.abs(best) ** 2).sum(axis=(1, 2))
        threshold = groups.hits.threshold[groups.peak]
        doubtful = self.beamformer.may_hide_more(total - power, power, threshold)

        for folds in range(1, self._turns if doubtful.any() else 0):
            # An echo too fast for the Doppler axis has turned further than its cell says, and looks like two.
            which = np.flatnonzero(doubtful)
            unfolded, explained = self.beamformer.strongest(best[which] * self._undo(np.array(folds)))
            noise = (groups.hits.level[cells[which]] * exists[which]).sum(axis=1)
            single = total[which] - explained < np.minimum(0.05 * explained + 2 * noise, (total - power)[which] / 2)
            directions[which[single]], doubtful[which[single]] = unfolded[single], False

        echoes = {
            group: self.beamformer.resolve(best[group], directions[group], threshold[group])
            for group in np.flatnonzero(doubtful).tolist()
        }
        return self._split(groups, snapshots, directions, {group: e for group, e in echoes.items() if len(e) > 1})

    def locate(self, ranges: Floats, directions: Floats) -> Columns:
        """The columns of angle and position, in level axes whose origin is on the ground below the radar."""
        has_azimuth, has_elevation = self.beamformer.sees
        right, up = directions.T
        if has_elevation:
            ahead = np.sqrt(np.maximum(1 - right**2 - up**2, 0))
            cos, sin = np.cos(self.tilt), np.sin(self.tilt)
            ahead, up = ahead * cos - up * sin, ahead * sin + up * cos
        else:  # The echo is taken to be on the ground, which fixes its elevation whatever the tilt.
            up = -(self.height or 0) / np.maximum(ranges, 1e-9)
            ahead = np.sqrt(np.maximum(1 - right**2 - up**2, 0))
        level, azimuth = to_polar(right, ahead)
        table = {columns.AZIMUTH: np.degrees(azimuth)} if has_azimuth else {}
        if has_elevation:
            table[columns.ELEVATION] = np.degrees(np.arctan2(up, level))
        if has_azimuth:
            table |= {columns.X: ranges * right, columns.Y: ranges * ahead}
            if has_elevation:
                table[columns.Z] = ranges * up + (self.height or 0)
            table |= {columns.SENSOR_X: np.zeros_like(ranges), columns.SENSOR_Y: np.zeros_like(ranges)}
        return table

    def _undo(self, cycles: Floats) -> Complexes:
        return np.asarray(np.exp(-2j * np.pi * cycles[..., None] * self._delay), np.complex64)

    def _split(
        self, groups: Groups, snapshots: Complexes, directions: Floats, echoes: dict[int, Floats]
    ) -> tuple[Groups, Floats]:
        """Give each of a group's echoes the hits where it passes the threshold alone, with its own power."""
        if not echoes:
            return groups, directions
        whole = np.flatnonzero(~np.isin(groups.label, list(echoes)))
        members: list[Integers] = [whole]
        powers, labels, found = [groups.hits.power[whole]], [groups.label[whole]], list(directions)
        for group, several in echoes.items():
            cells = np.flatnonzero(groups.label == group)
            found[group] = several[0]
            names = [group, *range(len(found), len(found) + len(several) - 1)]
            found.extend(several[1:])
            for name, power in zip(names, self.beamformer.powers(snapshots[cells], several).T, strict=True):
                own = (power > groups.hits.threshold[cells]) | (power == power.max())
                members.append(cells[own])
                powers.append(power[own])
                labels.append(np.full(own.sum(), name))
        hits = groups.hits.take(np.concatenate(members))._replace(power=np.concatenate(powers))
        return Groups(hits, np.concatenate(labels), groups.period), np.array(found)
