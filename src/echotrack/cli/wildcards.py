"""Wildcards, which the shells of Windows leave to the program."""

from collections.abc import Iterable
from glob import glob
from os.path import expanduser


def expand(words: Iterable[str]) -> list[str]:
    """Expand ~, * and ?. Typer's own way takes brackets as a pattern too, and so reads run1.csv for run[1].csv."""
    words = map(expanduser, words)
    return [match for word in words for match in sorted(glob(word.replace("[", "[[]"), recursive=True)) or [word]]  # noqa: PTH207
