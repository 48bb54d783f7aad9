"""y above the plane of two predictors, seen from the side."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from bisector.foundations.plotting import PALETTE, axes, plain

TURN, ELEVATION = np.radians(-25), np.radians(28)  # Of the fit within the plane, and of the eye above it.


def draw_vectors(upper: np.ndarray, names: list[str], others: int, ax: Axes | None) -> Axes:
    """`upper` is triangular, and its columns are two predictors and y."""
    if not upper[:, 2].any():
        raise ValueError("the other predictors explain y exactly, so nothing is left to draw")
    ax = axes(ax)
    first, second, y = (upper / np.linalg.norm(upper, axis=0)).T
    fit, residual = y * [1, 1, 0], y * [0, 0, 1]
    screen = _projection(np.arctan2(y[1], y[0]))

    circle = np.linspace(0, 2 * np.pi, 120)
    plane = 1.08 * np.array([np.cos(circle), np.sin(circle), 0 * circle])
    ax.add_patch(Polygon((screen @ plane).T, facecolor="0.95", edgecolor="0.85", zorder=0))
    along_second = second * y[1] / second[1]
    for part in (along_second, fit - along_second):
        ax.plot(*screen @ np.array([0 * fit, part, fit]).T, color="0.5", linestyle="--", linewidth=0.8)
    back, up = (0.05 * side / max(np.linalg.norm(side), 0.05) for side in (-fit, residual))
    ax.plot(*screen @ (fit + np.array([back, back + up, up])).T, color="0.3", linewidth=0.8)

    for vector, name in [(first, names[0]), (second, names[1])]:
        _arrow(ax, np.zeros(2), screen @ vector, "0.25", name)
    _arrow(ax, np.zeros(2), screen @ y, PALETTE[0], names[2])
    _arrow(ax, np.zeros(2), screen @ fit, PALETTE[1], "fit")
    _arrow(ax, screen @ fit, screen @ y, PALETTE[2], "")
    _label(ax, screen @ (fit + residual / 2), np.array([1.0, 0.0]), PALETTE[2], "residual")

    cosine = np.linalg.norm(fit)
    angle = np.degrees(np.arctan2(y[2], cosine))
    title = f"{angle:.1f}° to the plane: {'partial ' * bool(others)}R² = {cosine**2:.3f}"
    ax.set(xlim=(-1.3, 1.45), ylim=(-0.65, 1.0), aspect="equal")
    if others:
        title += f"\nwith {others} other {'predictor' if others == 1 else 'predictors'} projected out"
    ax.set_title(title)
    ax.set_axis_off()
    return ax


def _projection(fit_direction: float) -> np.ndarray:
    cosine, sine = np.cos(TURN - fit_direction), np.sin(TURN - fit_direction)
    depth = np.sin(ELEVATION)
    return np.array([[cosine, -sine, 0], [depth * sine, depth * cosine, np.cos(ELEVATION)]])


def _arrow(ax: Axes, start: np.ndarray, end: np.ndarray, colour: str, name: str) -> None:
    style = {"arrowstyle": "-|>", "color": colour, "linewidth": 1.8, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", tuple(end), tuple(start), arrowprops=style)
    _label(ax, end, end - start, colour, name)


def _label(ax: Axes, point: np.ndarray, outwards: np.ndarray, colour: str, name: str) -> None:
    heading = np.arctan2(outwards[1], outwards[0])
    right, up = np.cos(heading), np.sin(heading)
    ax.annotate(
        plain(name, 20),
        tuple(point),
        (5 * right, 5 * up),
        textcoords="offset points",
        color=colour,
        horizontalalignment=("right", "center", "left")[1 + round(right)],
        verticalalignment=("top", "center", "bottom")[1 + round(up)],
    )
