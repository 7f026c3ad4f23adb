"""A run's settings, and the file that keeps them."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

import tomli_w

from echotrack.errors import InputError, refuse_unknown
from echotrack.files import toml_file
from echotrack.options.checking import DECLARED, OBJECTS, check, plain

FORMAT = 1

Place = str | PathLike[str]


class Settings(TypedDict):
    """What the user gave, and what was learnt from the data, both by the settings' names."""

    given: dict[str, Any]
    learnt: dict[str, Any]


def resolve(
    keywords: Mapping[str, Any], settings: Settings | Place | None, reuse_learnt: bool = False
) -> dict[str, Any]:
    """The checked values of all that is given. Keywords come first, then what `settings` gave, then what it learnt."""
    if settings is None:
        if reuse_learnt:
            raise InputError("there is nothing learnt to reuse: add --settings with an earlier run's settings.toml")
        return check(keywords)
    earlier = _tables(dict(settings)) if isinstance(settings, dict) else read(Path(settings))
    return (earlier["learnt"] if reuse_learnt else {}) | earlier["given"] | check(keywords)


def read(path: Path) -> Settings:
    """The settings in a TOML file. Paths in it start at its folder."""
    with toml_file(path := path.expanduser()) as document:
        return _tables(document, path.parent)


def to_toml(settings: Settings, **run: str) -> str:
    """The text of settings.toml. `run` describes the run itself, and sets nothing."""
    given = {name: _storable(name, value) for name, value in settings["given"].items()}
    return tomli_w.dumps(plain({"format": FORMAT, "given": given, "learnt": settings["learnt"], "run": run or None}))


def _tables(document: dict[str, Any], folder: Path = Path()) -> Settings:
    """Keys outside any table count as given."""
    if (version := document.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"its format is {version!r}, and this version of echotrack reads format {FORMAT}")
    tables = {name: document.pop(name, {}) for name in ("given", "learnt", "run")}
    if loose := [name for name, table in tables.items() if not isinstance(table, dict)]:
        raise InputError(f"{loose[0]} must be a table: write [{loose[0]}] on a line of its own")
    for name, value in document.items():
        if isinstance(value, dict) and name != "columns" and value.keys() & DECLARED.keys():
            raise InputError(f"there is no table [{name}]: did you mean 'given'? Settings go under [given]")
    refuse_unknown(document, [*DECLARED, *tables])
    if twice := document.keys() & tables["given"].keys():
        raise InputError(f"{min(twice)} is set both above [given] and in it")
    given = document | tables["given"]
    anchored = {
        name: folder / Path(given[name]).expanduser() for name, value in check(given).items() if isinstance(value, Path)
    }
    return Settings(given=check(given | anchored), learnt=check(tables["learnt"]))


def _storable(name: str, value: Any) -> Any:
    if name not in OBJECTS or isinstance(value, str | Path | tuple):
        return value
    return [value.to_dict()] if name == "detector" else repr(value)
