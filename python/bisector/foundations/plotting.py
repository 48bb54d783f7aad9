"""The one plotting style. Matplotlib is imported only when something is drawn."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector.foundations.validation import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart under colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31")
POSITIVE, NEGATIVE = PALETTE[:2]
MUTED = "#B5B5B5"
DIVERGING = "RdBu"  # negative is red and positive is blue, as above
MOST_LABELS = 15
RADIUS_LABEL = "radius left to the smallest model"


def axes(ax: Axes | None, size: tuple[float, float] = (7.0, 4.5)) -> Axes:
    """The given axes, or new ones, in the house style."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(label: Any, longest: int = 32) -> str:
    """A user's label, shortened, and never read as mathematics."""
    text = " ".join(re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", str(label)).split())  # SVG cannot hold these
    if len(text) > longest:  # Each name in an edge or an interaction gets a share of the room.
        parts = re.split("( -- |:)", text)
        share = max(9, (longest - len("".join(parts[1::2]))) // len(parts[::2]))
        text = _shortened("".join(_shortened(part, share) for part in parts), longest)
    return text.replace("$", r"\$")


def _shortened(text: str, longest: int) -> str:
    """The middle goes, since related names tend to differ at one end."""
    return text if len(text) <= longest else f"{text[: (longest - 1) // 2]}…{text[-(longest // 2) :]}"


def plot_paths(
    x: Floats,
    values: Floats,
    labels: Sequence[Any],
    ranking: Sequence[int],
    xlabel: str,
    ylabel: str,
    ax: Axes | None,
) -> Axes:
    """One line per column of `values`. The first few in `ranking` are coloured, and named at the right."""
    from matplotlib.collections import LineCollection

    ax = axes(ax)
    named = list(ranking[:MOST_LABELS])
    rest = np.setdiff1d(np.arange(values.shape[1]), named)
    rows = np.unique(np.searchsorted(np.sort(x), np.linspace(x.min(), x.max(), 400)).clip(0, len(x) - 1))
    rows = np.argsort(x, kind="stable")[rows] if len(x) > 400 else np.arange(len(x))
    lines = [np.column_stack([x[rows], values[rows, column]]) for column in rest]
    ax.add_collection(
        LineCollection(lines, colors=MUTED, linewidths=0.6, rasterized=len(rest) * len(rows) > 5000)
    )
    colours = [PALETTE[i % len(PALETTE)] for i in range(len(named))]
    style = "-" if np.ptp(x) else "o"  # A path without length would not show as a line.
    for column, colour in zip(named, colours, strict=True):
        ax.plot(x, values[:, column], style, color=colour, linewidth=1.4, label=plain(labels[column]))
    ax.axhline(0, color="black", linewidth=0.6)
    ax.margins(x=0)
    ax.autoscale_view()
    ax.set(xlabel=xlabel, ylabel=ylabel)
    _label_ends(ax, values[np.argmax(x), named], [labels[column] for column in named], colours)
    return ax


def _label_ends(ax: Axes, ends: Floats, labels: Sequence[Any], colours: Sequence[str]) -> None:
    low, high = ax.get_ylim()
    heights = (ends - low) / (high - low)
    order = np.argsort(heights)
    # Pushing labels apart upwards and downwards, and averaging, keeps each cluster centred.
    gaps = 0.045 * np.arange(len(order))
    wanted = heights[order] - gaps
    spread = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
    for index, height in zip(order, spread.clip(0, 1 - gaps.max(initial=0)) + gaps, strict=True):
        ax.annotate(
            plain(labels[index]),
            (1, heights[index]),
            (1.04, height),
            xycoords="axes fraction",
            color=colours[index],
            fontsize=8,
            va="center",
            arrowprops={"arrowstyle": "-", "color": colours[index], "linewidth": 0.5, "relpos": (0, 0.5)},
        )


def ratio_axis(ax: Axes) -> None:
    """A logarithmic x axis with plain numbers on it."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

    ax.set_xscale("log")
    low, high = ax.get_xlim()
    if high / low < 8:
        ax.xaxis.set_major_locator(MaxNLocator(7))
    elif high / low < 1000:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
