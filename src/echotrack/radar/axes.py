"""The axes of a frame, which turn cells into metres, metres a second and degrees."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from echotrack.aliases import Floats
from echotrack.errors import InputError

_UNITS = {"range": "m", "doppler": "m/s", "azimuth": "degrees", "x": "m", "y": "m"}


@dataclass(frozen=True)
class Axis:
    """The value at the middle of each cell.

    Attributes:
        needs: The options that would give the axis its unit. While there are any, it counts cells.
    """

    name: str
    values: Floats
    step: float
    needs: str = ""

    @classmethod
    def regular(cls, name: str, size: int, step: float | None, needs: str, first: float = 0, start: float = 0) -> Self:
        """Cells `step` apart, counted from number `first`, where number 0 is at `start`."""
        cells = np.arange(size, dtype=np.float64) + first
        return cls(name, start + step * cells, step) if step else cls(name, cells, 1.0, needs)

    @classmethod
    def listed(cls, name: str, values: Floats) -> Self:
        """Cells at the given values, which need not be evenly spaced."""
        steps = np.diff(values)
        if not np.isfinite(values).all() or not ((steps > 0).all() or (steps < 0).all()):
            raise InputError(f"the {name} coordinates must be finite, and rise or fall from each cell to the next")
        return cls(name, values, float(steps.mean()) if len(steps) else 1.0)

    def __len__(self) -> int:
        return len(self.values)

    def at(self, cell: Floats) -> Floats:
        """The values at fractional cells, which may lie beyond the ends."""
        inside = np.clip(cell, 0, len(self) - 1)
        return np.asarray(np.interp(inside, np.arange(len(self)), self.values) + (cell - inside) * self.step)

    @property
    def unit(self) -> str:
        return "cells" if self.needs else _UNITS[self.name]

    def __str__(self) -> str:
        if self.needs:
            return f"{len(self):,} cells, of a size that needs {self.needs}"
        low, high = self.values.min(), self.values.max()
        return f"{low:.5g} to {high:.5g} {self.unit}, in {len(self):,} cells of {abs(self.step):.4g} {self.unit}"
