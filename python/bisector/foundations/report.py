"""One titled part of a result, and how it reads as text and as HTML."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

_ROWS_IN_VIEW = 18


@dataclass(frozen=True)
class Section:
    """A command's JSON takes its keys from titles and the names of facts, so keep them fixed.

    facts: numbers, text, None, or lists of these, by name.
    notes: whole sentences.
    table: columns by their headings; or a frame, whose index is shown unless it is an unnamed row count.
    figures: by caption, functions that each draw a new pyplot figure. Only a command's report calls them.
    """

    title: str
    facts: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    table: Any = None
    figures: Mapping[str, Callable[[], object]] = field(default_factory=dict)

    def columns(self) -> dict[str, list[Any]]:
        table = flat(self.table) if hasattr(self.table, "index") else self.table or {}
        return {str(name): plain(column) for name, column in table.items()}

    def text(self, most_rows: int | None = None) -> str:
        width = max(map(len, self.facts), default=0) + 1
        lines = [f"{name + ':':<{width}} {shown(value)}" for name, value in self.facts.items()]
        lines += self.notes
        cells = {printable(name): [printable(shown(v)) for v in c] for name, c in self.columns().items()}
        if cells:
            lines += ([""] if lines else []) + text_table(cells, most_rows, keep_start=True).split("\n")
        return "\n".join(map(printable, [self.title, "-" * len(self.title), *lines])) if lines else ""

    def html(self, figures: Sequence[str] = ()) -> str:
        facts = "".join(
            f"<dt>{escape(name)}</dt><dd>{escape(shown(v))}</dd>" for name, v in self.facts.items()
        )
        parts = [f"<h2>{escape(self.title)}</h2>", f"<dl>{facts}</dl>" if facts else ""]
        parts += [*(f"<p>{escape(note)}</p>" for note in self.notes), *figures, _html_table(self.columns())]
        return "\n".join(filter(None, parts))


class Summary(str):
    """Text that a prompt shows as it would be printed, and a notebook as a table."""

    section: Section

    @classmethod
    def of(cls, section: Section, most_rows: int | None = None) -> Summary:
        summary = cls(section.text(most_rows))
        summary.section = section
        return summary

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    def _repr_html_(self) -> str:
        return self.section.html()


def _html_table(columns: dict[str, list[Any]]) -> str:
    cells = []
    for heading, values in columns.items():
        style = ' class="number"' if all(type(v) in (int, float) or v is None for v in values) else ""
        cells.append(
            [f"<th{style}>{escape(heading)}</th>", *(f"<td{style}>{escape(shown(v))}</td>" for v in values)]
        )
    rows = [f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True)]
    # Many browsers hide the scroll bar, and a long table would then seem to end where its box does.
    count = f'<p class="rows">{len(rows) - 1:,} rows</p>' if len(rows) > _ROWS_IN_VIEW + 1 else ""
    return "\n".join([f'{count}<div class="table"><table>', *rows, "</table></div>"]) if rows else ""


def text_table(columns: dict[str, list[str]], most: int | None = None, keep_start: bool = False) -> str:
    """Aligned text. Numbers go right. Past `most` rows, the early middle is left out, or the late."""
    rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    if most is not None and len(rows) > most + 2:
        head = most - 2 if keep_start else 2
        rows = [*rows[: head + 1], ["..."] * len(columns), *rows[head - most :]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    numeric = [
        all(cell.lstrip("<-")[:1] in "0123456789" or cell in ("inf", "nan") for cell in cells)
        for cells in columns.values()
    ]
    return "\n".join(
        "  ".join(
            c.rjust(w) if right else c.ljust(w) for c, w, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in rows
    )


def printable(text: str) -> str:
    """Spell out control characters, so that a label can neither break a line nor drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def shown(value: Any) -> str:
    """One fact or cell, for people to read."""
    value = plain(value)
    if isinstance(value, list):
        return ", ".join(map(shown, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.1f}" if 1e5 <= abs(value) < 1e12 else f"{value + 0.0:.6g}"
    return "" if value is None else str(value)


def plain(value: Any) -> Any:
    """The value in JSON's types. Whatever is missing becomes None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, int | float | str | None):
        return None if isinstance(value, float) and math.isnan(value) else value
    return None if str(value) in ("<NA>", "NaT") else str(value)


def flat(table: Any) -> Any:
    is_row_count = table.index.names == [None] and table.index.dtype.kind in "iu"
    flat = table.reset_index(drop=is_row_count, allow_duplicates=True)
    while flat.columns.has_duplicates:  # Headings become keys, and a user's name may equal one of ours.
        flat.columns = flat.columns.where(~flat.columns.duplicated(), flat.columns.astype(str) + "_")
    return flat
