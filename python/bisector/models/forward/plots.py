"""Drawing a forward path, alone or beside a bisector path."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bisector.foundations import plotting
from bisector.foundations.validation import Ints
from bisector.models.regression.path import GlmPath

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bisector.models.forward.path import LarsPath


def plot_path(path: LarsPath, ranking: Ints, ax: Axes | None, user_units: bool = False) -> Axes:
    """`ranking` has the columns to name, the most important first."""
    knots, several = path._knots, path.responses is not None
    columns = np.append(ranking, np.setdiff1d(knots.columns, ranking))
    place = np.zeros(len(path.column_names), np.intp)
    place[columns] = np.arange(len(columns))
    # Responses that were scaled for the path are drawn scaled, unless they must match another path.
    scales = path._scales if user_units or np.ptp(path._scales) == 0 else 1.0
    heights = np.zeros((knots.steps + 1, len(columns)))
    for step, values in enumerate(knots.values):
        scaled = values * scales
        heights[step, place[knots.columns[: len(values)]]] = (
            np.linalg.norm(scaled, axis=1) if several else scaled[:, 0]
        )
    travelled = np.append(0, np.abs(np.diff(heights, axis=0)).sum(axis=1).cumsum())
    names = [path.column_names[column] for column in columns]
    ylabel = "coefficient per standard deviation" + " (norm)" * several
    xlabel = "total distance moved from the empty model"
    return plotting.plot_paths(travelled, heights, names, range(len(ranking)), xlabel, ylabel, ax)


def plot_beside(path: LarsPath, other: GlmPath, axes: Sequence[Axes] | None) -> Sequence[Axes]:
    if not isinstance(other, GlmPath):
        raise TypeError(f"expected a path from glm_path, not {type(other).__name__}")
    if other.column_names != path.column_names:
        raise ValueError("the two paths must have the same columns")
    if axes is None:
        import matplotlib.pyplot as plt

        axes = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")[1]
    left, right = axes
    # Labels are placed for the vertical scale that they find, so a first drawing only settles it.
    ranking = other._solution.terms.columns(other._solution.terms_at(0))
    limits = np.array([other.plot(left).get_ylim(), plot_path(path, ranking, right, True).get_ylim()])
    for ax in axes:
        ax.clear()
        ax.set_ylim(limits.min(), limits.max())
    other.plot(left).set_title("Bisector path")
    plot_path(path, ranking, right, True).set_title(path._title())
    return axes
