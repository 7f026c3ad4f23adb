"""Tables as CSV."""

import csv
import io
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from echotrack.formats.tables.values import FORMULA, PLAIN_NUMBER


def write_csv(table: pd.DataFrame, destination: Path | BinaryIO, *, header: bool = True) -> None:
    """Write UTF-8 with the fewest digits that give each number back exactly. Missing values are empty."""
    if isinstance(destination, Path):
        with destination.open("wb") as file:
            write_csv(table, file, header=header)
        return
    headings = [str(name) for name in table.columns]
    if header:
        line = io.StringIO()
        csv.writer(line).writerow(_inert(pa.array(headings)).to_pylist())
        destination.write(line.getvalue().removesuffix("\r\n").encode() + b"\n")
    columns = [_inert(plain(column)) for _, column in table.items()]
    options = pyarrow.csv.WriteOptions(include_header=False, batch_size=1 << 14)
    pyarrow.csv.write_csv(pa.table(columns, names=headings), destination, options)


def plain(column: pd.Series) -> pa.Array:
    """A column as numbers, booleans or text."""
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype == object:
        column = column.astype(object).convert_dtypes()
    if column.dtype.kind in "biuf":
        return pa.array(column, from_pandas=True)
    if column.dtype == object:
        column = column.map(str, na_action="ignore")
    return pa.array(column.astype("string[pyarrow]")).cast(pa.string())


def _inert(cells: pa.Array) -> pa.Array:
    """Put a quote before text that a spreadsheet would run as a formula."""
    if not pa.types.is_string(cells.type):
        return cells
    is_formula = pc.match_substring_regex(cells, f"(?s)^{FORMULA}")
    if not pc.any(is_formula).as_py():
        return cells
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(cells, PLAIN_NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
