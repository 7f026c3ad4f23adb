"""What the readers of frames share: settings that a file gives for itself, and messages for a damaged one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from echotrack.errors import InputError
from echotrack.options import FrameOptions
from echotrack.options.checking import check
from echotrack.radar.platform import Platform

LARGEST_SETTINGS = 16 << 20  # bytes
# A file may describe itself, but not point at other files.
SETTINGS = [field.name for field in fields(FrameOptions) if "Path" not in str(field.type) and field.name != "variable"]


def described(options: FrameOptions, values: Mapping[str, Any]) -> FrameOptions:
    """The options, with those that the user left out taken from a file's values."""
    left_out = {name: value for name, value in values.items() if getattr(options, name) is getattr(FrameOptions, name)}
    return replace(options, **check(left_out, FrameOptions))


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
