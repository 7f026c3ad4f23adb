"""The one driver: it slides a rule over an array, tile by tile, on the pool of threads."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from echotrack import threads
from echotrack.aliases import Array, Floats, Integers
from echotrack.detection.sliding import tiles
from echotrack.detection.sliding.patch import Patch
from echotrack.detection.sliding.rules import Rule
from echotrack.detection.sliding.tiles import Margins, Slices, Tile
from echotrack.detection.statistics import Mean, Statistic
from echotrack.detection.values import precision, threshold_on_scale
from echotrack.detection.window import Window


class Found(NamedTuple):
    """The hits alone, in the array's order. `level` is the estimated mean power of the clutter, and all are powers."""

    cells: tuple[Integers, ...]
    """Their indices along each axis, as from `numpy.nonzero`."""
    power: Floats
    threshold: Floats
    level: Floats
    log_p: Floats

    def moved(self, part: Slices) -> "Found":
        """The hits of a part of an array, as hits of the whole."""
        return self._replace(cells=tuple(along + at.start for along, at in zip(self.cells, part, strict=True)))

    @classmethod
    def joined(cls, parts: Sequence["Found"], shape: tuple[int, ...]) -> "Found":
        if not parts:
            return cls((np.empty(0, np.intp),) * len(shape), *np.empty((4, 0)))
        if len(parts) == 1:
            return parts[0]
        cells, *columns = zip(*parts, strict=True)
        indices = [np.concatenate(along) for along in zip(*cells, strict=True)]
        order = np.argsort(np.ravel_multi_index(indices, shape), kind="stable")
        return cls(tuple(along[order] for along in indices), *(np.concatenate(column)[order] for column in columns))


def result_type(result: str, dtype: np.dtype[Any]) -> DTypeLike:
    return np.bool_ if result == "mask" else precision(dtype) if result == "threshold" else np.float64


def slide(rule: Rule, result: str, values: Array, labels: Array | None, margins: Margins | None = None) -> Array:
    """The "mask", "threshold", "p_value" or "log_p_value" of every cell within the margins."""
    inner = values[tuple(slice(before, -after or None) for before, after in margins or ())]
    out = np.empty(inner.shape, result_type(result, values.dtype))

    def fill(patch: Patch) -> None:
        crop, core = patch.layout.crop, patch.tile.core
        if result == "mask":
            out[core] = crop(rule.mask(patch))
        elif result == "threshold" and rule.scale == "power":
            out[core] = crop(rule.threshold(patch))
        elif result == "threshold":
            threshold = crop(rule.threshold(patch))
            out[core] = threshold_on_scale(threshold, rule.scale, inner[core], crop(patch.tested) > threshold)
        elif result == "p_value":
            with np.errstate(under="ignore"):
                np.exp(crop(rule.log_p(patch)), out=out[core])
        else:
            out[core] = crop(rule.log_p(patch))

    cut = _tiles_for_threads(values.shape, rule.window, margins)
    _each_patch(fill, values, cut, rule.scale, rule.statistic, rule.skip_zeros, labels)
    return out


def find(rule: Rule, values: Array, labels: Array | None, margins: Margins) -> Found:
    """The hits within the margins, with no array as large as the input."""

    def hits(patch: Patch) -> Found:
        windows = np.flatnonzero(rule.mask(patch, more_wanted=True))
        return Found(
            np.unravel_index(windows, patch.layout.padded),
            patch.tested[windows].astype(np.float64),
            rule.threshold(patch, windows).astype(np.float64),
            rule.clutter_power(patch, windows),
            rule.log_p(patch, windows),
        ).moved(patch.tile.core)

    cut = tiles.tiles(values.shape, rule.window, tiles.TILE_CELLS, margins)
    parts = _each_patch(hits, values, cut, rule.scale, rule.statistic, rule.skip_zeros, labels)
    return Found.joined(parts, values.shape)


def level(power: Array, window: Window, statistic: Statistic, skip_zeros: bool = False) -> tuple[Array, Array]:
    """The statistic of each cell's window (NaN if it is empty), and the number of reference cells that it has."""
    levels, counts = np.empty(power.shape, precision(power.dtype)), np.empty(power.shape, np.int32)

    def fill(patch: Patch) -> None:
        levels[patch.tile.core] = patch.layout.crop(patch.level())
        counts[patch.tile.core] = patch.layout.crop(patch.cases.count)

    _each_patch(fill, power, tiles.tiles(power.shape, window, tiles.TILE_CELLS), "power", statistic, skip_zeros, None)
    if isinstance(statistic, Mean):
        with np.errstate(invalid="ignore"):
            levels /= counts
    return levels, counts


def _tiles_for_threads(shape: tuple[int, ...], window: Window, margins: Margins | None) -> list[Tile]:
    """Small tiles suit the cache, but threads wait for the interpreter between tiles, so they get larger ones."""
    count = threads.thread_count()
    cells = min(math.prod(shape) // count, 8 * tiles.TILE_CELLS) if count > 1 else 0
    return tiles.tiles(shape, window, max(cells, tiles.TILE_CELLS), margins)


def _each_patch(work: Callable[[Patch], Any], values: Array, cut: list[Tile], *settings: Any) -> list[Any]:
    return threads.spread(lambda tile: work(Patch(values, tile, *settings)), cut)
