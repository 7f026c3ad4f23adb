"""The errors that bad input raises."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """The data or a setting cannot be used. The message says why, and what to do."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of what is being read before any message from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from None


@contextmanager
def writing(place: object) -> Iterator[None]:
    """Say where the block could not write, and why."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {place}: {error.strerror or error}") from error


@contextmanager
def damaged(what: str) -> Iterator[None]:
    """Blame the file for what fails in the block. Parsers meet bad bytes with errors of nearly every kind."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error) or type(error).__name__
        raise InputError(f"{what} ({cause:.200})") from error


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import in the block into one line with the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f'{purpose} needs {error.name}: pip install "echotrack[{extra}]"') from error


def refuse_unknown(names: Iterable[object], known: Collection[str], kind: str = "setting") -> None:
    """Name the first that is not known, with the one that was probably meant."""
    for name in names:
        if name not in known:
            close = get_close_matches(str(name).lower().replace("-", "_"), known, n=1)
            raise InputError(f"there is no {kind} {name!r}" + (f": did you mean {close[0]!r}?" if close else ""))


def whole_number(name: str, value: Any, least: int = 0) -> int:
    """The value as an int, or an error that names it. 1e4 is whole too."""
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not (is_whole and value >= least):
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}")
    return int(value)
