"""Colours and layout. Figures are plain dictionaries in Plotly's schema, which are quick to build."""

from html import escape
from typing import Any, NamedTuple

import numpy as np

Spec = dict[str, Any]


class Theme(NamedTuple):
    paper: str
    ink: str
    grid: str


SCOPE = Theme("#0d1626", "#aab8cc", "#1c2940")  # what moves
PAPER = Theme("#ffffff", "#48566a", "#e9edf3")  # what stands still

# Power is drawn in blues, which leaves every other hue to the tracks. The last, grey, is for still ones.
POWER = ["#111e36", "#152f56", "#1d5080", "#3d8fb5", "#9ad8e0", "#ffffff"]
TRACKS = ["#ffb627", "#4ade80", "#ff7ab8", "#b79cff", "#ff8a4c", "#e4f24b", "#3ee6d6", "#ff9d9d", "#8493a8"]
BLUE, AMBER, RED, GREY, WHITE = "#1f6fd0", "#e39a0b", "#ff5a52", "#8493a8", "#f4f7fb"
FONT = 'system-ui, -apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif'


def number(value: float) -> str:
    """Three figures, or a whole number."""
    if np.isnan(value):
        return "–"
    return (
        f"{value:,.0f}"
        if abs(value) >= 100
        else np.format_float_positional(round(value, 3), 3, fractional=False, trim="-")
    )


def colorscale(colours: list[str]) -> list[tuple[float, str]]:
    return [(index / (len(colours) - 1), colour) for index, colour in enumerate(colours)]


def axis(theme: Theme, title: str, **more: Any) -> Spec:
    """An axis whose title is shown as it is written: Plotly would otherwise read tags in it."""
    return {
        "title": {"text": escape(title, quote=False), "standoff": 6},
        "gridcolor": theme.grid,
        "zeroline": False,
        "automargin": True,
        "exponentformat": "none",
        "hoverformat": ",.2~f",
        **more,
    }


def layout(theme: Theme, **more: Any) -> Spec:
    return {
        "paper_bgcolor": theme.paper,
        "plot_bgcolor": theme.paper,
        "font": {"family": FONT, "size": 12, "color": theme.ink},
        "margin": {"l": 52, "r": 10, "t": 30, "b": 42},
        "showlegend": True,
        "legend": {
            "orientation": "h",
            "font": {"size": 11},
            "x": 0,
            "y": 1,
            "yanchor": "bottom",
            "itemclick": False,
            "itemdoubleclick": False,
        },
        "hovermode": "closest",
        "modebar": {"bgcolor": theme.paper, "color": GREY, "activecolor": theme.ink},
        **more,
    }


def line(name: str, x: Any, y: Any, colour: str, width: float = 1.5, dash: str = "solid", **more: Any) -> Spec:
    style = {"color": colour, "width": width, "dash": dash}
    return {"type": "scatter", "mode": "lines", "name": name, "x": x, "y": y, "line": style, **more}


def dots(name: str, x: Any, y: Any, colour: Any, size: float, symbol: str = "circle", **more: Any) -> Spec:
    style = {"color": colour, "size": size, "symbol": symbol}
    return {"type": "scatter", "mode": "markers", "name": name, "x": x, "y": y, "marker": style, **more}
