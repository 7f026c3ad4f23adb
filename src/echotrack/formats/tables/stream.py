"""CSV scans from a stream, as they arrive."""

from collections.abc import Iterator
from dataclasses import replace
from io import BufferedIOBase

import numpy as np
import pandas as pd

from echotrack import columns as c
from echotrack.errors import InputError, naming
from echotrack.formats.tables import delimited, times
from echotrack.formats.tables.standard import Cells, standardise
from echotrack.options import TableOptions

_MOST_BACKWARDS = 8  # steps in a row. A few scans may be late, each from another sensor.


def read_scans(stream: BufferedIOBase, options: TableOptions | None = None) -> Iterator[pd.DataFrame]:
    """One table of detections for each time in a stream of CSV, such as `sys.stdin.buffer`.

    A scan is given as soon as it is known to be whole: at a row with another time, a blank line or the end.
    Columns that are carried through stay text, since later rows could show that they are not numbers.
    """
    options = options or TableOptions()
    held: pd.DataFrame | None = None
    latest, backwards = -np.inf, 0
    with naming("standard input"):
        for cells, is_whole in _batches(stream, options):
            table = standardise(cells, "detections", options)
            options = replace(options, site=table.defaults.get("site", options.site))
            rows = table.detections
            if len(rows):
                first = rows[c.TIME].iloc[0]
                if first < min(latest - times.DAY / 2, times.DAY):  # A time of day, and midnight has passed.
                    rows[c.TIME] += times.DAY * round((latest - first) / times.DAY)
                for step in filter(None, np.diff(rows[c.TIME], prepend=latest)):
                    if (backwards := backwards + 1 if step < 0 else 0) > _MOST_BACKWARDS:
                        raise InputError("its time runs backwards. Sort the rows, or give them as a file")
                latest = rows[c.TIME].iloc[-1]
            rows = rows if held is None else pd.concat([held, rows], ignore_index=True)
            starts = np.flatnonzero(np.diff(rows[c.TIME], prepend=np.nan) != 0).tolist()
            scans = [rows.iloc[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]
            held = scans.pop() if scans and not is_whole else None
            yield from scans
    if held is not None:
        yield held


def _batches(stream: BufferedIOBase, options: TableOptions) -> Iterator[tuple[Cells, bool]]:
    """The rows that have arrived, and whether a blank line ends them."""
    header, row, text = None, 1, ""
    for lines in _whole_lines(stream):
        text += delimited.decode(lines, options.encoding or "utf-8")
        if header is None:
            try:
                found = delimited.find_header(text, "detections", options.columns or {})
            except InputError:
                if lines and text.count("\n") < delimited.MOST_TITLE_ROWS:
                    continue  # So far there may have been only a title.
                raise
            if lines and not delimited.after_lines(text, found.skip):
                continue  # A row of units may follow.
            header = found
            text, row = delimited.after_lines(text, header.skip), header.skip + 1
        is_whole = not text.removesuffix("\n").rpartition("\n")[2].strip()
        yield Cells(delimited.parse(text, header, row), header.separator, more_to_come=True), is_whole
        text, row = "", row + text.count("\n")


def _whole_lines(stream: BufferedIOBase) -> Iterator[bytes]:
    """As many whole lines as have arrived, without waiting for more. The last item is empty."""
    rest = b""
    while arrived := stream.read1(1 << 16):
        lines, end, after = (rest + arrived).rpartition(b"\n")
        if end and lines.count(b'"') % 2 == 0:
            yield lines + end
            rest = after
        else:
            rest += arrived
        if len(rest) > delimited.LONGEST_ROW:
            raise InputError(f"a quote is never closed, or a row is over {delimited.LONGEST_ROW:,} bytes long")
    if rest:
        yield rest
    yield b""
