"""Deciding whether a column holds numbers or labels, and refusing to guess when it is unclear."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Among numbers only. Among labels these are labels too.
_MISSING_NUMBERS = ["NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "#N/A", "."]
_MOST_NUMBERED_LABELS = 10
TELLING_ROWS = 100  # a fraction among these makes a column one of measurements
_DRESSED_NUMBER = (
    r"^[-+\x{2212}(]?\p{Sc}?\s?-?[.,]?\d[\d.,'\x{2019}\p{Zs}]*(?:[eE][-+]?\d+)?\p{Zs}?"
    r"(?:[%\p{Sc}]?[-)]?|(?P<unit>[\p{L}°‰/](?:[\p{L}°²³/. ]|m[23])*))$"
)
_CODE = r"^\d+(st|nd|rd|th)\b|^\d[A-Z]+$"  # such as 2nd and 4WD, whose letters are no unit

Column: TypeAlias = np.ndarray | pd.Categorical


class Cells(NamedTuple):
    """What a file holds, before its columns have their types."""

    table: pa.Table
    row_names: Sequence[str]  # the columns of the index
    missing: Sequence[str]  # what stands for a missing value
    decimal: str | None = None  # None if the file stores types
    na_is_unclear: bool = False


def plain_number(decimal: str) -> str:
    return rf"[-+]?(\d+([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"


def from_text(name: str, cells: pa.ChunkedArray, decimal: str, missing: Sequence[str]) -> Column:
    """Numbers if every cell that is not missing is one, and otherwise labels."""
    numbers = _numbers(cells, decimal) if {*missing} <= {"NA"} else None  # Most columns need no cleaning.
    if numbers is None:
        cleaned = _cleaned(cells, missing)
        numbers = _numbers(cleaned, decimal)
        if numbers is None:
            _refuse_spoiled_numbers(name, cleaned, decimal)
            return as_labels(cells, missing)
    if not np.array_equal(numbers[:TELLING_ROWS], np.round(numbers[:TELLING_ROWS]), equal_nan=True):
        return numbers
    if pc.any(pc.match_substring_regex(pc.unique(cells), r"^\s*0\d+\s*$")).as_py():  # codes, such as 01
        return as_labels(cells, missing)
    whole = np.array_equal(numbers, np.round(numbers)) and np.abs(numbers).max() < 2**53
    return numbers.astype(np.int64) if whole else numbers


def from_typed(name: str, cells: pa.ChunkedArray, missing: Sequence[str], factor: bool) -> Column:
    """A column keeps the type that it was stored or parsed with."""
    kind = cells.type
    if pa.types.is_nested(kind):
        raise ValueError(f"column {name!r} holds {kind}, not numbers or labels; leave it out with --ignore")
    if pa.types.is_dictionary(kind):
        return cells.to_pandas().array
    if factor or not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        return as_labels(cells.cast(pa.string()), missing)
    return (cells.cast(pa.float64()) if pa.types.is_decimal(kind) else cells).to_numpy()


def as_copy(cells: pa.ChunkedArray, decimal: str, missing: Sequence[str]) -> Column:
    """Text, unless it is numbers and stays as distinct. An identifier must not be rounded or refused."""
    labels = as_labels(cells, missing)
    try:
        values = from_text("", cells, decimal, missing)
    except ValueError:
        return labels
    if isinstance(values, pd.Categorical) or (np.abs(values) >= 2**53).any():
        return labels
    return values if len(pd.unique(values)) == len(labels.unique()) else labels


def as_labels(cells: pa.ChunkedArray, missing: Sequence[str]) -> pd.Categorical:
    """Levels are in order of value if they are all numbers, and otherwise in alphabetical order."""
    typed = cells.dictionary_encode().to_pandas().array
    tidy = typed.categories.astype(str).str.strip().str.normalize("NFC")  # An accent has two encodings.
    labels = pd.Categorical(tidy.where(~tidy.isin(["", *missing]))).take(typed.codes, allow_fill=True)
    levels = labels.categories.sort_values()
    values = pd.to_numeric(levels, errors="coerce")
    return labels.reorder_categories(levels if values.hasnans else levels[np.argsort(values, kind="stable")])


def may_hold(cells: pa.ChunkedArray, text: bytes) -> bool:
    """Searching a column's bytes is far quicker than searching its cells."""
    return cells.type == "string" and any(text in bytes(chunk.buffers()[2] or b"") for chunk in cells.chunks)


def has_na_among_numbers(columns: Sequence[pa.ChunkedArray], decimal: str) -> bool:
    parsed = (_numbers(_cleaned(cells, []), decimal) for cells in columns if may_hold(cells, b"NA"))
    return any(numbers is not None and not np.isnan(numbers).all() for numbers in parsed)


def _cleaned(cells: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(["", *missing, *_MISSING_NUMBERS])), None, cells)


def _numbers(cells: pa.ChunkedArray, decimal: str) -> np.ndarray | None:
    if decimal == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        cells[:100].cast(pa.float64())  # A failing cast is slow, so let labels fail on a few cells.
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _refuse_spoiled_numbers(name: str, cells: pa.ChunkedArray, decimal: str) -> None:
    """Measurements with a stray word or a unit among them must not turn into a factor unnoticed."""
    distinct = pc.unique(cells).drop_null()
    amounts = distinct.filter(pc.invert(pc.match_substring_regex(distinct, _CODE)))
    per_unit = pc.extract_regex(amounts, _DRESSED_NUMBER).drop_null().field("unit").to_pandas().value_counts()
    mostly_numbers = per_unit.max() > _MOST_NUMBERED_LABELS and per_unit.sum() > len(distinct) / 2
    if not mostly_numbers and per_unit.max() != len(distinct):
        return
    row = pc.index(pc.match_substring_regex(cells, f"^{plain_number(decimal)}$"), False).as_py()
    raise ValueError(
        f"column {name!r} looks numeric, but data row {row + 1} has {cells[row].as_py()[:40]!r}, "
        f"which is not a plain number with the decimal mark {decimal!r}; "
        "correct it, or give --decimal, --na, --factor or --ignore"
    )
