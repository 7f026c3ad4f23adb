"""What a setting is declared with. The command's help imports this, so it must stay light."""

from dataclasses import Field, field
from typing import Annotated, Any, Literal, get_args, get_origin

from annotated_types import Ge, Gt, Le, Lt

Finite = Annotated[float, Gt(float("-inf")), Lt(float("inf"))]
Positive = Annotated[float, Gt(0), Lt(float("inf"))]
NonNegative = Annotated[float, Ge(0), Lt(float("inf"))]
Probability = Annotated[float, Gt(0), Le(1)]
Count = Annotated[int, Ge(0)]


def option(description: str, default: Any = None) -> Any:
    """A dataclass field with the sentence that the help and the reference show for it."""
    return field(default=default, metadata={"help": description})


def choices(setting: Field[Any]) -> list[str]:
    """The values that a setting may have, if they are listed."""
    forms = (setting.type, *get_args(setting.type))
    return [str(choice) for form in forms if get_origin(form) is Literal for choice in get_args(form)]
