"""One fitted log-linear model, as plain data."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector.foundations.network_plot import plot_network
from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats, as_frame, listed
from bisector.models.table import plots
from bisector.models.table.estimates import Estimates, Refit
from bisector.models.table.refit import Estimate
from bisector.models.table.table import (
    Table,
    Term,
    conditional_association,
    deviance_terms,
    margin,
    pearson_residuals,
)
from bisector.selection.criterion import Criterion
from bisector.selection.model import SelectedModel

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from matplotlib.axes import Axes


@saved("table model")
@dataclass(frozen=True, repr=False, eq=False)
class TableModel(SelectedModel):
    """A log-linear model, as `TablePath.select` and `TablePath.model` return it. It holds the table's counts.

    Attributes
    ----------
    criterion : Criterion
        The curve that chose it, with `value`, `to_frame()` and `plot()`.
    refit : bool or "ridge"
        True for a maximum likelihood fit, and False for the path's shrunken estimate.
    fitted_counts : ndarray
        Shaped like the table.
    n_parameters, df : int
        The parameters, with the intercept, and the cells that can occur less the parameters.
    notes : list of str
        What to know when reading the figures.
    """

    criterion: Criterion
    refit: Refit
    fitted_counts: Floats
    n_parameters: int
    df: int
    notes: list[str]
    _table: Table
    _terms: list[Term]
    _parameter_names: list[str]
    _estimates: Floats
    _standard_errors: Floats
    _index = "parameter"

    @property
    def terms(self) -> list[tuple[Any, ...]]:
        """Its main effects and interactions, each a tuple of factors."""
        return [tuple(self._table.factors[axis] for axis in term) for term in self._terms]

    @property
    def generating_class(self) -> str:
        """The terms that no other contains, such as [AB][BCD]."""
        contained = {part for term in self._terms for part in itertools.combinations(term, len(term) - 1)}
        return self._table.bracketed(sorted(set(self._terms) - contained))

    @property
    def deviance(self) -> float:
        """G2, the likelihood-ratio statistic against the saturated model."""
        return float(deviance_terms(self._table.counts, self.fitted_counts).sum())

    @property
    def pearson(self) -> float:
        """Pearson's X2."""
        return float(np.square(pearson_residuals(self._table.counts, self.fitted_counts)).sum())

    @property
    def p_value(self) -> float:
        """Of G2, by the chi-squared approximation, which ignores the selection. It is 1 if `df` is 0."""
        from scipy.special import chdtrc

        return float(chdtrc(self.df, self.deviance)) if self.df else 1.0

    @property
    def parameters(self) -> pd.DataFrame:
        """Estimates and standard errors, with each factor's first level as the baseline."""
        return self.to_frame()

    @property
    def fitted(self) -> pd.DataFrame:
        """The observed and fitted counts, one row per cell."""
        return self._table.frame(observed=self._table.counts, fitted=self.fitted_counts)

    @property
    def residuals(self) -> pd.DataFrame:
        """The raw, Pearson and deviance residuals, one row per cell."""
        counts, fitted = self._table.counts, self.fitted_counts
        return self._table.frame(
            raw=counts - fitted,
            pearson=pearson_residuals(counts, fitted),
            deviance=np.sign(counts - fitted) * np.sqrt(deviance_terms(counts, fitted)),
        )

    def predict(self, cells: Any) -> Floats:
        """The fitted count of each row's cell. Factors that the frame lacks are summed over."""
        import pandas as pd

        frame, table = as_frame(cells), self._table
        if frame is None:
            raise TypeError("predict needs a data frame with a column for each factor")
        columns = {
            axis: frame[factor if factor in frame else name]
            for axis, (factor, name) in enumerate(zip(table.factors, table.names, strict=True))
            if factor in frame or name in frame
        }
        if not columns:
            raise ValueError(f"no column is named like a factor: {listed(table.names)}")
        codes = []
        for axis, column in columns.items():
            codes.append(pd.Index(table.levels[axis]).get_indexer(column))
            if (codes[-1] < 0).any():
                row = int(np.argmin(codes[-1]))
                raise ValueError(
                    f"column {column.name!r}, row {row} has the unseen level {column.tolist()[row]!r}; "
                    f"the levels are {listed(table.levels[axis])}"
                )
        return margin(self.fitted_counts, list(columns))[tuple(codes)]

    def _edges(self) -> dict[tuple[int, int], float]:
        pairs = [(term[0], term[1]) for term in self._terms if len(term) == 2]
        return {pair: conditional_association(self.fitted_counts, *pair) for pair in pairs}

    def association_graph(self) -> nx.Graph:
        """The factors, with an edge between any two that share a term.

        An edge's `weight` is the square root of twice the two factors' mutual information given all others,
        in the fitted table. For weak associations of binary factors, that is about their partial correlation.
        """
        import networkx as nx

        factors = self._table.factors
        graph = nx.empty_graph(factors)
        graph.add_weighted_edges_from((factors[a], factors[b], w) for (a, b), w in self._edges().items())
        return graph

    def plot_graph(self, ax: Axes | None = None) -> Axes:
        """The association graph, with wider edges for greater weights."""
        edges = self._edges()
        return plot_network(self._table.names, list(edges), list(edges.values()), ax, "association")

    def plot_mosaic(self, factors: Any = None, ax: Axes | None = None) -> Axes:
        """Tiles with the observed counts as areas, shaded by Pearson residual.

        It shows the margin of up to four `factors`: by default the first ones.
        """
        return plots.plot_mosaic(self._table, self.fitted_counts, factors, ax)

    def _name(self) -> str:
        return "Log-linear model"

    def _facts(self) -> dict[str, Any]:
        return {
            "Generating class": self.generating_class,
            "Parameters": self.n_parameters,
            "G2": self.deviance,
            "Pearson X2": self.pearson,
            "Degrees of freedom": self.df,
            "p-value": self.p_value,
        }

    def _columns_at(self, level: float) -> dict[str, Any]:
        return {
            "parameter": self._parameter_names,
            "estimate": self._estimates,
            "std_error": self._standard_errors,
        }

    def _figures(self) -> dict[str, Callable[[], object]]:
        return {
            "Factors that share a term": self.plot_graph,
            "The observed counts, shaded by residual": self.plot_mosaic,
        }


def describe(models: Estimates, criterion: Criterion, refit: Refit, notes: list[str]) -> TableModel:
    step = criterion.step
    problem, estimate = models.problem, models.estimate(step, refit)
    coding, table = problem.coding, problem.coding.table
    coordinates = np.sort(problem.coordinates(models.trace, step))
    theta, errors = np.zeros(len(coding.cells)), np.full(len(coding.cells), np.nan)
    theta[estimate.coordinates] = estimate.theta
    errors[estimate.coordinates] = estimate.errors
    terms: set[Term] = {(axis,) for axis in range(table.counts.ndim)}
    for term in coding.terms_of(coordinates):
        terms.update(part for size in range(2, len(term) + 1) for part in itertools.combinations(term, size))
    parameters = int(models.parameter_counts(refit)[step])
    return TableModel(
        criterion,
        refit,
        coding.expand(estimate.fitted),
        parameters,
        int(coding.possible.sum()) - parameters,
        notes + _notes(models, estimate, coordinates, refit),
        table,
        sorted(terms, key=lambda term: (len(term), term)),
        [coding.parameter_name(coordinate) for coordinate in coordinates],
        theta[coordinates],
        errors[coordinates],
    )


def _notes(models: Estimates, estimate: Estimate, coordinates: np.ndarray, refit: Refit) -> list[str]:
    coding, notes = models.problem.coding, []
    if len(vanished := np.flatnonzero(coding.expand(coding.possible & ~estimate.support))):
        notes.append(
            f"The likelihood is greatest in a limit where {len(vanished):,} of the empty cells have fitted "
            f"count 0, such as {coding.table.cell_name(vanished[0])}. The parameters describe the other "
            f"cells, which alone would give df = {estimate.support.sum() - len(estimate.coordinates):,}."
        )
    if len(undetermined := np.setdiff1d(coordinates, estimate.coordinates)):
        names = [coding.parameter_name(coordinate) for coordinate in undetermined]
        notes.append(f"These parameters are not determined, and are given as 0: {listed(names)}.")
    terms = coding.terms_of(coordinates)
    if partial := sorted(term for term in terms if not np.isin(coding.terms[term], coordinates).all()):
        names = [coding.table.term_name(term) for term in partial]
        notes.append(f"These terms have only some of their parameters: {listed(names)}.")
    if refit is not True:
        notes.append("The estimates are shrunken, so their degrees of freedom are approximate.")
    if np.mean(estimate.fitted[coding.possible] < 1) > 0.2:
        notes.append("Over a fifth of the fitted counts are below 1, so the p-value is not reliable.")
    return notes
