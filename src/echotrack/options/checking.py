"""Values checked against the declared settings, whether they come as keywords, from a file or from a shell."""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from functools import cache
from pathlib import Path
from reprlib import repr as short_repr
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from echotrack.errors import InputError, refuse_unknown
from echotrack.files import BACKSLASHES
from echotrack.options import Options
from echotrack.options.declare import choices

DECLARED: dict[str, Any] = {field.name: field for field in fields(Options)}
OBJECTS = ("statistic", "clutter", "detector")
"""In Python these may be the things themselves, which the detector checks."""


def check(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values in their declared types, without those that are None."""
    refuse_unknown(values, DECLARED)
    return {name: _convert(name, value) for name, value in values.items() if value is not None}


def parse(name: str, text: str) -> Any:
    """A setting as it is typed in a shell: a word or number, `a,b`, `a=b,c=d`, or a TOML array or table."""
    items = [item.strip() for item in text.split(",")]
    readings: list[Any] = [text, items]
    if all("=" in item for item in items):
        readings.append(dict(item.split("=", 1) for item in items))
    with suppress(tomllib.TOMLDecodeError):
        readings.insert(0, tomllib.loads(f"value = {text}")["value"])
    for reading in readings:
        with suppress(InputError):
            return _convert(name, reading)
    return _convert(name, items if len(items) > 1 else text)


def plain(value: Any) -> Any:
    """The value in the types that TOML has."""
    match value:
        case Mapping():
            return {str(key): plain(item) for key, item in value.items() if item is not None}
        case list() | tuple():
            return [plain(item) for item in value]
        case np.ndarray() | np.generic():
            return value.tolist()
        case Path():
            return str(value.absolute())
    return value


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(DECLARED[name].type)


def _convert(name: str, value: Any) -> Any:
    value, kind = plain(value), str(DECLARED[name].type)
    if name in OBJECTS and not isinstance(value, str | list | dict | int | float):
        return value
    if isinstance(value, bool) and "bool" not in kind:
        raise InputError(f"{name} = {value}: it is not a switch")
    if isinstance(value, str) and kind.startswith("tuple[str"):
        value = [item.strip() for item in value.split(",")]
    if isinstance(value, str) and choices(DECLARED[name]):
        value = value.lower()
    try:
        value = _adapter(name).validate_python(value)
    except ValidationError as error:
        # A setting with several forms fails once for each. A limit that was passed says more than a form not met.
        reason = min(error.errors(), key=lambda failure: failure["type"].endswith(("_type", "_parsing")))["msg"]
        raise InputError(f"{name} = {short_repr(value)}: {reason.replace('Input', 'it', 1)}") from error
    if isinstance(value, Path) and set(str(value)) & set("\b\t\n\f\r"):
        raise InputError(f"{name} = {str(value)!r}: {BACKSLASHES}")
    return value.expanduser().absolute() if isinstance(value, Path) else value
