"""Make the command's options from the declared settings."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any, TypeVar

import typer

from echotrack.options import FineOptions
from echotrack.options.declare import choices

Command = TypeVar("Command", bound=Callable[..., None])


def takes_settings(*groups: Any) -> Callable[[Command], Command]:
    """Put an option for each setting of these groups in the place of a command's `**typed`."""

    def extend(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        added = [_option(field, group.__doc__) for group in groups for field in fields(group)]
        command.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        return command

    return extend


def given(typed: dict[str, Any]) -> dict[str, Any]:
    """The values of the options that were typed."""
    from echotrack.options.checking import parse

    return {name: parse(name, text) if isinstance(text, str) else text for name, text in typed.items()}


def _option(field: Field[Any], panel: str) -> inspect.Parameter:
    """Switches are read here. Everything else stays text until the pipeline checks it, as it does keywords and keys."""
    is_switch = field.type is bool
    option = typer.Option(
        "--" + field.name.replace("_", "-"),
        help=field.metadata["help"].replace("[", r"\["),  # Brackets are markup to Rich.
        metavar="" if is_switch else "|".join(choices(field)) or "VALUE",
        rich_help_panel=panel,
        show_default=False,
        hidden=hasattr(FineOptions, field.name),
    )
    annotation = Annotated[bool | None, option] if is_switch else Annotated[str | None, option]
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
