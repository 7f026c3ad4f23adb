"""Running a rule on arrays of each kind: labelled ones keep their labels, and Dask ones stay lazy."""

import sys
from functools import partial
from typing import Any

import numpy as np

from echotrack import threads
from echotrack.aliases import Array
from echotrack.detection.sliding import driver, tiles
from echotrack.detection.sliding.driver import Found
from echotrack.detection.sliding.rules import Rule
from echotrack.detection.values import as_array, check_size
from echotrack.threads import Spread

BLOCK_CELLS = 2**24  # held at a time by all the threads together, of an array that may not be in memory


def slide(rule: Rule, result: str, values: Any, labels: Array | None) -> Any:
    """`driver.slide`, giving the kind of array that it was given."""
    if _is(values, "xarray", "DataArray"):
        data = slide(rule, result, values.variable if values.chunks is None else values.data, labels)
        return sys.modules["xarray"].DataArray(data, coords=values.coords, dims=values.dims, name=result)
    if _is(values, "dask.array", "Array"):
        return _slide_lazily(rule, result, values, labels)
    check_size(values.shape)
    return driver.slide(rule, result, np.asarray(values), labels)


def find(rule: Rule, values: Any, labels: Array | None, spread: Spread) -> Found:
    """`driver.find`, on one block at a time."""
    check_size(values.shape)
    blocks = tiles.tiles(tuple(values.shape), rule.window, BLOCK_CELLS // max(threads.thread_count(), 2))
    return Found.joined(list(spread(partial(_find_in_block, rule, values, labels), blocks)), values.shape)


def snapshot(values: Any) -> Any:
    """A copy that the caller cannot change. Of a lazy array, it is lazy too."""
    if _is(values, "xarray", "DataArray") or _is(values, "dask.array", "Array"):
        return values.copy()
    check_size(values.shape)
    return np.asarray(values).copy(order="K")


def _is(values: object, module: str, name: str) -> bool:
    """A library that has not been imported has made no arrays."""
    return isinstance(values, getattr(sys.modules.get(module), name, ()))


def _find_in_block(rule: Rule, values: Any, labels: Array | None, block: tiles.Tile) -> Found:
    if len(block.copies) == 1:
        cells = np.asarray(values[block.copies[0][1]])
    else:
        cells = np.empty(block.layout.padded, values.dtype)
        for to, source in block.copies:
            cells[to] = values[source]
        cells = cells[block.layout.inside]
    return driver.find(rule, cells, tiles.part_of(labels, block.core), block.layout.margins).moved(block.core)


def _slide_lazily(rule: Rule, result: str, values: Any, labels: Array | None) -> Any:
    from dask.array.overlap import ensure_minimum_chunksize, overlap

    reach = tiles.reach_of(rule.window, values.ndim)
    wrap = (False,) * (values.ndim - rule.window.ndim) + rule.window.wrap
    # A halo comes from the next chunk alone, so no chunk may be thinner.
    chunks = tuple(
        ensure_minimum_chunksize(min(halo, sum(sizes)), tuple(filter(None, sizes))) or (0,)
        for halo, sizes in zip(reach, values.chunks, strict=True)
    )
    depth = {axis: reach[axis] if len(sizes) > 1 else 0 for axis, sizes in enumerate(chunks)}
    boundary = {axis: "periodic" if wrap[axis] else "none" for axis in depth}
    dtype = driver.result_type(result, values.dtype)
    work = partial(_slide_chunk, rule, result, labels, depth, wrap)
    padded = overlap(values.rechunk(chunks), depth, boundary, allow_rechunk=False)
    return padded.map_blocks(work, chunks=chunks, dtype=dtype, meta=np.empty((0,) * values.ndim, dtype), token=result)


def _slide_chunk(
    rule: Rule,
    result: str,
    labels: Array | None,
    depth: dict[int, int],
    wrap: tuple[bool, ...],
    chunk: Array,
    block_info: Any = None,
) -> Array:
    core, shape = tuple(slice(*ends) for ends in block_info[None]["array-location"]), block_info[None]["shape"]
    margins = tuple(
        (depth[axis] * (wrap[axis] or part.start > 0), depth[axis] * (wrap[axis] or part.stop < shape[axis]))
        for axis, part in enumerate(core)
    )
    return driver.slide(rule, result, as_array(chunk), tiles.part_of(labels, core), margins)
