"""Calling users' functions, each with the keywords that it asks for."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Array, Floats
from echotrack.errors import InputError
from echotrack.estimation import checks

Function = Callable[..., ArrayLike]
# Each value has the axes (1 or series, 1 or steps, ...).
Keywords = Mapping[str, Array]
Way = Callable[..., Array]
_MISUSE = IndexError, TypeError, ValueError


def pick(array: Array, series: int, step: int) -> Any:
    """The part of an array (1 or series, 1 or steps, ...) for one series and step."""
    return array[series if len(array) > 1 else 0, step if array.shape[1] > 1 else 0]


def across(array: Array, step: int) -> Array:
    """The part of such an array for one step of every series."""
    return array[:, step if array.shape[1] > 1 else 0]


def _keywords(function: Function, skip: int = 0) -> dict[str, bool]:
    """The keywords that a function takes, and whether it needs each. "**" stands for any other."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[skip:]
    except ValueError:  # A compiled function may have no signature.
        return {}
    named = {p.name: p.default is p.empty for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    return named | {"**": False} if any(p.kind is p.VAR_KEYWORD for p in parameters) else named


class Call:
    """A user's function, which is given the keywords that it asks for."""

    def __init__(self, name: str, function: Function, skip: int = 0) -> None:
        if not callable(function):
            raise InputError(f"{name} must be a function of the state, not {type(function).__name__}")
        self.name, self.function, self.takes = name, function, _keywords(function, skip)
        self._ways: dict[int, Way] = {}  # by the number of states at once

    def choose(self, keywords: Keywords) -> Keywords:
        for name, needed in self.takes.items():
            if needed and name not in keywords:
                raise InputError(f"{self.name} needs {name}=" + " (or time= for a whole series)" * (name == "dt"))
        return {name: value for name, value in keywords.items() if name in self.takes or "**" in self.takes}

    def tabulate(self, keywords: Keywords) -> Floats:
        """A matrix function's values (1 or series, 1 or steps, ·, ·)."""
        chosen = self.choose(keywords)
        shape = np.broadcast_shapes((1, 1), *(value.shape[:2] for value in chosen.values()))
        values = [self.function(**{name: pick(v, s, k) for name, v in chosen.items()}) for s, k in np.ndindex(shape)]
        matrices = checks.floats(self.name, values)
        return checks.matrix(self.name, matrices.reshape(*shape, *checks.as_matrix(self.name, matrices[0]).shape))

    def evaluate(self, x: Floats, keywords: Keywords, step: int, shape: tuple[int, ...]) -> Array:
        """A state function's values, of this shape, at `x` (points, n). Series have equal runs of points."""
        way = self._ways.get(len(x)) or self._ways.setdefault(len(x), self._choose_way(x, keywords, step, shape))
        return way(self, x, keywords, step, shape)

    def _choose_way(self, x: Floats, keywords: Keywords, step: int, shape: tuple[int, ...]) -> Way:
        """A function that was written for one state may run on many without an error, and be wrong."""
        with np.errstate(all="ignore"):
            try:
                ends = [self._one(x, row, keywords, step, shape[1:]) for row in (0, len(x) - 1)]
            except _MISUSE:
                return Call._together
            with suppress(*_MISUSE):
                together = self._together(x.copy(), keywords, step, shape)[[0, -1]]
                if np.allclose(together, ends, rtol=1e-6, atol=1e-12 * np.abs(ends).max(), equal_nan=True):
                    return Call._together
        return Call._one_by_one

    def _together(self, x: Floats, keywords: Keywords, step: int, shape: tuple[int, ...]) -> Array:
        chosen = keywords and {
            name: pick(v, 0, step) if len(v) == 1 else np.repeat(across(v, step), len(x) // len(v), 0)
            for name, v in self.choose(keywords).items()
        }
        values = np.asarray(self.function(x, **chosen))
        if values.shape == shape:
            return values
        if values.shape == shape[:-1] and shape[-1] == 1:
            return values[..., None]
        if len(shape) == 3 and values.shape == shape[1:]:
            return np.broadcast_to(values, shape)
        raise checks.wrong_shape(f"{self.name}(x), for x of shape {x.shape},", values.shape, shape)

    def _one_by_one(self, x: Floats, keywords: Keywords, step: int, shape: tuple[int, ...]) -> Array:
        return np.array([self._one(x, row, keywords, step, shape[1:]) for row in range(len(x))])

    def _one(self, x: Floats, row: int, keywords: Keywords, step: int, shape: tuple[int, ...]) -> Array:
        chosen = {name: pick(v, row * len(v) // len(x), step) for name, v in self.choose(keywords).items()}
        values = np.asarray(self.function(x[row].copy(), **chosen))
        if values.squeeze().shape != tuple(size for size in shape if size != 1):
            raise checks.wrong_shape(f"{self.name}(x)", values.shape, shape)
        return values.reshape(shape)


class Batched(Call):
    """A ready matrix function, which takes whole arrays of keywords."""

    def tabulate(self, keywords: Keywords) -> Floats:
        return np.ascontiguousarray(self.function(**self.choose(keywords)))
