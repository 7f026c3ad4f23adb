"""What the command shows. Results go to standard output; progress and complaints go to standard error."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from echotrack.pipeline.batch import Outcome


def prepare_streams() -> None:
    """Take a closed stream for an empty one, and show as ? what the terminal's encoding lacks."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def say(lines: Iterable[str]) -> None:
    """Print results as plain lines."""
    for line in lines:
        typer.echo(line)


def complain(error: object) -> None:
    """Print why something could not be done."""
    typer.echo(f"{typer.style('error:', fg='red', bold=True)} {error}", err=True)


def section(title: str, values: Mapping[str, str], notes: Iterable[str] = ()) -> list[str]:
    """A title over labels and values in two columns, and notes."""
    width = max(map(len, values), default=0)
    rows = [f"  {label:<{width}}  {value}" for label, value in values.items()]
    return [typer.style(title, bold=True), *rows, *(f"  Note: {note}" for note in notes)]


def batch_lines(outcomes: Sequence["Outcome"]) -> list[str]:
    """A line for each input that has output, and each different note once."""
    lines = [
        f"{each.folder}: "
        + ("; ".join(f"{label.lower()} {value}" for label, value in each.summary.items()) or "done before")
        for each in outcomes
        if not each.error
    ]
    return lines + [f"Note: {note}" for note in dict.fromkeys(note for each in outcomes for note in each.notes)]


def compilation_notice() -> AbstractContextManager[None]:
    """Say so if the work in the block has to be compiled first."""
    from echotrack.compiled import on_first_compilation

    return on_first_compilation(lambda: print("Compiling for this machine, only this once.", file=sys.stderr))


@contextmanager
def progress() -> Iterator[Callable[[str, int, int | None], None]]:
    """Show on a terminal how far the work has come."""
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    task = bar.add_task("Reading", total=None)

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal task
        if done == 0:
            bar.remove_task(task)
            task = bar.add_task(stage, total=total)
        bar.update(task, completed=done)

    with bar, compilation_notice():
        yield show
