"""Markdown tables, and their place in docs/benchmarks.md."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count

from bench.harness.session import Bench


@dataclass(frozen=True)
class Table:
    """`rows` are dictionaries by column heading, and may come from a generator. None is an empty cell."""

    title: str
    caption: str
    rows: Iterable[dict[str, Any]]


def seconds(value: float) -> str:
    return f"{_cell(value * 1000)} ms" if value < 0.1 else f"{_cell(value)} s"


def markdown(table: Table) -> str:
    """Render the table, and print each row as it is measured."""
    print(f"\n{table.title}", flush=True)
    rows = []
    for row in table.rows:
        rows.append({heading: _cell(value) for heading, value in row.items()})
        print("  " + "; ".join(f"{heading}: {cell}" for heading, cell in rows[-1].items()), flush=True)
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [headings, ["---"] * len(headings), *([row.get(h, "") for h in headings] for row in rows)]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else "Not measured."
    return f"### {table.title}\n\n{table.caption}\n\n{body}"


def provenance(suite: str, bench: Bench) -> str:
    from bisector import _core

    (processor, *_) = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["a processor"]
    ours = [f"Python {platform.python_version()}", *(f"{n} {version(n)}" for n in ["numpy", "scipy"])]
    text = (
        f"Measured by `python -m bench {suite}` on {cpu_count()} cores of {processor} "
        f"({platform.machine()}, {_core.instruction_set()} kernels), with "
        f"{', '.join(ours + sorted(bench.versions))}."
    )
    if bench.absent:
        text += f" Skipped, because the data were absent: {', '.join(sorted(bench.absent))}."
    return text


def replace_part(page: Path, suite: str, text: str) -> None:
    """Put `text` between the suite's markers, which are added at the end if the page has none."""
    begin, end = f"<!-- begin {suite} -->", f"<!-- end {suite} -->"
    old = page.read_text(encoding="utf-8")
    if begin not in old:
        old += f"\n{begin}\n{end}\n"
    before, after = old[: old.index(begin)], old[old.index(end) :]
    page.write_text(f"{before}{begin}\n\n{text}\n\n{after}", encoding="utf-8")


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)
