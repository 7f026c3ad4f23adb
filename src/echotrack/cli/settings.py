"""Make the command's options from the declared settings."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer

Command = TypeVar("Command", bound=Callable[..., None])


def takes_settings(*groups: Any) -> Callable[[Command], Command]:
    """Put an option for each setting of these groups in the place of a command's `**typed`."""

    def extend(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        added = [
            _option(field.name, field.type, field.metadata["help"], group.__doc__)
            for group in groups
            for field in fields(group)
        ]
        command.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        return command

    return extend


def given(typed: dict[str, Any]) -> dict[str, Any]:
    """The values of the options that were typed."""
    from echotrack.options.checking import parse

    return {name: parse(name, text) if isinstance(text, str) else text for name, text in typed.items()}


def _option(name: str, kind: Any, description: str, panel: str) -> inspect.Parameter:
    """Switches are read here. Everything else stays text until the pipeline checks it, as it does keywords and keys."""
    forms = (kind, *get_args(kind))
    choices = [choice for form in forms if get_origin(form) is Literal for choice in get_args(form)]
    option = typer.Option(
        "--" + name.replace("_", "-"),
        help=description.replace("[", r"\["),  # Brackets are markup to Rich.
        metavar="" if bool in forms else "|".join(map(str, choices)) or "VALUE",
        rich_help_panel=panel,
        show_default=False,
    )
    annotation = Annotated[bool | None, option] if bool in forms else Annotated[str | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
