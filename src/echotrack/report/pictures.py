"""Snapshots as Plotly draws them: the picture, and the cut."""

import io
from base64 import b64encode
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from echotrack.geometry import to_xy
from echotrack.report.snapshots import Snapshot
from echotrack.report.style import AMBER, POWER, SCOPE, WHITE, Spec, axis, colorscale, dots, layout, line, number

_SHADES = 64  # more cannot be seen, and would not compress
_NAMES = {"range": "Range", "doppler": "Range rate", "azimuth": "Azimuth"}
_RAMP = np.array([ImageColor.getrgb(colour) for colour in POWER])
_PALETTE = np.column_stack(
    [np.interp(np.linspace(0, len(POWER) - 1, _SHADES), range(len(POWER)), channel) for channel in _RAMP.T]
).astype(np.uint8)


class Span(NamedTuple):
    """Decibels from the darkest to the brightest."""

    low: float
    high: float


def axis_title(shot: Snapshot, index: int) -> str:
    name, unit = _NAMES.get(shot.axes[index], shot.axes[index]), shot.units[index]
    return f"{name} ({unit})" if unit else name


def picture_span(shots: Sequence[Snapshot]) -> Span:
    """One scale for all the frames: most of the background is dark, and a usual frame's peak is white."""
    pictures = [shot.picture.astype(np.float32) for shot in shots[:: len(shots) // 12 + 1] if shot.picture is not None]
    values = [finite for picture in pictures if len(finite := picture[np.isfinite(picture)])]
    if not values:
        return Span(0, 10)
    low = float(np.median([np.quantile(each[:: len(each) // 5000 + 1], 0.15) for each in values]))
    high = float(np.median([each.max() for each in values]))
    low = min(low, high - 6)
    return Span(low, min(high, low + 50))


def picture(shot: Snapshot, span: Span) -> Spec:
    """The layout that puts the picture under the traces, with a dotted line where the cut is."""
    assert shot.picture is not None
    shades = (shot.picture.astype(np.float32) - span.low) * ((_SHADES - 1) / (span.high - span.low))
    image = Image.fromarray(np.nan_to_num(shades.clip(0, _SHADES - 1).round(), nan=_SHADES).astype(np.uint8))
    image.putpalette(_PALETTE.tobytes() + bytes(3))
    image.save(png := io.BytesIO(), "png", compress_level=1, transparency=_SHADES)

    left, right, bottom, top = shot.extent
    ends = shot.along[[0, -1]]
    x, y = to_xy(ends, np.radians(shot.row)) if shot.axes[0] == "azimuth" else (ends, np.full(2, shot.row))
    source = "data:image/png;base64," + b64encode(png.getvalue()).decode()
    place = {"xref": "x", "yref": "y", "x": left, "y": top, "sizex": right - left, "sizey": abs(top - bottom)}
    dotted = {"color": WHITE, "width": 1, "dash": "dot"}
    return {
        "images": [{"source": source, "sizing": "stretch", "layer": "below", **place}],
        "shapes": [{"type": "line", "x0": x[0], "x1": x[1], "y0": y[0], "y1": y[1], "line": dotted, "opacity": 0.35}],
    }


def colour_bar(span: Span) -> Spec:
    """A trace with no points, which carries the picture's scale."""
    bar = {"title": {"text": "dB"}, "thickness": 8, "len": 0.7, "outlinewidth": 0, "xpad": 4, "nticks": 6}
    scale = {"colorscale": colorscale(POWER), "cmin": span.low, "cmax": span.high, "showscale": True, "colorbar": bar}
    trace = dots("", [None], [None], [span.low], 0, showlegend=False, hoverinfo="skip")
    trace["marker"] |= scale
    return trace


def cut_span(shots: Sequence[Snapshot]) -> Span:
    """Room for every cut, but for the deepest fades."""
    values = np.concatenate([row for shot in shots for row in (shot.power, shot.threshold) if row is not None])
    values = values[np.isfinite(values)]
    return Span(float(np.quantile(values, 0.01)) - 3, float(values.max()) + 3) if len(values) else Span(0, 10)


def cut(shot: Snapshot, span: Span) -> Spec:
    """Power along one row, with its threshold and its hits."""
    power = shot.power.clip(*span)
    data = [line("Power", shot.along, power, POWER[3], 1.2)]
    if shot.threshold is not None:
        hit = shot.power > shot.threshold
        data.append(line("Threshold", shot.along, shot.threshold.clip(*span), AMBER))
        data.append(dots("Hits", shot.along[hit], power[hit], WHITE, 6))
    where = (
        f", at {axis_title(shot, 0).split(' (')[0].lower()} {number(shot.row)} {shot.units[0]}" if shot.axes[1:] else ""
    )
    x_axis = axis(SCOPE, axis_title(shot, -1) + where, range=[shot.along.min(), shot.along.max()])
    return {"data": data, "layout": layout(SCOPE, xaxis=x_axis, yaxis=axis(SCOPE, "Power (dB)", range=list(span)))}
