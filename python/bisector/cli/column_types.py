"""Deciding whether a column holds numbers or labels, and refusing to guess when it is unclear."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Among numbers only. Among labels these are labels too.
_MISSING_NUMBERS = ["NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "#N/A", "."]
_MOST_NUMBERED_LABELS = 10
TELLING_ROWS = 100  # a fraction among these makes a column one of measurements
_DRESSED_NUMBER = (
    r"^[-+\x{2212}(]?\p{Sc}?\s?-?[.,]?\d[\d.,'\x{2019}\p{Zs}]*([eE][-+]?\d+)?\p{Zs}?[%\p{Sc}]?[-)]?$"
)

Column: TypeAlias = np.ndarray | pd.Categorical


def from_text(name: str, cells: pa.ChunkedArray, decimal: str, missing: Sequence[str]) -> Column:
    """Numbers if every cell that is not missing is one, and otherwise labels."""
    numbers = None if missing else _numbers(cells, decimal)  # Most columns need no cleaning.
    if numbers is None:
        cleaned = _without(pc.utf8_trim_whitespace(cells), ["", *missing, *_MISSING_NUMBERS])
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
    """A Parquet column keeps the type that it was stored with."""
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
    tidy = (
        typed.categories.astype(str).str.strip().str.normalize("NFC")
    )  # An accent can be encoded in two ways.
    labels = pd.Categorical(tidy.where(~tidy.isin(["", *missing]))).take(typed.codes, allow_fill=True)
    levels = labels.categories.sort_values()
    values = pd.to_numeric(levels, errors="coerce")
    return labels.reorder_categories(levels if values.hasnans else levels[np.argsort(values, kind="stable")])


def _without(cells: pa.ChunkedArray, markers: Sequence[str]) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(cells, pa.array(markers)), None, cells)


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
    numeric = pc.sum(pc.match_substring_regex(distinct, _DRESSED_NUMBER)).as_py()
    if numeric < len(distinct) and numeric <= max(_MOST_NUMBERED_LABELS, len(distinct) / 2):
        return
    plain = rf"^[-+]?(\d+[{decimal}]?\d*|[{decimal}]\d+)([eE][-+]?\d+)?$"
    row = pc.index(pc.match_substring_regex(cells, plain), False).as_py()
    raise ValueError(
        f"column {name!r} looks numeric, but data row {row + 1} has {cells[row].as_py()[:40]!r}, "
        f"which is not a plain number with the decimal mark {decimal!r}; "
        "correct it, or give --decimal, --na, --factor or --ignore"
    )
