"""Figures as JSON that can stand inside a page."""

import json
from base64 import b64encode
from typing import Any

import numpy as np

_PRECISION = 1e-5  # of an array's spread


def to_json(value: Any) -> str:
    """JSON with no `<` in it, so that no text can close the element around it. Arrays are packed in base 64."""
    return json.dumps(value, default=_pack, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _pack(value: Any) -> Any:
    """An array in the narrowest type that keeps its detail. Map coordinates need all 64 bits."""
    if isinstance(value, np.generic):
        return value.item()
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = value.astype("<f4")
        finite = value[np.isfinite(value)]
        allowed = min(_PRECISION * np.ptp(finite), 0.25) if len(finite) else 0
        exact = not (np.abs(narrow - value) > allowed).any()
    return {
        "bits": 32 if exact else 64,
        "packed": b64encode((narrow if exact else value.astype("<f8")).tobytes()).decode(),
    }
