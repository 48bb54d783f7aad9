"""A result as one self-contained HTML page."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable
from html import escape
from pathlib import Path

from bisector.cli.output import Result
from bisector.foundations.files import write_atomically

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
p, dd { overflow-wrap: anywhere }
h2 { border-bottom: 1px solid #d0d7de; margin-top: 2.5rem }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.1rem 1.5rem }
dt, figcaption, .rows { color: #59636e }
dd { margin: 0 }
figure { margin: 1.5rem 0 }
img { max-width: 100% }
.table { max-height: 36rem; width: fit-content; max-width: 100%; overflow: auto }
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
        parts.append(section.html([_figure(*figure) for figure in section.figures.items()]))
    write_atomically(file, "\n".join([*parts, "</html>\n"]))


def _figure(caption: str, draw: Callable[[], object]) -> str:
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")  # Opens no window, and needs no display.
    image = io.BytesIO()
    # Text is left for the browser to set, since Matplotlib's font lacks many scripts. The salt and the
    # missing date make the same data give the same page.
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bisector"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        draw()
        plt.gcf().savefig(image, format="svg", dpi=192, bbox_inches="tight", metadata={"Date": None})
    plt.close()
    source = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
    picture = f'<img src="{source}" alt="{escape(caption)}">'
    return f"<figure><figcaption>{escape(caption)}</figcaption>{picture}</figure>"
