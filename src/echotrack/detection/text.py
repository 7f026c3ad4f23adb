"""Statistics and clutter laws from the text of their own repr, such as "OrderStatistic(24)". Nothing is evaluated."""

import ast
from collections.abc import Callable, Iterable
from typing import Any

from echotrack.errors import InputError

LONGEST = 200
SCIPY = "scipy.stats."


def parse(text: str, choices: Iterable[type], setting: str) -> Any:
    """Call the class that the text names, in any letter case. The brackets may be left out when empty."""
    classes = {choice.__name__.lower(): choice for choice in choices}
    name, bracket, rest = (part.strip() for part in text.partition("("))
    make = _scipy_law(name) if setting == "clutter" and name.startswith(SCIPY) else classes.get(name.lower())
    if make is None or len(text) > LONGEST:
        known = ", ".join(choice.__name__ for choice in classes.values())
        raise InputError(f"the {setting} {text[:LONGEST]!r} is not known. The choices are {known}")
    try:
        match ast.parse(f"f({rest}" if bracket else "f()", mode="eval").body:
            case ast.Call(ast.Name(), values, keywords):
                named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
                return make(*map(ast.literal_eval, values), **named)
        raise SyntaxError
    except InputError:
        raise
    except TypeError as error:
        raise InputError(f"the {setting} {text!r} has the wrong arguments: {error}") from error
    except (SyntaxError, ValueError) as error:
        raise InputError(f"the {setting} {text!r} must be a name, with plain numbers in brackets") from error


def _scipy_law(name: str) -> Callable[..., Any] | None:
    from scipy import stats

    law = getattr(stats, name.removeprefix(SCIPY), None)
    return law if isinstance(law, stats.rv_continuous) else None
