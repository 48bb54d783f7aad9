"""A result as text or JSON, and a frame as CSV."""

from __future__ import annotations

import argparse
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bisector.cli.result import Result, Section
from bisector.cli.terminal import printable
from bisector.foundations.files import write_atomically
from bisector.paths.base import text_table

DESTINATIONS = ["report", "save", "output"]


def add_save_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--save", type=Path, metavar="MODEL.json", help="save the model, for bisector predict"
    )


def check_destinations(arguments: argparse.Namespace) -> None:
    """Refuse, before any work, to write into a missing folder or over another file of the same command."""
    files = {name: value.resolve() for name, value in vars(arguments).items() if isinstance(value, Path)}
    for name in DESTINATIONS:
        if name not in files:
            continue
        if not files[name].parent.is_dir():
            raise ValueError(f"--{name}: there is no folder {files[name].parent}")
        if files[name].is_dir():
            raise ValueError(f"--{name}: {files[name]} is a folder; name a file in it")
        if list(files.values()).count(files[name]) > 1:
            raise ValueError(f"--{name} would overwrite {files[name]}, which this command also uses")


def shown(value: Any) -> str:
    """One fact or cell, for people to read."""
    plain = _plain(value)
    if isinstance(plain, list):
        return ", ".join(map(shown, plain)) or "none"
    if isinstance(plain, bool):
        return "yes" if plain else "no"
    if isinstance(plain, float):
        return f"{plain:.1f}" if 1e5 <= abs(plain) < 1e12 else f"{plain + 0.0:.6g}"
    return "" if plain is None else str(plain)


def shown_columns(table: pd.DataFrame) -> list[tuple[list[str], bool]]:
    """Each column's heading and cells as text, and whether it holds numbers."""
    return [
        ([str(name), *map(shown, column.tolist())], column.dtype.kind in "iuf")
        for name, column in _flat(table).items()
    ]


def as_text(result: Result) -> str:
    if result.text is not None:
        return result.text.removesuffix("\n")
    blocks = [[result.title], *map(_section_lines, result.sections)]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in blocks if lines)


def _section_lines(section: Section) -> list[str]:
    width = max(map(len, section.facts), default=0) + 1
    lines = [f"{name + ':':<{width}} {shown(value)}" for name, value in section.facts.items()]
    lines += section.notes
    if section.table is not None:
        lines += [""] * bool(lines) + _table_lines(section.table)
    return [section.title, "-" * len(section.title), *lines] if lines else []


def _table_lines(table: pd.DataFrame) -> list[str]:
    columns = {printable(name): [*map(printable, cells)] for (name, *cells), _ in shown_columns(table)}
    return text_table(columns).split("\n")


def as_json(result: Result) -> str:
    document: dict[str, Any] = {"title": result.title}
    for section in result.sections:
        part = {_key(name): value for name, value in section.facts.items()}
        if section.notes:
            part["notes"] = section.notes
        if section.table is not None:
            part["table"] = _flat(section.table).to_dict("records")
        if part:
            document[_key(section.title)] = part
    return json.dumps(_plain(document), indent=2, allow_nan=False)


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = _flat(table)
    columns = [c if c.dtype.kind in "biuf" else c.astype(object).map(_inert) for _, c in table.items()]
    safe = pd.concat(columns, axis=1)
    # With CRLF as the terminator the writer quotes a lone CR too, which would otherwise start a new row.
    text = safe.to_csv(index=False, header=[_inert(str(name)) for name in table], lineterminator="\r\n")
    return text.replace("\r\n", "\n")


def write_csv(table: pd.DataFrame, file: Path) -> None:
    write_atomically(file, as_csv(table))


def _inert(value: Any) -> Any:
    risky = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
    return f"'{value}" if risky and not re.fullmatch(r"[+-]\d+(\.\d+)?", value) else value


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    is_row_count = table.index.names == [None] and table.index.dtype.kind in "iu"
    flat = table.reset_index(drop=is_row_count, allow_duplicates=True)
    while flat.columns.has_duplicates:  # Headings become keys, and a user's name may equal one of ours.
        flat.columns = flat.columns.where(~flat.columns.duplicated(), flat.columns.astype(str) + "_")
    return flat


def _key(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower()).strip("_")


def _plain(value: Any) -> Any:
    """The value in JSON's types. JSON has no NaN or infinity, so they become None and text."""
    if isinstance(value, np.ndarray | np.generic | pd.Index | pd.Series):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    if pd.isna(value):
        return None
    return value if isinstance(value, int | float | str) else str(value)
