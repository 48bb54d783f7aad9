"""Draws a network whose edges have signed weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector.foundations import plotting
from bisector.foundations.validation import Floats, Ints

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

MOST_NAMED = 60
MOST_PUSHES = 500
MOST_BY_DISTANCES = 300  # Kamada and Kawai's layout is the clearer, but too slow beyond this.


def plot_network(
    labels: Sequence[Any],
    edges: Sequence[tuple[int, int]] | Ints,
    weights: Sequence[float] | Floats,
    ax: Axes | None = None,
    legend: str | None = None,
) -> Axes:
    """`edges` are pairs of positions in `labels`. A weight's size sets the width, and its sign the colour.

    `legend` says what the weights are. A large network has only its best connected nodes named.
    """
    from matplotlib.collections import LineCollection

    pairs, values = np.asarray(edges, np.intp).reshape(-1, 2), np.asarray(weights, float)
    strengths = np.abs(values) / (np.abs(values).max(initial=0) or 1)
    side = float(np.clip(3 + 0.6 * np.sqrt(len(labels)), 4.5, 9))
    ax = plotting.axes(ax, (side, side))
    names, font = [plotting.plain(label, 18) for label in labels], 9 if len(labels) <= 25 else 7
    places, boxes = _layout(len(labels), pairs, strengths), _boxes(ax, names, font)
    if len(labels) <= MOST_NAMED:
        places, named = _apart(places, boxes), list(range(len(labels)))
    else:
        named = _best_connected(places, boxes, np.bincount(pairs.ravel(), minlength=len(labels)))
    scale = min(1.0, 5 / np.sqrt(len(labels)))
    weakest_first = np.argsort(strengths, kind="stable")
    lines = LineCollection(
        list(places[pairs[weakest_first]]),
        colors=list(np.where(values < 0, plotting.NEGATIVE, plotting.POSITIVE)[weakest_first]),
        linewidths=0.3 + 4.5 * scale * strengths[weakest_first],
        alpha=0.7,
        zorder=1,
    )
    ax.add_collection(lines)
    ax.scatter(places[:, 0], places[:, 1], s=max(6, 60 * scale**2), color="#333333", linewidths=0, zorder=2)
    box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": "#333333", "linewidth": 0.6}
    for node in named:
        ax.annotate(names[node], places[node], fontsize=font, ha="center", va="center", bbox=box, zorder=3)
    if legend and len(values):
        _add_legend(ax, values, legend)
    ax.margins(0.1 if len(labels) <= MOST_NAMED else 0.03)
    ax.set_axis_off()
    return ax


def _layout(count: int, pairs: Ints, strengths: Floats) -> Floats:
    """Within the unit square. Each connected part gets a square that grows with it, and these fill rows."""
    import networkx as nx

    graph = nx.empty_graph(count)
    graph.add_edges_from(
        (a, b, {"length": 2 - strength}) for (a, b), strength in zip(pairs.tolist(), strengths, strict=True)
    )
    parts = sorted(map(sorted, nx.connected_components(graph)), key=len, reverse=True)
    sides = np.sqrt([len(part) for part in parts]) * 1.5 - 0.5
    width = max(sides[0], np.sqrt(np.sum(sides**2)) * (0.8 if sides[0] ** 2 > np.sum(sides**2) / 2 else 1.2))
    places = np.zeros((count, 2))
    left = top = height = 0.0
    for part, side in zip(parts, sides, strict=True):
        if left + side > width + 1e-9:
            left, top, height = 0.0, top + height, 0.0
        places[part] = (side - 1) * _part_layout(graph.subgraph(part), part) + [left, top]
        left, height = left + side, max(height, side)
    return np.abs(places / np.maximum(places.max(axis=0), 1e-9) - [0, 1])  # rows run downwards


def _part_layout(graph: nx.Graph, nodes: list[int]) -> Floats:
    """Within the unit square."""
    import networkx as nx

    if len(nodes) <= 2:
        return np.array([[0.0, 0.0], [1.0, 1.0]])[: len(nodes)]
    found = nx.spring_layout(graph, seed=0)
    if len(nodes) <= MOST_BY_DISTANCES:
        found = nx.kamada_kawai_layout(graph, pos=found, weight="length")
    places = np.array([found[node] for node in nodes])
    # Mixing each coordinate with its rank opens up a crowded middle.
    ranks = places.argsort(axis=0).argsort(axis=0) / (len(nodes) - 1)
    share = min(0.7, len(nodes) / 300)
    return share * ranks + (1 - share) * (places - places.min(axis=0)) / np.ptp(places, axis=0).max()


def _boxes(ax: Axes, names: Sequence[str], font: int) -> Floats:
    """About the width and the height of each name, as shares of the drawing."""
    points = font * np.array([[0.62 * len(name) + 1, 2.0] for name in names])
    return points / (72 * np.array(ax.bbox.size) / ax.figure.dpi)


def _apart(places: Floats, boxes: Floats) -> Floats:
    """Moves nodes within the unit square until their names no longer overlap."""
    clearances, order = (boxes[:, None] + boxes) / 2, np.arange(len(places))
    nudge = 1e-9 * np.subtract.outer(order, order)[..., None]  # parts nodes that are exactly level
    for _ in range(MOST_PUSHES):
        offsets = places[:, None] - places + nudge
        overlaps = clearances - np.abs(offsets)
        touching = (overlaps > 0).all(axis=2) & ~np.eye(len(places), dtype=bool)
        if not touching.any():
            break
        # Pushing both ways at once lets a crowded column of names spread sideways.
        depths = (overlaps / clearances).min(axis=2) + 0.05
        pushes = (touching * depths)[..., None] * np.sign(offsets) * clearances[..., 1:]
        places = (places + 0.4 * pushes.sum(axis=1)).clip(0, 1)
    return places


def _best_connected(places: Floats, boxes: Floats, degrees: Ints) -> list[int]:
    """Those whose names leave room for each other."""
    named: list[int] = []
    for node in np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]:
        crowded = (2 * np.abs(places[named] - places[node]) < boxes[named] + boxes[node]).all(axis=1).any()
        if len(named) < MOST_NAMED / 2 and not crowded:
            named.append(node)
    return named


def _add_legend(ax: Axes, values: Floats, title: str) -> None:
    from matplotlib.lines import Line2D

    sides = [
        (values.max(), "up to", plotting.POSITIVE, 1),
        (values.min(), "down to", plotting.NEGATIVE, -1),
    ]
    handles = [
        Line2D([], [], color=colour, linewidth=2.5, label=f"{title} {words} {value:.2g}")
        for value, words, colour, sign in sides
        if sign * value > 0
    ]
    ax.legend(
        handles=handles, frameon=False, fontsize=8, ncols=2, loc="upper center", bbox_to_anchor=(0.5, 0)
    )
