"""What the readers of frames share: settings that a file gives for itself, and messages for a damaged one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from echotrack.errors import InputError
from echotrack.options import FrameOptions
from echotrack.radar.platform import Platform

LARGEST_SETTINGS = 16 << 20  # bytes
# A file may describe itself, but not point at other files.
_TYPES = {field.name: field.type for field in fields(FrameOptions) if "Path" not in str(field.type)}
SETTINGS = _TYPES.keys() - {"variable"}


def described(options: FrameOptions, values: Mapping[str, Any]) -> FrameOptions:
    """The options, with those that the user left out taken from a file's values."""
    found = {}
    for name, value in values.items():
        if value is not None and getattr(options, name) is getattr(FrameOptions, name):
            try:
                found[name] = _adapter(name).validate_python(value)
            except ValidationError as error:
                reason = error.errors()[0]["msg"].replace("Input", "it", 1)
                raise InputError(f"it gives {name} as {value!r:.60}, but {reason}.") from None
    return replace(options, **found)


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(_TYPES[name])


def platform(options: FrameOptions) -> Platform | None:
    """The poses that the options name."""
    if options.pose is None:
        return None
    from echotrack.formats.tables import read_table

    return Platform(read_table(options.pose, "poses"), options.pose)


def read_text(path: Path) -> str:
    """A small file of settings or times."""
    if path.stat().st_size > LARGEST_SETTINGS:
        raise InputError(f"{path.name} is past the limit of {LARGEST_SETTINGS >> 20} MiB for settings.")
    return path.read_text(encoding="utf-8-sig", errors="replace")


@contextmanager
def damaged(what: str) -> Iterator[None]:
    """Blame the file for what fails in the block. Parsers meet bad bytes with errors of nearly every kind."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error) or type(error).__name__
        raise InputError(f"{what} ({cause:.200}).") from error
