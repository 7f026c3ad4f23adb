"""What an input holds, without processing it."""

from typing import Any

from echotrack import formats
from echotrack.options import Options
from echotrack.pipeline.settings import Place, Settings, resolve


def inspect(
    source: Any, *, settings: Settings | Place | None = None, **options: Any
) -> tuple[dict[str, str], list[str]]:
    """An input's facts and notes. If more is needed to process it, the error lists what it holds and what to add."""
    opened = formats.open(source, Options(**resolve(options, settings)))
    return opened.facts, opened.notes
