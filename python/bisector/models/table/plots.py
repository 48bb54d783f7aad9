"""The mosaic, and what the plot of a path shows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector.foundations import plotting
from bisector.foundations.validation import Floats, Ints
from bisector.models.table.coding import Coding
from bisector.models.table.table import Table, Term, margin, pearson_residuals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PLOTTED_STEPS = 100
SIDES = ("bottom", "left", "top", "right")  # where each of a mosaic's factors is labelled
GAP_SHARES = (0.06, 0.06, 0.05, 0.05)  # of a tile's length, between all its parts
USUAL_TILES, MOST_TILES = 150, 10_000


def spread_steps(x: Floats) -> Ints:
    """All steps or, of a long path, some that are spread both along x and through the steps."""
    if len(x) <= MOST_PLOTTED_STEPS:
        return np.arange(len(x))
    along = np.searchsorted(-x, np.linspace(-x[0], 0, MOST_PLOTTED_STEPS // 2))
    return np.union1d(along, np.linspace(0, len(x) - 1, MOST_PLOTTED_STEPS // 2).astype(np.intp))


def interaction_sizes(coding: Coding, thetas: Floats, terms: Sequence[Term]) -> Floats:
    """Rows of theta by terms: the root mean square of the term's part in an analysis of variance of the log
    means. Unlike the parameters, it does not depend on the baselines.
    """
    effects = {term: np.zeros((len(thetas), len(coding.terms[term]))) for term in terms}
    for term, coordinates in coding.terms.items():
        block = thetas[:, coordinates].reshape(len(thetas), *(coding.shape[axis] - 1 for axis in term))
        averages = {term: block}
        for axis in term:  # a parameter adds its average over other factors to every term that it contains
            for part, values in list(averages.items()):
                rest = tuple(other for other in part if other != axis)
                averages[rest] = values.sum(axis=1 + part.index(axis)) / coding.shape[axis]
        for part in averages.keys() & effects.keys():
            effects[part] += averages[part].reshape(len(thetas), -1)
    sizes = np.zeros((len(thetas), len(terms)))
    for column, term in enumerate(terms):
        block = effects[term].reshape(len(thetas), *(coding.shape[axis] - 1 for axis in term))
        block = np.pad(block, [(0, 0)] + [(1, 0)] * len(term))
        for axis in range(1, block.ndim):
            block -= block.mean(axis=axis, keepdims=True)
        sizes[:, column] = np.sqrt(np.square(block).reshape(len(thetas), -1).mean(axis=1))
    return sizes


def plot_mosaic(table: Table, fitted: Floats, factors: Any, ax: Axes | None) -> Axes:
    from matplotlib.collections import PolyCollection

    axes = _mosaic_axes(table, factors)
    counts = margin(table.counts, axes)
    low, high = mosaic_tiles(counts)
    residuals = pearson_residuals(counts, margin(fitted, axes))
    corners = np.stack([low, np.stack([high[0], low[1]]), high, np.stack([low[0], high[1]])])
    shown = counts > 0
    # An empty cell has no area, so a dot carries its shade.
    dots = ~shown & (residuals != 0)
    style: dict[str, Any] = {
        "cmap": plotting.DIVERGING,
        "clim": (-4, 4),
        "edgecolor": "#555555",
        "linewidth": 0.5,
    }
    tiles = PolyCollection(list(np.moveaxis(corners[:, :, shown], -1, 0)), array=residuals[shown], **style)
    ax = plotting.axes(ax, (7.5, 6.0))
    ax.add_collection(tiles)
    x, y = ((low + high) / 2)[:, dots]
    ax.scatter(x, y, s=14, c=residuals[dots], clip_on=False, **style)
    ax.set(xlim=(-0.005, 1.005), ylim=(1.005, -0.005), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    for depth, axis in enumerate(axes):
        _label_side(ax, depth, table.names[axis], table.levels[axis], *_outermost(depth, counts, low, high))
    ax.figure.colorbar(tiles, ax=ax, label="Pearson residual", shrink=0.6, extend="both")
    return ax


def _mosaic_axes(table: Table, factors: Any) -> list[int]:
    shape = np.array(table.counts.shape)
    if factors is None:
        axes = list(range(np.clip((np.cumprod(shape) <= USUAL_TILES).sum(), 2, len(SIDES))))
    else:
        axes = [table.axis("factors", factor) for factor in ([factors] if np.isscalar(factors) else factors)]
    if not 1 <= len(set(axes)) == len(axes) <= len(SIDES) or shape[axes].prod() > MOST_TILES:
        raise ValueError(
            f"a mosaic shows 1 to {len(SIDES)} different factors, and up to {MOST_TILES:,} cells"
        )
    return axes


def mosaic_tiles(counts: Floats) -> tuple[Floats, Floats]:
    """The low and the high corners: x and y, by cells. Factors split the width and the height in turn."""
    low, size = np.zeros(2), np.ones(2)
    for depth, levels in enumerate(counts.shape):
        parts = margin(counts, range(depth + 1))
        totals = parts.sum(axis=-1, keepdims=True)
        shares = np.divide(parts, totals, out=np.full(parts.shape, 1 / levels), where=totals > 0)
        low, size = (np.repeat(values[..., None], levels, axis=-1) for values in (low, size))
        side, gaps = depth % 2, GAP_SHARES[depth] * min(1, (levels - 1) / 2)
        before = (1 - gaps) * (shares.cumsum(axis=-1) - shares) + gaps * np.linspace(0, 1, levels)
        low[side] += before * size[side]
        size[side] *= (1 - gaps) * shares
    return low, low + size


def _outermost(depth: int, counts: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
    """Along a factor's side: where its tiles start and end in the nearest strips that are not empty, and
    their counts.
    """
    side = depth % 2
    along, across = list(range(side, depth, 2)), list(range(1 - side, depth, 2))
    shape = [math.prod(counts.shape[axis] for axis in axes) for axes in (along, across, [depth])]
    order = [*along, *across, *range(depth, counts.ndim)]
    inwards = -1 if SIDES[depth] in ("bottom", "right") else 1
    starts, ends, totals = (
        values.transpose(order).reshape(*shape, -1)[:, ::inwards]
        for values in (low[side], high[side], counts)
    )
    nearest = np.arange(shape[0]), totals.any(axis=(2, 3)).argmax(axis=1)
    return starts[nearest].min(-1).ravel(), ends[nearest].max(-1).ravel(), totals[nearest].sum(-1).ravel()


def _label_side(
    ax: Axes, depth: int, name: str, levels: Sequence[Any], starts: Floats, ends: Floats, totals: Floats
) -> None:
    """Labels that would overlap are left out, the narrowest tiles' first."""
    side = depth % 2
    centres, texts = (starts + ends) / 2, [plotting.plain(level, 14) for level in levels]
    labels = [texts[i % len(texts)] for i in range(len(centres))]
    widths = np.array([0.03 if side else 0.014 * (len(label) + 1) for label in labels])
    placed: list[int] = []
    for i in np.argsort(starts - ends + (totals == 0), kind="stable"):
        if (abs(centres[placed] - centres[i]) >= (widths[placed] + widths[i]) / 2).all():
            placed.append(int(i))
    placed.sort()
    holder = ax if depth < 2 else ax.secondary_yaxis("right") if side else ax.secondary_xaxis("top")
    holder.spines[:].set_visible(False)
    ruler = holder.yaxis if side else holder.xaxis
    ruler.set_ticks(centres[placed], [labels[i] for i in placed], fontsize=8)
    ruler.set_tick_params(length=0)
    ruler.set_label_text(plotting.plain(name))
