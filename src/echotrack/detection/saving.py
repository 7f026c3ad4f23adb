"""A detector's settings as plain values, and those as a TOML file."""

import uuid
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w

from echotrack.detection.learning import LearntClutter
from echotrack.detection.statistics import BUILT_IN
from echotrack.errors import InputError, refuse_unknown, writing

FORMAT = 1
SETTINGS = ("pfa", "train", "guard", "wrap", "scale", "statistic", "clutter")
LEARNABLE = ("train", "guard", "statistic", "clutter", "shape")


def to_dict(settings: dict[str, Any], learnt: tuple[str, ...]) -> dict[str, Any]:
    if "statistic" in settings and type(settings["statistic"]) not in BUILT_IN:
        raise InputError(f"the statistic {settings['statistic']} is your own code, which a text file cannot hold")
    return {"format": FORMAT, "learnt": list(learnt)} | {name: _plain(value) for name, value in settings.items()}


def from_dict(saved: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `Detector`."""
    if saved.get("format") != FORMAT:
        raise InputError(f"a saved detector must say `format = {FORMAT}`, and this one has {saved.get('format')!r}")
    refuse_unknown(saved, ["format", "learnt", *SETTINGS], "setting of a detector called")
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
        with writing(path):
            draft.write_text(tomli_w.dumps(saved), encoding="utf-8")
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _plain(value: Any) -> Any:
    if isinstance(value, LearntClutter):
        return value.to_dict()
    if isinstance(value, tuple):
        return list(value)
    return value if isinstance(value, int | float | str) else repr(value)
