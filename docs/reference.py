"""Writes settings.md and api.md from the source. Run it with `make docs`."""

import inspect
import re
from dataclasses import fields
from importlib import import_module
from pathlib import Path

from echotrack import options
from echotrack.options.declare import choices

PACKAGES = ("", ".detection", ".estimation", ".simulation", ".evaluation", ".report", ".pipeline")
GROUPS = (
    options.DetectorOptions,
    options.TrackerOptions,
    options.FrameOptions,
    options.TableOptions,
    options.RasterOptions,
    options.FineOptions,
)
GENERATED = "<!-- Everything below is written by `make docs`. -->\n"
SECTION = re.compile(r"^(Args|Attributes|Returns|Raises|Examples?):\n((?:(?: {4}.*)?(?:\n|$))+)", re.MULTILINE)


def settings() -> str:
    lines = []
    for group in GROUPS:
        lines += [f"\n## {group.__doc__}\n", "| Setting | Meaning |", "|---|---|"]
        for field in (field for field in fields(group) if field.name in inspect.get_annotations(group)):
            listed = ", ".join(f"`{choice}`" for choice in choices(field))
            notes = [f"One of {listed}."] if listed else ["A switch."] if field.type is bool else []
            notes += [f"`{field.default}` by default."] if field.default else []
            lines.append(f"| `{field.name}` | {' '.join([field.metadata['help'], *notes])} |")
    return "\n".join(lines) + "\n"


def api() -> str:
    lines, seen = [], set()
    modules = [import_module(f"echotrack{package}") for package in PACKAGES]
    public = {getattr(module, name) for module in modules for name in module.__all__}
    for module in modules:
        lines.append(f"\n## `{module.__name__}`\n\n{inspect.getdoc(module).splitlines()[0]}")
        for name in sorted(module.__all__, key=str.lower):
            if (thing := getattr(module, name)) in seen:
                continue
            family = [each for each in getattr(thing, "__mro__", ()) if each.__module__.startswith("echotrack")]
            parent = next((each for each in family[1:] if each in public), None)
            lines.append(f"\n### `{name}`\n\n`{_call(name, thing)}`\n\n{_text(thing)}")
            lines += [f"\nIt is a kind of `{parent.__name__}`."] if parent else []
            members = dict(_members(thing, family[:1] if parent else family))
            lines += [f"\n**`{title}`**: {_text(member)}" for title, member in members.items() if member not in seen]
            if shared := [f"`{title.partition('(')[0]}`" for title, member in members.items() if member in seen]:
                lines.append(f"\nAs above: {', '.join(shared)}.")
            seen |= {thing, *members.values()}
    return "\n".join(lines) + "\n"


def _members(thing, owners):
    """The public methods and properties that these classes give to it."""
    for name in dict.fromkeys(name for owner in owners for name in vars(owner) if not name.startswith("_")):
        member = getattr(thing, name, None)
        if inspect.isfunction(member) or inspect.ismethod(member):
            yield from [(_call(f".{name}", member), member)] if member.__doc__ else []
        elif type(member).__name__ in ("property", "cached_property") and member.__doc__:
            yield f".{name}", member


def _call(name, thing) -> str:
    """The signature without its types, which the text gives with their units."""
    try:
        signature = inspect.signature(thing)
    except ValueError:
        return name
    empty = inspect.Parameter.empty
    bare = [each.replace(annotation=empty) for each in signature.parameters.values() if each.name != "self"]
    return name + re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(bare)))


def _text(thing) -> str:
    def as_markdown(section):
        body = inspect.cleandoc("\n" + section[2])
        if section[1].startswith("Example"):
            return f"```py\n{body}\n```\n\n"
        return re.sub(r"^([\w*, ]+):", r"- `\1`:", body, flags=re.MULTILINE) + "\n\n"

    return SECTION.sub(as_markdown, inspect.cleandoc(thing.__doc__ or "")).strip()


def pages() -> dict[Path, str]:
    """Each page's own introduction, followed by what the source says now."""
    generated = {Path(__file__).with_name("settings.md"): settings(), Path(__file__).with_name("api.md"): api()}
    return {
        path: path.read_text("utf-8").partition(GENERATED)[0] + GENERATED + text for path, text in generated.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
