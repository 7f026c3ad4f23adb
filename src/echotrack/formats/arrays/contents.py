"""What the arrays in a container mean: which is the data, which are its coordinates, and which are settings."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import xarray as xr

from echotrack.errors import InputError
from echotrack.formats.arrays.layout import AXES
from echotrack.formats.arrays.variables import Variable
from echotrack.formats.described import SETTINGS
from echotrack.geometry import Floats

_DATA_NAMES = ("samples", "frames", "power")
_LARGEST_SETTING = 4096  # values
_LENGTHS = {"m metre meter": 1.0, "km kilometre kilometer": 1e3, "cm": 1e-2, "mm": 1e-3, "nmi": 1852.0, "ft": 0.3048}
_UNITS = {
    "time": {
        "s sec second": 1.0,
        "ms millisecond": 1e-3,
        "us µs microsecond": 1e-6,
        "ns nanosecond": 1e-9,
        "min minute": 60.0,
    },
    "doppler": {"m/s mps ms-1 m/sec": 1.0, "km/h kmh kph": 1 / 3.6, "kn kt knot": 1852 / 3600},
    "azimuth": {"deg degree °": 1.0, "rad radian": 180 / np.pi},
    "range": _LENGTHS,
    "x": _LENGTHS,
    "y": _LENGTHS,
}


class Contents:
    """The variables of one container, by their paths in it.

    Attributes:
        name: The path of the variable that holds the data.
        data: That variable.
    """

    def __init__(self, variables: dict[str, Variable], wanted: str | None) -> None:
        self._variables = variables
        self.name = self._choose(wanted)
        self.data = variables[self.name]
        if self.data.dtype.kind not in "iufc":
            raise InputError(f"{self.name} holds {self.data.dtype.name}, not numbers.")

    def __str__(self) -> str:
        largest = sorted(self._variables.items(), key=lambda item: -item[1].size)[:12]
        return ", ".join(f"{name} ({variable})" for name, variable in largest) or "nothing"

    def __len__(self) -> int:
        return len(self._variables)

    def settings(self) -> dict[str, Any]:
        """The settings among the data's attributes and the small variables."""
        found = {}
        for name in SETTINGS:
            variable = Variable.of(self.data.attrs[name]) if name in self.data.attrs else self.find([name])
            if variable and 0 < variable.size <= _LARGEST_SETTING:
                found[name] = _plain(variable.values())
        if isinstance(found.get("axes"), str):
            found["axes"] = found["axes"].replace(",", " ").split()
        if "scale" not in found and _plain(self.data.attrs.get("units", "")) in ("dB", "dBm", "dBW", "dBFS", "dBZ"):
            found["scale"] = "db"
        return found

    def find(self, names: Iterable[str]) -> Variable | None:
        """The first variable with one of these names, in any letter case. One in the data's own group is preferred."""
        group = PurePosixPath(self.name).parent
        others = [PurePosixPath(path) for path in self._variables if path != self.name]
        for name in names:
            named = [path for path in others if path.name.lower() == name.lower()]
            named = [path for path in named if path.parent == group] or named
            if len(named) == 1:
                return self._variables[str(named[0])]
        return None

    def coordinate(self, axis: str, names: Iterable[str], *shapes: tuple[int, ...]) -> Floats | None:
        """Values along an axis in s, m, m/s or degrees, from the first of `names`, which must have one of `shapes`."""
        for name in names:
            if variable := self.find([name]):
                shape = next((shape for shape in shapes if _squeezed(shape) == _squeezed(variable.shape)), None)
                if shape is not None:
                    return _in_standard_unit(axis, name, variable).reshape(shape)
                if variable.size > 1:
                    raise InputError(f"{name} ({variable}) does not fit {self.name} ({self.data}). Check --axes.")
        return None

    def _choose(self, wanted: str | None) -> str:
        if wanted is not None:
            names = [name for name in self._variables if wanted.lstrip("/") in (name, name.replace("/", "."))]
        else:
            arrays = {name: item for name, item in self._variables.items() if item.dtype.kind in "iufc" and item.shape}
            names = [name for name in arrays if PurePosixPath(name).name in _DATA_NAMES and arrays[name].size > 1]
            arrays = {name: item for name, item in arrays.items() if PurePosixPath(name).name not in AXES} or arrays
            # Other arrays that describe the data are much smaller than it.
            largest = max((item.size for item in arrays.values()), default=0)
            names = names or [name for name, item in arrays.items() if item.size * 4 >= largest]
        if len(names) != 1:
            problem = "it is not clear which array to read" if wanted is None else f"there is no {wanted!r} in it"
            raise InputError(f"{problem}. It holds {self}. Name one with --variable.")
        return names[0]


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


def _plain(value: Any) -> Any:
    """Numbers, text or lists of them, without the axes of length 1 that MATLAB gives to everything."""
    values = np.squeeze(value)
    if values.dtype.kind in "OS":
        return np.vectorize(lambda item: str(np.squeeze(item).astype(str)).strip(), [object])(values).tolist()
    return values.tolist()


def _in_standard_unit(axis: str, name: str, variable: Variable) -> Floats:
    values, unit = variable.values(), str(_plain(variable.attrs.get("units", ""))).strip()
    if " since " in unit:
        values = xr.decode_cf(xr.Dataset({"time": ("at", values.ravel(), {"units": unit})}))["time"].to_numpy()
    if values.dtype.kind in "mM":
        return np.asarray((values - np.zeros((), values.dtype)) / np.timedelta64(1, "s"))
    if values.dtype.kind not in "iuf":
        raise InputError(f"{name} holds {values.dtype.name}, not real numbers.")
    values = np.asarray(values, np.float64)
    if not unit and axis == "time" and (epoch := np.fmax.reduce(values, axis=None)) > 1e11:
        return values / float(1e3 ** (round(np.log10(min(epoch, 1e30) / 1.5e9) / 3)))  # Since 1970, in ms, µs or ns.
    spelling = (unit or name.partition("_")[2]).lower().replace(" ", "")
    for spellings, factor in _UNITS[axis].items():
        if {spelling, spelling.removesuffix("s")} & set(spellings.split()) and not (
            axis != "time" and spelling == "ms"
        ):
            return np.asarray(values * factor)
    if unit:
        known = ", ".join(spellings.split()[0] for spellings in _UNITS[axis])
        raise InputError(f"{name} is in {unit!r}, and must be in one of {known}.")
    if axis == "azimuth" and values.size > 16 and np.abs(values).max() <= 2 * np.pi + 1e-6:
        raise InputError(f"{name} may be in radians. Give it units, or call it azimuth_rad or azimuth_deg.")
    return values
