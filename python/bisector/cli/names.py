"""Matching the names typed on the command line to a file's columns."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Iterable, Sequence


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


def may_match(column: str, names: Iterable[str]) -> bool:
    """True of every column that `match_columns` would give for these names, and of few others."""
    return any(_loose(column) in _loose(name) for name in names)


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def listed(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _loose(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
