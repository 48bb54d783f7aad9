"""A result as one self-contained HTML page."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path

import pandas as pd

from bisector._files import write_atomically
from bisector.cli.output import shown, shown_columns
from bisector.cli.result import Result, Section

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { border-bottom: 1px solid #d0d7de; margin-top: 2.5rem }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.1rem 1.5rem }
dt, figcaption { color: #59636e }
dd { margin: 0; overflow-wrap: anywhere }
figure { margin: 1.5rem 0 }
img { max-width: 100% }
.table { max-height: 36rem; overflow: auto }
table { border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums }
th, td { padding: 0.2rem 0.75rem; text-align: left; border-bottom: 1px solid #eaeef2 }
th { position: sticky; top: 0; background: #f6f8fa }
.number { text-align: right; white-space: nowrap }
@media print { .table { max-height: none } }
</style>"""


def write_report(result: Result, file: Path) -> None:
    title = escape(result.title)
    parts = [_HEAD, f"<title>{title}</title>", f"<h1>{title}</h1>"]
    for section in result.sections:
        parts += _section(section)
    write_atomically(file, "\n".join([*parts, "</html>\n"]))


def _section(section: Section) -> Iterator[str]:
    yield f"<h2>{escape(section.title)}</h2>"
    if section.facts:
        facts = (f"<dt>{escape(name)}</dt><dd>{escape(shown(v))}</dd>" for name, v in section.facts.items())
        yield f"<dl>{''.join(facts)}</dl>"
    yield from (f"<p>{escape(note)}</p>" for note in section.notes)
    yield from (_figure(caption, draw) for caption, draw in section.figures.items())
    if section.table is not None:
        yield _table(section.table)


def _table(table: pd.DataFrame) -> str:
    columns = []
    for (heading, *cells), numeric in shown_columns(table):
        style = ' class="number"' if numeric else ""
        columns.append(
            [f"<th{style}>{escape(heading)}</th>", *(f"<td{style}>{escape(c)}</td>" for c in cells)]
        )
    rows = "\n".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
    return f'<div class="table"><table>\n{rows}\n</table></div>'


def _figure(caption: str, draw: Callable[[], object]) -> str:
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")  # Opens no window, and needs no display.
    draw()
    image = io.BytesIO()
    plt.gcf().savefig(image, format="png", dpi=192, bbox_inches="tight")
    plt.close()
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    picture = f'<img srcset="{source} 2x" alt="{escape(caption)}">'
    return f"<figure>{picture}<figcaption>{escape(caption)}</figcaption></figure>"
