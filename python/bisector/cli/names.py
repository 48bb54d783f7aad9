"""Matching the names typed on the command line to a file's columns."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import partial

from bisector.foundations import validation

listed = partial(validation.listed, most=12)
Names = Sequence[str | None]  # as options give them: None if one was not given


def match_column(name: str, columns: Iterable[str], option: str) -> str:
    """The column meant by `name`. Case, spaces and underscores matter only if they tell two columns apart."""
    columns = list(columns)
    if name in columns:
        return name
    alike = [column for column in columns if _loose(column) == _loose(name)]
    if len(alike) == 1:
        return alike[0]
    close = alike or difflib.get_close_matches(name, columns)
    hint = f"did you mean {' or '.join(map(repr, close))}?" if close else f"there are {listed(columns)}"
    raise ValueError(f"{option}: no column is named {name!r}; {hint}")


def match_columns(names: Iterable[str] | None, columns: Iterable[str], option: str) -> list[str]:
    """The columns meant by an option's values, each of which is a name or a comma-separated list of names."""
    columns = list(columns)
    parts = [part for name in names or [] for part in ([name] if name in columns else name.split(","))]
    return list(dict.fromkeys(match_column(part, columns, option) for part in parts if part))


def is_among(column: str, names: Names) -> bool:
    """Whether `match_columns` could give this column for these names. Unlike it, this refuses nothing."""
    if column in names:
        return True
    return _loose(column) in {_loose(part) for name in names if name for part in [name, *name.split(",")]}


def is_mentioned(column: str, formula: str) -> bool:
    return column in formula and bool(re.search(rf"(?<!\w){re.escape(column)}(?!\w)", formula))


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def _loose(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
