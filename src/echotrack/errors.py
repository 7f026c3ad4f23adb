"""The errors that bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The data or a setting cannot be used. The message says why, and what to do."""


class MissingExtraError(InputError):
    """The work needs an optional group of packages that is not installed."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import in the block into one line with the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(f'{purpose} needs {error.name}: pip install "echotrack[{extra}]"') from error
