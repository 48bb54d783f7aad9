"""What a command returns. Text, JSON and HTML are all rendered from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Section:
    """One titled part of a result. Titles and the names of facts become JSON keys, so keep them fixed.

    facts: numbers, text, None, or lists of these, by name.
    notes: whole sentences.
    table: its index is shown unless it is an unnamed row count.
    figures: by caption, functions that each draw a new pyplot figure. Only a report calls them.
    """

    title: str
    facts: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    table: pd.DataFrame | None = None
    figures: Mapping[str, Callable[[], object]] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """It holds no timing and no file name, so the same data give the same output.

    text: printed in place of the sections, by a command whose plain output is a file format such as CSV.
    """

    title: str
    sections: Sequence[Section]
    text: str | None = None
