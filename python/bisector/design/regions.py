"""Which points an optimal design uses, over a plane of coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bisector.design.model import whole_number
from bisector.design.rasch import RaschModel, braces, coefficients
from bisector.design.saturated import optimal_vectors
from bisector.foundations.plotting import MUTED, PALETTE, axes, plain
from bisector.foundations.saving import pickled

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MOST_RULES, MOST_CELLS = 8, 10**6
MOST_NAMED_POINTS = 4


@pickled("design.OptimalityMap")
@dataclass(frozen=True, eq=False, repr=False)
class OptimalityMap:
    """The regions of a plane of coefficients in which the optimal designs draw on the same points.

    Attributes
    ----------
    model : RaschModel
    x_terms, y_terms : list of int
        The positions in beta that each axis sets.
    x_values, y_values : ndarray
    regions : ndarray of int, with a row per y value and a column per x value
        The region of each cell. Region 0 has the most cells.
    supports : ndarray of bool, with a row per region and a column per mask
        The points of greatest variance. No optimal design uses any other.
    """

    model: RaschModel
    x_terms: list[int]
    y_terms: list[int]
    x_values: np.ndarray
    y_values: np.ndarray
    regions: np.ndarray
    supports: np.ndarray

    def to_frame(self) -> pd.DataFrame:
        """One row per region: its description, its number of points, and its share of the cells."""
        import pandas as pd

        sizes = self.supports.sum(axis=1)
        columns = {
            "support": [self._described(support) for support in self.supports],
            "points": sizes,
            "saturated": sizes == len(self.model.beta),
            "share": np.bincount(self.regions.ravel()) / self.regions.size,
        }
        return pd.DataFrame(columns).rename_axis("region")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Colour the regions. Past the largest few, they share one grey."""
        from matplotlib.colors import ListedColormap, to_rgba
        from matplotlib.patches import Patch

        ax = axes(ax)
        labels = [
            f"{region.support} (saturated)" if region.saturated else region.support
            for region in self.to_frame()[: len(PALETTE)].itertuples()
        ]
        colours = list(PALETTE[: len(labels)])
        if len(self.supports) > len(labels):
            colours[-1], labels[-1] = MUTED, f"{len(self.supports) - len(labels) + 1} smaller regions"
        palette = ListedColormap([to_rgba(colour, 0.7) for colour in colours])
        ax.pcolormesh(
            self.x_values, self.y_values, self.regions, cmap=palette, vmin=-0.5, vmax=len(labels) - 0.5
        )
        patches = [Patch(facecolor=palette(i), label=plain(label, 48)) for i, label in enumerate(labels)]
        ax.legend(
            handles=patches, title="Points used", loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
        ax.set(xlabel=self._axis_label(self.x_terms), ylabel=self._axis_label(self.y_terms))
        return ax

    def _axis_label(self, terms: list[int]) -> str:
        named = [plain(f"β{braces(self.model.terms[term])}") for term in terms[:3]]
        return " = ".join([*named, "…"] if len(terms) > 3 else named)

    def __repr__(self) -> str:
        return self.to_frame().to_string(max_rows=20)

    def _described(self, support: np.ndarray) -> str:
        if support.all():
            return "all points"
        sizes = self.model.points(np.arange(len(support))).sum(axis=1)
        if len(support) > 4 and (support == np.isin(sizes, sizes[support])).all():
            return f"all with {', '.join(map(str, np.unique(sizes[support])))} rules on"
        for prefix, masks in [("all but ", np.flatnonzero(~support)), ("", np.flatnonzero(support))]:
            if len(masks) <= MOST_NAMED_POINTS:
                return prefix + " ".join(braces(self.model.rules_in(mask)) for mask in masks)
        return f"{support.sum()} points ({' + '.join(map(str, np.bincount(sizes[support])))} by size)"


def optimality_map(
    k: int = 2,
    order: int = 1,
    beta: ArrayLike | None = None,
    *,
    x: int | Sequence[int] = 1,
    y: int | Sequence[int] = 2,
    x_values: ArrayLike | None = None,
    y_values: ArrayLike | None = None,
    names: Sequence[str] | None = None,
) -> OptimalityMap:
    """Solve a Rasch model of at most 8 rules on a grid of two coefficients, and sort the cells by support.

    Parameters
    ----------
    k, order, beta, names
        The model; see `RaschModel`. `beta` gives the coefficients that do not vary.
    x, y : int or sequence of int
        The position in `beta` that each axis sets. Several positions share one value.
    x_values, y_values : array, optional
        Increasing. By default, 100 values from -3 to 3.
    """
    model = RaschModel(whole_number(k, "k", 1, MOST_RULES), order, beta, names)
    x_terms, x_grid = _axis("x", x, x_values, len(model.beta))
    y_terms, y_grid = _axis("y", y, y_values, len(model.beta))
    if set(x_terms) & set(y_terms):
        raise ValueError("x and y must set different coefficients")
    if len(x_grid) * len(y_grid) > MOST_CELLS:
        raise ValueError(f"the grid has over {MOST_CELLS:,} cells")
    regressors, cell = model.regressors(np.arange(2**k)), model.beta.copy()
    used = np.empty((len(y_grid), len(x_grid), 2**k), dtype=bool)
    for row, column in np.ndindex(used.shape[:2]):
        cell[x_terms], cell[y_terms] = x_grid[column], y_grid[row]
        used[row, column] = np.square(optimal_vectors(regressors, cell)).sum(axis=0) > 1 - 1e-6
    supports, labels, cells = np.unique(
        used.reshape(-1, 2**k), axis=0, return_inverse=True, return_counts=True
    )
    by_area = np.argsort(-cells, kind="stable")
    regions = np.argsort(by_area)[labels].reshape(used.shape[:2])
    return OptimalityMap(model, x_terms, y_terms, x_grid, y_grid, regions, supports[by_area])


def _axis(
    name: str, terms: int | Sequence[int], values: ArrayLike | None, p: int
) -> tuple[list[int], np.ndarray]:
    positions = [whole_number(term, name, 1, p - 1) for term in np.ravel(terms).tolist()]
    grid = np.linspace(-3, 3, 100) if values is None else coefficients(values, f"{name}_values")
    if not positions or len(grid) < 2 or (np.diff(grid) <= 0).any():
        raise ValueError(f"{name} needs a position in beta, and {name}_values two or more increasing values")
    return positions, grid
