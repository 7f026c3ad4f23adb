"""Finding files and reading them whole, within limits."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from echotrack.errors import InputError, naming

LARGEST_DATA = 1 << 30  # bytes, once decompressed
LARGEST_SETTINGS = 64 << 20
BACKSLASHES = "in TOML, write a path that has backslashes between single quotes"


def check_size(size: int, limit: int | None = None) -> None:
    """Refuse more bytes than the limit, which is that for data unless given."""
    if size > (limit := limit or LARGEST_DATA):
        raise InputError(f"it holds {-(-size >> 20):,} MiB, and the limit is {limit >> 20:,} MiB")


def contents(path: Path, limit: int | None = None) -> bytes:
    """The whole of a file that is within the limit."""
    check_size(path.stat().st_size, limit)
    return path.read_bytes()


def radar_text(path: Path) -> str:
    """A radar's own file of settings or times. Only its comments can be other than ASCII."""
    with naming(path.name):
        return contents(path, LARGEST_SETTINGS).decode("utf-8-sig", errors="replace")


@contextmanager
def toml_file(path: Path) -> Iterator[dict[str, Any]]:
    """What a TOML file holds. Any message from the block starts with the file's name."""
    with naming(path):
        try:
            document = tomllib.loads(contents(path, LARGEST_SETTINGS).decode("utf-8-sig"))
        except UnicodeError:
            raise InputError("it is not UTF-8 text, as TOML must be: save it as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            hint = f": {BACKSLASHES}" if re.search("(?i)escape|hex", str(error)) else ""
            raise InputError(f"it is not valid TOML: {error}{hint}") from None
        yield document


def matching(folder: Path, pattern: str) -> list[Path]:
    """The files that fit a pattern in any letter case, in order, without the hidden twins that a Mac copies along."""
    either = "".join(f"[{letter.lower()}{letter.upper()}]" if letter.isalpha() else letter for letter in pattern)
    return sorted(path for path in folder.glob(either) if not path.name.startswith("."))
