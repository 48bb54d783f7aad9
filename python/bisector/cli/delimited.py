"""Splitting a CSV or TSV file into named columns. CleverCSV finds the delimiter, and Arrow parses."""

from __future__ import annotations

import csv
import functools
import io
import itertools
import re
import statistics
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from bisector.cli.column_types import TELLING_ROWS, Cells, has_na_among_numbers, may_hold, plain_number
from bisector.cli.names import is_among
from bisector.cli.terminal import tell

_SAMPLE_CHARACTERS = 1 << 15
_SAMPLE_LINES = 10  # at least
_BLOCK_BYTES = 1 << 24  # also the limit on one row
_BARE_IN_R = {"NA", "NaN", "Inf", "TRUE", "FALSE"}


def read_delimited(file: Path, options: Namespace, as_text: Sequence[str]) -> Cells:
    """`as_text` names the columns whose spelling matters, even if they hold numbers."""
    try:
        return _TextFile(file, options).cells(as_text)
    except LookupError:
        raise ValueError(f"--encoding: there is no text encoding named {options.encoding!r}") from None
    except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        cause = f"the file cannot be read as CSV: {error}"
        if ragged := re.search(r"Expected (\d+) columns, got (\d+): (.{,60})", cause, re.DOTALL):
            cause = f"the header has {ragged[1]} fields, but the row {ragged[3]!r} has {ragged[2]}; "
            cause += "correct the row or its quotes, or give --skip if the header is on another line"
        elif isinstance(error, UnicodeError) or "UTF8" in cause:
            cause = f"the file is not {options.encoding} text; give its --encoding (cp1252, utf-16, ...)"
        raise ValueError(cause) from None


class _TextFile:
    """A file, with the layout that its first lines and the command's options show."""

    def __init__(self, file: Path, options: Namespace) -> None:
        self.file, self.options, skip = file, options, options.skip or 0
        lines = _first_lines(file, options.encoding, skip)
        self.delimiter = _delimiter(lines)
        reader = csv.reader(lines, delimiter=self.delimiter)
        rows, ends = zip(*(([cell.strip() for cell in row], reader.line_num) for row in reader), strict=True)
        header = _header(rows) if options.skip is None else 0
        self.names, sample, self.header_end = rows[header], rows[header + 1 :], skip + ends[header]
        above = skip + (ends[header - 1] if header else 0)
        if options.skip is None and all(re.fullmatch(r"[-+.,\d]*([eE][-+]?\d+)?", n) for n in self.names):
            raise ValueError(f"line {above + 1} holds no column names; add them, or give --skip {above}")
        if above:
            tell(f"Took line {above + 1} as the header.")
        self.decimal = options.decimal or _decimal_mark(sample, self.delimiter)
        # R quotes all text and nothing else, so there a bare NA is missing, and a quoted one is a label.
        bare = re.sub(r'"[^"]*("|$)', "", "".join(lines[above - skip :]))
        from_r = set(re.findall(r"\b[^\W\d]+", bare)) <= _BARE_IN_R and re.search(r"\w", bare)
        if from_r and lines[-1][0] == '"' and {len(row) for row in sample[:2]} == {len(self.names) + 1}:
            self.names = ["", *self.names]  # write.table gives the row names no field in the header.
        whole = [row for row in sample[:TELLING_ROWS] if len(row) == len(self.names)]
        self.sample = list(zip(*whole, strict=True))  # by column
        with_na = [pa.chunked_array([column]) for column in self.sample if "NA" in column]
        shows_na = from_r or has_na_among_numbers(with_na, self.decimal)
        self.null = "NA" if shows_na and "" not in options.na else ""

    def cells(self, as_text: Sequence[str]) -> Cells:
        table, missing = self._read(as_text), self.options.na
        if "" not in missing and has_na_among_numbers(table.columns, self.decimal):
            if not self.null:  # Reading again tells NA from "NA", which is how readr writes the label.
                self.null = "NA"
                return self.cells(as_text)
            missing = [*missing, "NA"]  # It is quoted or padded even among numbers.
        self._refuse_open_quotes(table)
        if pc.any(self._is_blank(table[0])).as_py():
            table = table.filter(pc.invert(functools.reduce(pc.and_, map(self._is_blank, table.columns))))
        # Spreadsheets add nameless columns that are empty. R and pandas put row names in leading ones.
        kept = [i for i, n in enumerate(self.names) if n or not pc.all(self._is_blank(table[i])).as_py()]
        index = [f"column{i + 1}" for i in itertools.takewhile(lambda i: not self.names[i], kept)]
        table = table.select(kept).rename_columns([self.names[i] or f"column{i + 1}" for i in kept])
        return Cells(table, index, missing, self.decimal, na_is_unclear=not self.null and "" not in missing)

    def _read(self, as_text: Sequence[str]) -> pa.Table:
        """Columns of text, but measurements are floats where every cell is plainly one, which is faster."""
        plain, floats = re.compile(plain_number(self.decimal)).fullmatch, []
        for name, column in zip(self.names, self.sample, strict=False):
            cells = [cell for cell in column if cell not in {"", self.null}]
            measured = all(map(plain, cells)) and any(float(cell.replace(",", ".")) % 1 for cell in cells)
            if measured and name and not any(self.options.na) and not is_among(name, as_text):
                floats.append(name)
        try:
            return self._parse(floats)
        except pa.ArrowInvalid:  # A row is blank or ragged, or a later cell is no number.
            return self._read(as_text=self.names) if floats else self._parse([], skip_blank_rows=True)

    def _parse(self, floats: list[str], skip_blank_rows: bool = False) -> pa.Table:
        reading = ReadOptions(skip_rows=self.header_end, column_names=self.names, block_size=_BLOCK_BYTES)
        reading.encoding = self.options.encoding
        parsing = ParseOptions(delimiter=self.delimiter, newlines_in_values=True)
        if skip_blank_rows:
            parsing.invalid_row_handler = lambda row: "error" if row.text.strip(" \t,;|") else "skip"
            reading.use_threads = False  # Arrow's threads must not hold a Python function at exit.
        types = dict.fromkeys(self.names, pa.string()) | dict.fromkeys(floats, pa.float64())
        converting = ConvertOptions(column_types=types, null_values=[""], decimal_point=self.decimal)
        if self.null:
            converting.null_values = ["NA", " NA"]
            converting.strings_can_be_null, converting.quoted_strings_can_be_null = True, False
        return read_csv(self.file, reading, parsing, converting)

    def _refuse_open_quotes(self, table: pa.Table) -> None:
        """An open quote takes in all up to the next one. If that is in its column, the row seems whole."""
        last = len(self.names) - 1
        for i, cells in enumerate(table.columns):
            has_lines = may_hold(cells, b"\n") or may_hold(cells, b"\r")
            broken = cells.filter(pc.match_substring_regex(cells, "[\r\n]")) if has_lines else []
            for cell in [self.names[i], *(str(cell).rstrip("\r\n") for cell in broken)]:
                first, *below = (line.count(self.delimiter) for line in re.split(r"[\r\n]+", cell))
                holds_a_row = last in below or (len(below) == 1 and below[0] >= i)
                is_prose = 0 < cell.count(self.delimiter) == cell.count(f"{self.delimiter} ")
                if first >= last - i and holds_a_row and not is_prose:
                    raise ValueError(f"the quote before {cell[:40]!r} is not closed on its row")

    def _is_blank(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        if cells.type == "string":
            return pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(False)
        return pc.and_(cells.is_null(), self.null == "")


def _first_lines(file: Path, encoding: str, skip: int) -> list[str]:
    with io.TextIOWrapper(pa.input_stream(file), encoding, newline="") as text:
        lines = list(itertools.islice(text, skip, skip + _SAMPLE_LINES)) + text.readlines(_SAMPLE_CHARACTERS)
    if not any(line.strip("\ufeff \t\r\n") for line in lines):
        raise ValueError("the file is empty" + (f" below line {skip}" if skip else ""))
    if any("\0" in line for line in lines):
        raise ValueError("the file has NUL bytes, so it is not CSV text, or it needs --encoding utf-16")
    return [lines[0].removeprefix("\ufeff"), *lines[1:]]


def _delimiter(lines: list[str]) -> str:
    name, *cells = filter(None, map(str.strip, lines))
    if not re.search(r"[,;\t|]", name) and all(re.fullmatch(r"[-+]?\d+(,\d+)?", cell) for cell in cells):
        return ";"  # One name above numbers, whose decimal commas would pass for delimiters.
    dialect = clevercsv.Sniffer().sniff("".join(lines), delimiters=[",", ";", "\t", "|"])
    return (dialect and dialect.delimiter) or ","


def _header(rows: Sequence[list[str]]) -> int:
    """A title fills few cells, even where a spreadsheet has padded it to the table's width."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = statistics.median_high([count for count in filled if count] or [0])
    for i, row in enumerate(rows):
        if filled[i] > usual / 2 or (filled[i] == usual / 2 > 0 and row[-1] and not row[0]):
            return i  # Above an index, a header is blank, and so may be only half full.
    return 0


def _decimal_mark(rows: Sequence[list[str]], delimiter: str) -> str:
    """1,234 proves nothing, since its comma may mark thousands. Among semicolons, nor does 1.234.

    In doubt it gives the other mark, so that such a number is refused.
    """
    numbers = [c for row in rows for c in row if re.fullmatch(r"[-+]?(\d+,|\d*\.)\d+([eE][-+]?\d+)?", c)]
    proofs = "".join(cell for cell in numbers if not re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell))
    doubtful_point = delimiter == ";" and "." in "".join(numbers) and "." not in proofs
    return "," if "," in proofs or doubtful_point else "."
