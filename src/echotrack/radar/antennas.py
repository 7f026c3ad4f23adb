"""Where a radar's virtual antennas are."""

from collections.abc import Sequence
from typing import NamedTuple

from echotrack.errors import InputError

Places = tuple[tuple[float, float], ...]


class Board(NamedTuple):
    """Places are (right, up) in half wavelengths, as seen from behind the radar.

    Attributes:
        inverted: The receivers that are fed from the other side, which turns their phase by 180°.
    """

    transmitters: Places
    receivers: Places
    inverted: tuple[int, ...] = ()

    def places(self, transmitters: Sequence[int], receivers: Sequence[int]) -> Places:
        """The virtual antennas of these transmitters and receivers (from 0), with the receivers varying fastest."""
        if max(transmitters) >= len(self.transmitters) or max(receivers) >= len(self.receivers):
            raise InputError(
                f"the board in --antennas has {len(self.transmitters)} transmitters and {len(self.receivers)} "
                f"receivers, but the data uses {max(transmitters) + 1} and {max(receivers) + 1}"
            )
        pairs = [(self.transmitters[tx], self.receivers[rx]) for tx in transmitters for rx in receivers]
        return tuple((tx[0] + rx[0], tx[1] + rx[1]) for tx, rx in pairs)

    def phases(self, transmitters: Sequence[int], receivers: Sequence[int]) -> tuple[float, ...]:
        """The phase (degrees) that the wiring gives each of those virtual antennas."""
        return tuple(180.0 * (rx in self.inverted) for _ in transmitters for rx in receivers)


def line(count: int, step: float = -1) -> Places:
    """Antennas side by side. The default runs to the left, as TI numbers them."""
    return tuple((step * index, 0) for index in range(count))


# TI's boards follow the antGeometry and antPhaseRot lines of its people-tracking configurations.
_RAISED_MIDDLE = Board(((0, 0), (-2, 1), (-4, 0)), line(4))
BOARDS = {
    "xwr1443boost": _RAISED_MIDDLE,
    "xwr1642boost": Board(((0, 0), (-4, 0)), line(4)),
    "xwr1843boost": _RAISED_MIDDLE,
    "xwr6843isk": _RAISED_MIDDLE,
    "xwr6843ods": Board(((0, 0), (-2, 0), (-2, -2)), ((0, 0), (0, -1), (-1, -1), (-1, 0)), inverted=(1, 2)),
    "xwr6843aop": Board(((0, 0), (-2, -2), (0, -2)), ((-1, -1), (-1, 0), (0, -1), (0, 0)), inverted=(1, 3)),
    # Infineon's software takes the lead of RX1 over RX3 as azimuth, and that of RX2 over RX3 as elevation.
    "bgt60tr13c": Board(((0, 0),), ((-1, 0), (0, -1), (0, 0))),
}


def board(name: str) -> Board:
    """The board with this name, in any letter case. AWR and IWR boards are alike."""
    key = name.lower().replace("awr", "xwr").replace("iwr", "xwr").replace("-", "")
    if key not in BOARDS:
        raise InputError(
            f"--antennas does not know {name!r}. Give line, a list of places, or one of {', '.join(BOARDS)}"
        )
    return BOARDS[key]


def usual_transmitters(layout: Board, count: int) -> list[int]:
    """The transmitters that a board most likely used: for two of three, the pair that is level."""
    level = [index for index, place in enumerate(layout.transmitters) if place[1] == layout.transmitters[0][1]]
    return level[:count] if count <= len(level) else list(range(count))
