"""Tables of detections, truth, tracks and poses: CSV, Parquet or a DataFrame."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from echotrack.errors import InputError, naming
from echotrack.files import check_size, contents
from echotrack.formats.table import Table
from echotrack.formats.tables import delimited
from echotrack.formats.tables.names import Kind
from echotrack.formats.tables.standard import Cells, standardise
from echotrack.formats.tables.stream import read_scans
from echotrack.options import TableOptions

__all__ = ["read", "read_scans", "read_table"]

_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"\x93NUMPY": "a NumPy array",
    b"\x89HDF": "HDF5",
}

Source: TypeAlias = str | PathLike[str] | pd.DataFrame


def read(source: Source, options: TableOptions | None = None) -> Table:
    """Detections from a CSV or Parquet file, or from a DataFrame, which is left as it was."""
    return _read(source, "detections", options or TableOptions())


def read_table(source: Source, kind: Kind, options: TableOptions | None = None) -> pd.DataFrame:
    """A table of "truth", "tracks", "poses" or "sites", with standard names and units.

    Truth has `target` and tracks have `track`, beside `time` and a position. Poses have `time`, `x`, `y` and
    perhaps `heading_deg`, clockwise from north. The `columns` setting is for detections, and is not applied.
    """
    return _read(source, kind, replace(options or TableOptions(), columns=None)).detections


def _read(source: Source, kind: Kind, options: TableOptions) -> Table:
    if isinstance(source, pd.DataFrame):
        with naming(f"the table of {kind}"):
            return standardise(Cells(_with_index(source)), kind, options)
    if not isinstance(source, str | PathLike):
        raise InputError(f"{kind} must be a DataFrame or the path of a table, not {type(source).__name__}")
    path = Path(source)
    with naming(path):
        return replace(standardise(_load(path, kind, options), kind, options), files=(path,))


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index that has a name, or holds times, is a column like the others."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        return frame.reset_index(levels)
    return frame.reset_index(names="time") if frame.index.dtype.kind in "mM" and "time" not in frame else frame


def _load(path: Path, kind: Kind, options: TableOptions) -> Cells:
    data = contents(path)
    if data.startswith(b"PAR1"):
        return Cells(_parquet(data))
    for start, content in _NOT_TEXT.items():
        if data.startswith(start):
            raise InputError(f"it is {content}, not a table in CSV or Parquet")
    text = delimited.decode(data, options.encoding)
    header = delimited.find_header(text, kind, options.columns or {})
    return Cells(delimited.parse(delimited.after_lines(text, header.skip), header, header.skip + 1), header.separator)


def _parquet(data: bytes) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.BufferReader(data))
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        check_size(sum(max(group.total_byte_size, 8 * group.num_rows * group.num_columns) for group in groups))
        table = file.read()
        table.validate(full=True)
        # Whole numbers with gaps would become floats, which spoils long identifiers.
        gapped = {column.type for column in table.columns if pa.types.is_integer(column.type) and column.null_count}
        frame = table.replace_schema_metadata().to_pandas(types_mapper={t: pd.ArrowDtype(t) for t in gapped}.get)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"it starts as Parquet, but is cut off or damaged ({str(error).strip()})") from None
    frame.index += 1
    return frame
