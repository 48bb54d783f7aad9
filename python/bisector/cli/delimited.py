"""Splitting a CSV or TSV file into named columns. CleverCSV finds the delimiter, and Arrow parses."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bisector.cli.column_types import TELLING_ROWS

_SAMPLE_CHARACTERS = 1 << 15
_SAMPLE_LINES = 10  # at least
_BLOCK_BYTES = 1 << 24  # also the limit on one row


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    lines_above: int
    header_end: int
    decimal: str
    measured: list[str]  # the columns that start as plain numbers, not all whole


def read_delimited(
    file: Path, encoding: str, skip: int | None, needs_text: Callable[[str], bool]
) -> tuple[pa.Table, Layout]:
    """Columns of text, or of floats where every cell is plainly one or is empty, which is faster.

    `skip` is the number of lines above the header, or None to find it.
    """
    try:
        layout = _layout(_first_lines(file, encoding, skip or 0), skip)
        floats = [name for name in layout.measured if not needs_text(name)]
        return _cells(file, encoding, layout, floats), layout
    except LookupError:
        raise ValueError(f"--encoding: there is no text encoding named {encoding!r}") from None
    except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        if not isinstance(error, UnicodeError) and "UTF8" not in str(error):
            raise ValueError(f"the file cannot be read as CSV: {error}") from None
        raise ValueError(
            f"the file is not {encoding} text; save it as UTF-8, or give --encoding (cp1252, utf-16, ...)"
        ) from None


def _first_lines(file: Path, encoding: str, skip: int) -> list[str]:
    with io.TextIOWrapper(pa.input_stream(file), encoding, newline="") as text:
        lines = list(itertools.islice(text, skip, skip + _SAMPLE_LINES)) + text.readlines(_SAMPLE_CHARACTERS)
    if not any(line.strip("\ufeff \t\r\n") for line in lines):
        raise ValueError("the file is empty" + (f" below line {skip}" if skip else ""))
    if any("\0" in line for line in lines):
        raise ValueError("the file has NUL bytes, so it is not CSV text, or it needs --encoding utf-16")
    return [lines[0].removeprefix("\ufeff"), *lines[1:]]


def _layout(lines: list[str], skip: int | None) -> Layout:
    dialect = clevercsv.Sniffer().sniff("".join(lines), delimiters=[",", ";", "\t", "|"])
    delimiter = (dialect and dialect.delimiter) or ","
    if _is_one_column(lines):
        delimiter = ";"
    reader = csv.reader(lines, delimiter=delimiter)
    rows = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    filled = [sum(map(bool, row)) for row, _ in rows]
    # A title fills few cells, even where a spreadsheet has padded it to the table's width.
    usual = statistics.median_high([count for count in filled if count] or [0])
    header = 0 if skip is not None else next((i for i, count in enumerate(filled) if count > usual / 2), 0)
    names, end = rows[header]
    above = (skip or 0) + (rows[header - 1][1] if header else 0)
    if skip is None and all(re.fullmatch(r"[-+.,\d]*([eE][-+]?\d+)?", name) for name in names):
        raise ValueError(
            f"line {above + 1} holds no column names; add a header, or give --skip {above} if it is one"
        )
    data = [row for row, _ in rows[header + 1 :]]
    decimal = _decimal_mark([cell for row in data for cell in row], delimiter)
    return Layout(delimiter, names, above, (skip or 0) + end, decimal, _measured(names, data, decimal))


def _measured(names: list[str], rows: list[list[str]], decimal: str) -> list[str]:
    plain = re.compile(rf"([-+]?\d*[{decimal}]?\d+([eE][-+]?\d+)?)?").fullmatch
    columns = zip(*(row for row in rows[:TELLING_ROWS] if len(row) == len(names)), strict=True)
    return [
        name
        for name, cells in zip(names, columns, strict=False)
        if name
        and all(map(plain, cells))
        and any(float(cell.replace(",", ".")) % 1 for cell in cells if cell)
    ]


def _is_one_column(lines: list[str]) -> bool:
    """One name above numbers. With no delimiter in the file, a decimal comma would pass for one."""
    name, *cells = filter(None, map(str.strip, lines))
    return not re.search(r"[,;\t|]", name) and all(re.fullmatch(r"[-+]?\d+(,\d+)?", cell) for cell in cells)


def _decimal_mark(cells: list[str], delimiter: str) -> str:
    """1,234 proves nothing, since its comma may mark thousands. Among semicolons, nor does 1.234.

    In doubt it gives the other mark, so that such a number is refused.
    """
    numbers = [cell for cell in cells if re.fullmatch(r"[-+]?(\d+,|\d*\.)\d+([eE][-+]?\d+)?", cell)]
    proofs = "".join(cell for cell in numbers if not re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell))
    doubtful_point = delimiter == ";" and "." in "".join(numbers) and "." not in proofs
    return "," if "," in proofs or doubtful_point else "."


def _cells(file: Path, encoding: str, layout: Layout, floats: list[str]) -> pa.Table:
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(layout.delimiter, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    for parsed in [floats, []] if floats else [[]]:
        with contextlib.suppress(pa.ArrowInvalid):
            return _parse(file, encoding, layout, parsed, None)
    try:
        return _parse(file, encoding, layout, [], on_ragged)
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise ValueError(
            f"the header (line {layout.lines_above + 1}) has {len(layout.names)} fields, but the row "
            f"{ragged[0].text[:60]!r} has {ragged[0].actual_columns}; correct the row, or give --skip "
            "if the header is on another line"
        ) from None


def _parse(
    file: Path, encoding: str, layout: Layout, floats: list[str], on_ragged: Callable[..., str] | None
) -> pa.Table:
    reading = pyarrow.csv.ReadOptions(
        skip_rows=layout.header_end,
        column_names=layout.names,
        encoding=encoding,
        block_size=_BLOCK_BYTES,
        use_threads=on_ragged is None,  # Arrow's threads must not hold a Python function when Python exits.
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
    )
    converting = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(layout.names, pa.string()) | dict.fromkeys(floats, pa.float64()),
        null_values=[""],
        decimal_point=layout.decimal,
    )
    table = pyarrow.csv.read_csv(file, reading, parsing, converting)
    # A quote left open in the last column takes in the rows below it, and still leaves a full row.
    last = table.column(-1)
    for cell in [] if layout.names[-1] in floats else last.filter(pc.match_substring(last, "\n")).to_pylist():
        if cell.split("\n")[1].count(layout.delimiter) == len(layout.names) - 1:
            raise ValueError(f"the quote before {cell[:40]!r} is not closed on its row")
    return table
