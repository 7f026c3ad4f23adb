"""What the arrays in a container mean: which is the data, which are its coordinates, and which are settings."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from echotrack.aliases import Floats
from echotrack.errors import InputError
from echotrack.formats.arrays.coordinates import setting, standard
from echotrack.formats.arrays.layout import AXES
from echotrack.formats.arrays.variables import Variable
from echotrack.formats.described import SETTINGS
from echotrack.formats.units import stated_scale

_DATA_NAMES = ("samples", "frames", "power")
_STACK = ". If it is a cell or struct array of frames, join them with MATLAB's cat"
_LARGEST_SETTING = 4096  # values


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
        self._paths: dict[str, list[PurePosixPath]] = {}
        for path in map(PurePosixPath, variables.keys() - {self.name}):
            self._paths.setdefault(path.name.lower(), []).append(path)
        if self.data.dtype.kind not in "iufc":
            raise InputError(f"{self.name} holds {self.data.dtype.name}, not numbers{_STACK * _is_nested(self.data)}")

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
                found[name] = _plain(setting(name, variable.values(), _unit(variable)))
        if isinstance(found.get("axes"), str):
            found["axes"] = found["axes"].replace(",", " ").split()
        return found

    @property
    def scale(self) -> str | None:
        """What the data's units or its name say that a map's numbers are."""
        return stated_scale(PurePosixPath(self.name).name, _unit(self.data))

    def has_unit(self, name: str) -> bool:
        """Whether a variable of this name is there, and says what it is measured in."""
        return bool((variable := self.find([name])) and (_unit(variable) or variable.dtype.kind in "mM"))

    def find(self, names: Iterable[str]) -> Variable | None:
        """The first variable with one of these names, in any letter case. One in the data's own group is preferred."""
        group = PurePosixPath(self.name).parent
        for name in names:
            named = self._paths.get(name.lower(), [])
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
                    return standard(axis, name, variable.values(), _unit(variable)).reshape(shape)
                if variable.size > 1:
                    raise InputError(f"{name} ({variable}) does not fit {self.name} ({self.data}). Check --axes")
        return None

    def _choose(self, wanted: str | None) -> str:
        if wanted is not None:
            names = [name for name in self._variables if wanted.lstrip("/") in (name, name.replace("/", "."))]
        elif len(self._variables) == 1:
            names = list(self._variables)
        else:
            arrays = {name: item for name, item in self._variables.items() if item.dtype.kind in "iufc" and item.shape}
            names = [name for name in arrays if PurePosixPath(name).name in _DATA_NAMES and arrays[name].size > 1]
            arrays = {name: item for name, item in arrays.items() if PurePosixPath(name).name not in AXES} or arrays
            # Other arrays that describe the data are much smaller than it.
            largest = max((item.size for item in arrays.values()), default=0)
            names = names or [name for name, item in arrays.items() if item.size * 4 >= largest]
            nested = [name for name, item in self._variables.items() if _is_nested(item) and name not in SETTINGS]
            if nested and all(len(_squeezed(self._variables[name].shape)) < 2 for name in names):
                raise InputError(f"{nested[0]} is not an array of numbers{_STACK}, or name another with --variable")
        if len(names) != 1:
            problem = "it is not clear which array to read" if wanted is None else f"there is no {wanted!r} in it"
            raise InputError(f"{problem}. It holds {self}. Name one with --variable")
        return names[0]


def _is_nested(variable: Variable) -> bool:
    return variable.dtype.kind in "OV" and variable.size > 1


def _unit(variable: Variable) -> str:
    return str(_plain(variable.attrs.get("units", ""))).strip()


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


def _plain(value: Any) -> Any:
    """Numbers, text or lists of them, without the axes of length 1 that MATLAB gives to everything."""
    values = np.squeeze(value)
    if values.dtype.kind in "OS":
        return np.vectorize(lambda item: str(np.squeeze(item).astype(str)).strip(), [object])(values).tolist()
    return values.tolist()
