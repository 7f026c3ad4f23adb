"""Settings that a recording gives for itself, and the poses that go with it."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from echotrack.options import FrameOptions
from echotrack.options.checking import check
from echotrack.radar.platform import Platform

# A file may describe itself, but not point at other files.
SETTINGS = [field.name for field in fields(FrameOptions) if "Path" not in str(field.type) and field.name != "variable"]


def described(options: FrameOptions, values: Mapping[str, Any]) -> FrameOptions:
    """The options, with those that the user left out taken from a file's values."""
    left_out = {name: value for name, value in values.items() if getattr(options, name) is getattr(FrameOptions, name)}
    return replace(options, **check(left_out))


def platform(options: FrameOptions) -> Platform | None:
    """The poses that the options name."""
    if options.pose is None:
        return None
    from echotrack.formats.tables import read_table

    return Platform(read_table(options.pose, "poses"), options.pose)
