"""Drawing a forward path, alone or beside a bisector path."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bisector.foundations import plotting
from bisector.foundations.validation import Floats, Ints
from bisector.models.forward.knots import Knots
from bisector.models.regression.path import GlmPath

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_path(
    knots: Knots, column_names: list[str], scales: Floats | float, ranking: Ints, ax: Axes | None
) -> Axes:
    """`ranking` has the columns to name, the most important first."""
    several = knots.values[0].shape[1] > 1
    columns = np.append(ranking, np.setdiff1d(knots.columns, ranking))
    place = np.zeros(len(column_names), np.intp)
    place[columns] = np.arange(len(columns))
    heights = np.zeros((knots.steps + 1, len(columns)))
    for step, values in enumerate(knots.values):
        scaled = values * scales
        heights[step, place[knots.columns[: len(values)]]] = (
            np.linalg.norm(scaled, axis=1) if several else scaled[:, 0]
        )
    travelled = np.append(0, np.abs(np.diff(heights, axis=0)).sum(axis=1).cumsum())
    names = [column_names[column] for column in columns]
    ylabel = "coefficient per standard deviation" + (" (norm)" if several else "")
    xlabel = "total distance moved from the empty model"
    return plotting.plot_paths(travelled, heights, names, range(len(ranking)), xlabel, ylabel, ax)


def plot_beside(
    draw: Callable[[Ints, Axes], Axes], title: str, other: GlmPath, axes: Sequence[Axes] | None
) -> Sequence[Axes]:
    if axes is None:
        import matplotlib.pyplot as plt

        axes = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")[1]
    left, right = axes
    # Labels are placed for the vertical scale that they find, so a first drawing only settles it.
    ranking = other._solution.terms.columns(other._solution.terms_at(0))
    limits = np.array([other.plot(left).get_ylim(), draw(ranking, right).get_ylim()])
    for ax in axes:
        ax.clear()
        ax.set_ylim(limits.min(), limits.max())
    other.plot(left).set_title("Bisector path")
    draw(ranking, right).set_title(title)
    return axes
