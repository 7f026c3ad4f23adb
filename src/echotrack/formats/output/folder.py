"""The output folder, which changes from one run's files to the next's all at once, and never loses a user's file.

A hidden record holds the digest of each file that the last run wrote. Only files that still match it are ours.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from echotrack.errors import InputError, writing
from echotrack.formats.output import swap

RECORD = ".echotrack.json"
SETTINGS, SETTINGS_BESIDE = "settings.toml", "settings.used.toml"


def check_output(
    directory: Path, names: Iterable[str], inputs: Collection[Path] = (), settings: Path | None = None
) -> None:
    """Refuse now, before long work, if `output_folder` would refuse to write files of these names."""
    with writing(directory := directory.expanduser()):
        nearest = next(path for path in (directory.absolute(), *directory.absolute().parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(f"{nearest} is not a folder, so the output cannot go there")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"cannot write to {directory}: permission denied")
        swap.recover(directory)
        replaceable = _replaceable(directory, inputs, settings)
        _destinations(directory, names, replaceable, inputs, settings)
    for name in replaceable if os.name == "nt" else ():
        try:
            (directory / name).rename(directory / name)  # Windows moves no file that is open.
        except PermissionError:
            raise InputError(f"{directory / name} is open in another program. Close it") from None


def is_whole(directory: Path) -> bool:
    """Whether a run has finished here, and each of its files is as it left it."""
    names = _recorded(directory).keys()
    return bool(names) and names == _replaceable(directory, (), None)


@contextmanager
def output_folder(directory: Path, inputs: Collection[Path] = (), settings: Path | None = None) -> Iterator[Path]:
    """Give an empty folder to write files into. If the block ends well, they replace the last run's in `directory`.

    `inputs` are never replaced or removed. `settings` is the settings file that was given: if it is the folder's own
    settings.toml and the user wrote or edited it, it stays, and the new one becomes settings.used.toml.
    """
    check_output(directory := directory.expanduser(), ())
    made = [path for path in (directory, *directory.parents) if not path.exists()]
    try:
        with writing(directory), swap.staging(directory) as staging:
            yield staging
            old = _replaceable(directory, inputs, settings)
            names = sorted(path.name for path in staging.iterdir())
            new = _destinations(directory, names, old, inputs, settings)
            for name, destination in zip(names, new, strict=True):
                (staging / name).rename(staging / destination)
            record = {"format": 1, "sha256": {name: _digest(staging / name) for name in new}}
            (staging / RECORD).write_text(json.dumps(record, indent=1), encoding="utf-8")
            swap.switch(staging, old)
    finally:
        for path in made:
            with suppress(OSError):  # It goes only if nothing came of it.
                path.rmdir()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_among(path: Path, others: Iterable[Path | None]) -> bool:
    return path.exists() and any(other and other.exists() and path.samefile(other) for other in others)


def _recorded(directory: Path) -> dict[str, str]:
    try:
        return dict(json.loads((directory / RECORD).read_bytes())["sha256"])
    except (OSError, ValueError, TypeError, KeyError):
        return {}


def _replaceable(directory: Path, inputs: Collection[Path], settings: Path | None) -> set[str]:
    """The last run's files that are still as it left them, and are not being read now."""
    digests = _recorded(directory)
    files = (path for path in directory.glob("*") if path.name in digests and path.is_file() and not path.is_symlink())
    unused = (path for path in files if _is_among(path, [settings]) or not _is_among(path, inputs))
    return {path.name for path in unused if _digest(path) == digests[path.name]}


def _destinations(
    directory: Path, names: Iterable[str], replaceable: set[str], inputs: Collection[Path], settings: Path | None
) -> list[str]:
    """The name that each new file will have."""
    keep_settings = SETTINGS not in replaceable and _is_among(directory / SETTINGS, [settings])
    destinations = [SETTINGS_BESIDE if name == SETTINGS and keep_settings else name for name in names]
    for name in destinations:
        if name not in replaceable and os.path.lexists(path := directory / name):
            why = "is an input" if _is_among(path, inputs) else "was not written by echotrack, or has been edited"
            raise InputError(f"{path} {why}, so it will not be overwritten. Move it, or choose another output folder")
    return destinations
