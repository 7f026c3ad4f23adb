"""CSV and its relatives: find the header and the separator, and leave the parsing to Arrow."""

import csv
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from echotrack.aliases import Flags, Integers
from echotrack.errors import InputError
from echotrack.formats.tables import names
from echotrack.formats.tables.values import labels
from echotrack.formats.units import words

MOST_COLUMNS = 1000
MOST_TITLE_ROWS = 100
LONGEST_ROW = 1 << 20  # bytes
_FIGURES = re.compile(r"[-+]?[\d.,][-+\d.,:/ eETZ]*")  # a number or a time
_SEPARATORS = ",;\t| "


@dataclass(frozen=True)
class Header:
    """How a table is written. `skip` counts the lines before its first row."""

    separator: str
    headings: list[str]
    skip: int


def decode(data: bytes, encoding: str | None) -> str:
    """Text in the given encoding, or else in the form of Unicode that its first bytes show."""
    try:
        return data.decode(encoding or json.detect_encoding(data)).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a text encoding") from None
    except UnicodeDecodeError as error:
        row = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"row {row} is not {error.encoding} text. If this is a table, save it as UTF-8 "
            "or give its encoding, such as --encoding cp1252"
        ) from None


def _line_ends(text: str) -> Iterator[int]:
    return (match.end() for match in re.finditer(r"\r\n?|\n|\Z", text))


def after_lines(text: str, count: int) -> str:
    """The text without its first lines."""
    return text[next(islice(_line_ends(text), count - 1, None), len(text)) :]


def _fields(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = re.sub(r" +(?=[(\[])", "", line)  # A unit in brackets belongs to the name before it.
    try:
        fields = next(csv.reader([line.strip("\r\n").lstrip("#% ")], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [field.strip() for field in fields]


def find_header(text: str, kind: names.Kind, given: Mapping[str, str]) -> Header:
    """Read the header, and any row of units under it."""
    head = text[:LONGEST_ROW]
    ends = list(islice(_line_ends(head), MOST_TITLE_ROWS + 2))
    lines = [head[start:end] for start, end in pairwise([0, *ends])]
    best = _likeliest(lines, kind, given)
    headings, skip = list(labels(pa.array(best.headings))), best.skip
    if len(headings) > MOST_COLUMNS:
        raise InputError(f"it has {len(headings):,} columns, and the limit is {MOST_COLUMNS:,}")
    below = _fields(lines[skip], best.separator) if skip < len(lines) else []
    if len(below) == len(headings) and _are_units(below):
        headings, skip = list(map(names.with_unit, headings, below)), skip + 1
    for number, line in enumerate(lines[: best.skip - 1], 1):
        if len(above := _fields(line, best.separator)) == len(headings) > 1 and not line.startswith(("#", "%")):
            if number == best.skip - 1 and _are_units(above):
                headings = list(map(names.with_unit, headings, above))
            elif sum(bool(_FIGURES.fullmatch(field)) for field in above) > max(len(above) / 2, 1):
                raise InputError(f"row {number} looks like data, but lies above the header in row {best.skip}")
    names.interpret(headings, kind, given)  # What the header lacks explains more than any fault in the rows.
    return Header(best.separator, headings, skip)


def _likeliest(lines: list[str], kind: names.Kind, given: Mapping[str, str]) -> Header:
    """The first line that names the most known columns, with the separator that makes it do so."""
    mapped = [words(heading) for heading in given.values() if heading]

    def known(fields: list[str]) -> int:
        named = (field for field in fields[:MOST_COLUMNS] if field[:1].isalpha() or mapped)
        return sum(bool(names.meaning(field, kind)) or words(field) in mapped for field in named)

    best, header = (-1, False, False), None
    for number, line in enumerate(lines):
        for separator in _SEPARATORS if line.strip() else "":
            fields = _fields(line, separator)
            count = known(fields)
            # Prose has spaces too, so they separate only what nothing else does, and only above numbers.
            if separator == " " and (best[0] > 1 or not _fits(fields, lines[number + 1 : number + 3])):
                continue
            if (score := (count, len(fields) > 1, count > 0 and line[0] != "#")) > best:
                best, header = score, Header(separator, fields, number + 1)
        if best[0] > 1 and line[:1].isdigit():
            break
    if header is None or not header.headings:
        raise InputError("there is no table in it")
    return header


def _are_units(fields: list[str]) -> bool:
    spellings = ["".join(words(field)) for field in fields]
    has_units = bool(names.UNITS.intersection(spellings)) or not any(spellings)
    return has_units and not any(spelling[:1].isdigit() for spelling in spellings)


def _fits(fields: list[str], following: list[str]) -> bool:
    """Whether a row of as many fields, mostly numbers, follows."""
    rows = (line.split() for line in following)
    return any(len(row) == len(fields) < 2 * sum(cell[-1].isdigit() for cell in row) for row in rows)


def parse(text: str, header: Header, first_row: int) -> pd.DataFrame:
    """Rows of text cells, missing where empty, and indexed by their row in the file. Blank rows are left out."""
    separator, headings = header.separator, header.headings
    if separator == " ":
        text = re.sub(r"(?m)^ +| +(?= |\r?$)", "", text)
    elif " " in text and f'{separator} "' in text:
        text = re.sub(rf'("[^"]*")|(?<={re.escape(separator)}) +(?=")', r"\1", text)
    # Some writers end each row with a separator, or the header alone.
    width = len(_fields(text.lstrip("\r\n")[: LONGEST_ROW // 16].partition("\n")[0], separator))
    if not (width == len(headings) + 1 or (width == len(headings) - 1 and not headings[-1])):
        width = len(headings)
    table, rows = _read(text, separator, width, first_row)

    keep = ~_every_cell_is(table, [""] * width) & ~_every_cell_is(table, headings)  # Joined files repeat the header.
    table, rows = table.filter(keep), rows[keep]
    filled = [column.null_count < len(table) for column in table.columns]
    if any(filled[len(headings) :]):
        raise InputError(f"the rows have {width} values, but the header names {len(headings)}")
    used = [index for index, heading in enumerate(headings[:width]) if heading or filled[index]]
    cells = table.select(used).to_pandas(types_mapper=pd.ArrowDtype)
    cells.index, cells.columns = rows, [headings[index] for index in used]
    return cells


def _read(text: str, separator: str, width: int, first_row: int) -> tuple[pa.Table, Integers]:
    """The cells, and the number of each row. Comments are skipped, and any other row of the wrong width is refused."""
    numbered = [str(index) for index in range(width)]
    odd: list[pyarrow.csv.InvalidRow] = []

    def on_odd_row(row: pyarrow.csv.InvalidRow) -> str:
        odd.append(row)
        return "skip" if _is_filler(row.text, separator) else "error"

    try:
        # An open quote swallows the rest of the file, so a last, empty row shows that there was none.
        table = pyarrow.csv.read_csv(
            pa.BufferReader(f"{text}\n{separator * (width - 1)}\n".encode()),
            pyarrow.csv.ReadOptions(column_names=numbered, use_threads=False, block_size=LONGEST_ROW),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_odd_row
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(numbered, pa.large_string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        if not odd or _is_filler(odd[-1].text, separator):
            raise InputError(f"a quote is never closed, or a row is over {LONGEST_ROW:,} bytes long") from None
        row = odd[-1]
        if row.text.count('"') % 2:
            raise InputError(f"row {first_row + row.number - 1} opens a quote that is never closed") from None
        cause = "Is it cut off?" if row.actual_columns < width else f"Does a value hold a {separator!r} without quotes?"
        raise InputError(
            f"row {first_row + row.number - 1} has {row.actual_columns} values where {width} are expected: "
            f"{row.text[:80]!r}. {cause}"
        ) from None

    rows = first_row + np.arange(len(table) + len(odd))
    if not len(table) or table.column(width - 1)[-1].is_valid:
        raise InputError(f"row {rows[-1]} opens a quote that is never closed")
    return table, np.delete(rows, [row.number - 1 for row in odd])


def _is_filler(line: str, separator: str) -> bool:
    return line.lstrip().startswith("#") or not line.replace(separator, "").strip(" \t\r\n\x1a")


def _every_cell_is(table: pa.Table, texts: list[str]) -> Flags:
    """Which rows hold these texts, spaces aside."""
    same = np.ones(len(table), bool)
    for column, wanted in zip(table.columns, texts, strict=False):
        if not same.any():
            break
        cells = column if same.all() else column.filter(same)
        same[same.copy()] = np.asarray(pc.equal(pc.utf8_trim_whitespace(cells), wanted).fill_null(not wanted))
    return same
