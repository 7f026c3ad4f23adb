"""The cells of one column as numbers, or as what they were."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from echotrack.aliases import Array, Floats
from echotrack.errors import InputError

_MISSING = pa.array(["", "-", "--", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"], pa.large_string())
_SAMPLE = 1000  # rows that usually settle the decimal mark
_GROUPING = {"point": "[, ']", "comma": "[. ']"}
_NUMBER = {
    mark: rf"(?i)^[+-]?(((\d+|[1-9]\d?\d?({_GROUPING[mark]}\d\d\d)+)({sign}\d*)?|{sign}\d+)(e[+-]?\d+)?|inf|infinity)$"
    for mark, sign in (("point", r"\."), ("comma", ","))
}
# A number as a program prints it. Anything else that looks like one (007, 4e10, +44) may be a name.
PLAIN_NUMBER = r"^(-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]\d+)?|-?inf|nan)$"
# What a spreadsheet would run as a formula. It is written with a quote before it, which reading takes off.
FORMULA = r"('*[=+\-@\t\r].)"


def refuse(column: pd.Series, bad: ArrayLike, cause: str) -> None:
    """Raise an error for the first bad cell, if there is one."""
    rows = np.flatnonzero(bad)
    if len(rows):
        value = column.iloc[rows[0]]
        shown = "an empty cell" if value is None or value is pd.NA or value != value else repr(str(value)[:60])
        raise InputError(f"row {column.index[rows[0]]}, column {column.name!r}: {shown} {cause}")


def is_text(column: pd.Series) -> bool:
    """Whether the cells must be parsed."""
    return column.dtype.kind in "OSU"


def text(column: pd.Series) -> pa.Array:
    """The cells as Arrow strings."""
    is_arrow = isinstance(column.dtype, pd.ArrowDtype)
    return pa.array(column if is_arrow else column.astype("string[pyarrow]")).cast(pa.large_string())


def tidy(column: pd.Series) -> pa.Array:
    """Text without padding or typographic forms, and null for each way to say that a value is missing."""
    cells = text(column)
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), _MISSING), None, cells)


def matches(cells: pa.Array, pattern: str) -> Array:
    """Which cells match a regular expression. Missing ones do."""
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(True))


def decimal_mark(columns: Iterable[pd.Series], separator: str) -> str:
    """Whether the numbers of these columns are written with a decimal "point" or "comma"."""
    columns = [column for column in columns if is_text(column)]
    if any(len(column) > _SAMPLE for column in columns) and (mark := _shown_mark(c.iloc[:_SAMPLE] for c in columns)):
        return mark
    with_comma = [column for column in columns if holds(text(column), ",")]
    if not with_comma:
        return "point"
    if mark := _shown_mark(columns):
        return mark
    if separator == ";":  # Which is used because the comma is taken.
        return "comma"
    for column in with_comma:
        cells = tidy(column)
        either = matches(cells, _NUMBER["point"]) & ~matches(cells, "^[^,]*$")
        refuse(column, either, "may have a decimal comma or a thousands comma. Give --decimal comma or --decimal point")
    return "point"


def _shown_mark(columns: Iterable[pd.Series]) -> str | None:
    """The mark of most cells that can be read in only one way. Any that disagree are refused later."""
    lead = 0
    for cells in map(tidy, columns):
        lead += matches(cells, _NUMBER["point"]).sum() - matches(cells, _NUMBER["comma"]).sum()
    return "point" if lead > 0 else "comma" if lead < 0 else None


def holds(cells: pa.Array, part: str) -> bool:
    """Whether any cell has this in it."""
    return bool(pc.any(pc.match_substring(cells, part)).as_py())


def numbers(column: pd.Series, decimal: str) -> Floats:
    """A new float64 array, with NaN where a value is missing."""
    if not is_text(column):
        if column.dtype.kind not in "iuf":
            raise InputError(f"column {column.name!r} holds {column.dtype}, not real numbers")
        return np.asarray(column.to_numpy(np.float64, copy=True, na_value=np.nan))
    cells = text(column)
    with suppress(pa.ArrowInvalid):
        if decimal == "point":
            return np.array(cells.cast(pa.float64()))
        if not holds(cells, "."):
            return np.array(pc.replace_substring(cells, ",", ".").cast(pa.float64()))
    cells = tidy(column)
    other = "comma" if decimal == "point" else "point"
    fits, fits_other = matches(cells, _NUMBER[decimal]), matches(cells, _NUMBER[other])
    refuse(column, ~fits & ~fits_other, "is not a number")
    if not fits.all() and fits_other.all():  # A spreadsheet leaves alone a column that it took for text.
        decimal = other
    else:
        refuse(column, ~fits, f"has a decimal {other}, but other rows have decimal {decimal}s")
    cells = pc.replace_substring(pc.replace_substring_regex(cells, _GROUPING[decimal], ""), ",", ".")
    return np.array(cells.cast(pa.float64()))


def carried(column: pd.Series, decimal: str) -> Any:
    """A column of a text file that echotrack does not interpret: numbers if that loses nothing, or else its text."""
    cells = trimmed(column)
    plain = pc.replace_substring(cells, ",", ".") if decimal == "comma" else cells
    distinct = pc.unique(plain).drop_null()
    if matches(distinct, PLAIN_NUMBER).all():
        if len(distinct) and matches(distinct, r"^(0|-?[1-9]\d*)$").all():
            whole = plain.cast(pa.int64())
            return pd.Int64Dtype().__from_arrow__(whole) if whole.null_count else np.array(whole)
        if len(pc.unique(distinct.cast(pa.float64()))) == len(distinct):
            return np.array(plain.cast(pa.float64()))
    elif matches(distinct, "^(true|false)$").all() and not plain.null_count:
        return np.array(pc.equal(plain, "true"))
    return labels(cells)


def trimmed(column: pd.Series) -> pa.Array:
    """The cells without the spaces around them."""
    cells = pc.utf8_trim(text(column), " ")
    return pc.if_else(pc.equal(cells, ""), None, cells)


def labels(cells: pa.Array) -> Any:
    """The text that the user wrote, as pandas keeps it."""
    if holds(cells, "'"):
        cells = pc.replace_substring_regex(cells, f"(?s)^'{FORMULA}", r"\1")
    return cells.to_pandas().array
