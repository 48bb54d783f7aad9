"""What a command returns, as text or JSON; and a frame as CSV."""

from __future__ import annotations

import argparse
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bisector.foundations.files import write_atomically
from bisector.foundations.report import Section, flat, plain, printable

DESTINATIONS = ["report", "save", "output"]


@dataclass(frozen=True)
class Result:
    """It holds no timing and no file name, so the same data give the same output.

    text: printed in place of the sections, by a command whose plain output is a file format such as CSV.
    """

    title: str
    sections: Sequence[Section]
    text: str | None = None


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


def as_text(result: Result) -> str:
    if result.text is not None:
        return result.text.removesuffix("\n")
    return "\n\n".join(
        filter(None, [printable(result.title), *(section.text() for section in result.sections)])
    )


def as_json(result: Result) -> str:
    document: dict[str, Any] = {"title": result.title}
    for section in result.sections:
        part = {_key(name): value for name, value in section.facts.items()}
        if section.notes:
            part["notes"] = section.notes
        if section.table is not None:
            columns = section.columns()
            part["table"] = [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ]
        if part:
            document[_key(section.title)] = part
    return json.dumps(_finite(plain(document)), indent=2, allow_nan=False)


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = flat(table)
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


def _key(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower()).strip("_")


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it becomes text."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and math.isinf(value) else value
