"""A detector's settings as plain values, and those as a TOML file."""

import tomllib
import uuid
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import tomli_w

from echotrack.detection.learning import LearntClutter
from echotrack.detection.statistics import BUILT_IN
from echotrack.errors import InputError

FORMAT = 1
MAX_BYTES = 2**26
SETTINGS = ("pfa", "train", "guard", "wrap", "scale", "statistic", "clutter")
LEARNABLE = ("train", "guard", "statistic", "clutter", "shape")

Made = TypeVar("Made")


def to_dict(settings: dict[str, Any], learnt: tuple[str, ...]) -> dict[str, Any]:
    if "statistic" in settings and type(settings["statistic"]) not in BUILT_IN:
        raise InputError(f"The statistic {settings['statistic']} is your own code, which a text file cannot hold")
    return {"format": FORMAT, "learnt": list(learnt)} | {name: _plain(value) for name, value in settings.items()}


def from_dict(saved: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `Detector`."""
    if saved.get("format") != FORMAT:
        raise InputError(f"A saved detector must say `format = {FORMAT}`, and this one has {saved.get('format')!r}")
    if unknown := sorted(saved.keys() - {"format", "learnt", *SETTINGS}):
        raise InputError(f"A saved detector has no setting {unknown[0]!r}, only {', '.join(SETTINGS)}")
    learnt = saved.get("learnt", [])
    if not isinstance(learnt, list) or not all(name in LEARNABLE for name in learnt):
        raise InputError(f"`learnt` must be a list of some of {', '.join(LEARNABLE)}, not {learnt!r}")
    settings = {name: saved[name] for name in SETTINGS if name in saved} | {"learnt": tuple(learnt)}
    if isinstance(saved.get("clutter"), dict):
        settings["clutter"] = LearntClutter.from_dict(saved["clutter"])
    return settings


def write(saved: dict[str, Any], path: str | PathLike[str]) -> None:
    """An earlier file stays whole until the new one is."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_text(tomli_w.dumps(saved), encoding="utf-8")
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | PathLike[str], make: Callable[[dict[str, Any]], Made]) -> Made:
    """`make(contents)`, with the file named in any error."""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise InputError(f"It is larger than {MAX_BYTES >> 20} MiB")
        return make(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path} is not a saved detector in UTF-8 TOML. {error}") from error


def _plain(value: Any) -> Any:
    if isinstance(value, LearntClutter):
        return value.to_dict()
    if isinstance(value, tuple):
        return list(value)
    return value if isinstance(value, int | float | str) else repr(value)
