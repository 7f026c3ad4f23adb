"""How long work tells its caller where it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the name of the stage, the pieces done, and their total if it is known."""


def silent(stage: str, done: int, total: int | None) -> None:
    """Tell nobody."""
