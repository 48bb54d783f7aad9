"""The bisector path of a contingency table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector.foundations.plotting import RADIUS_LABEL, plot_paths
from bisector.foundations.runtime import Progress, Runtime, running
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, check_amount, check_choice, check_step, check_tol
from bisector.models.table import plots
from bisector.models.table.candidates import Candidates, kept_terms, pose
from bisector.models.table.estimates import Estimates, Refit
from bisector.models.table.inputs import read_table
from bisector.models.table.model import TableModel
from bisector.models.table.nested import Tables
from bisector.paths.base import BisectorPath
from bisector.selection.nested import Request
from bisector.selection.selectable import Selectable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def table_path(
    counts: Any,
    *,
    max_order: int | None = None,
    by: str = "term",
    keep: Any = None,
    structural_zeros: Any = None,
    pseudo_count: float | str = "auto",
    tol: float = 1e-3,
    count: Any = None,
    factors: Any = None,
    missing: str = "error",
    n_threads: int | None = None,
    progress: Progress = None,
) -> TablePath:
    """The bisector path of log-linear models, from all interactions of `max_order` factors to independence.

    Parameters
    ----------
    counts : array, data frame or series
        An array with one axis per factor; a frame with one row per respondent, or per cell with a column of
        counts; or the result of pandas' `value_counts` or `crosstab`.
    max_order : int, optional
        The most factors in an interaction. The default is the saturated model if that has at most 1,000
        parameters, and otherwise the highest order that has, but at least 2.
    by : {"term", "parameter"}
        Whether whole interactions leave, or single parameters, as published.
    keep : list of terms, optional
        Terms that stay in every model, with all that they contain. A term is a tuple of factors, by name or
        position, or text such as "a:b".
    structural_zeros : boolean array, dict or list of dicts, optional
        The cells that cannot occur. A dict from factors to levels marks every cell that matches it.
    pseudo_count : float, "auto" or "evidence"
        Added to each cell, for the path only. "evidence" chooses it from the data. "auto" does so only if
        the starting model has no maximum likelihood estimate, and otherwise adds nothing.
    tol : float
        The accuracy of each log fitted count, in its standard errors under the starting model.
    count : column name or False, optional
        The frame's column of counts. By default it is one named count, counts, freq or frequency, in any
        case. Without such a column, or with False, each row counts once.
    factors : list or dict, optional
        The names of an array's axes, or a dict from these to their levels.
    missing : {"error", "drop"}
        What to do with a frame's rows that have missing values.
    n_threads : int, optional
        By default, as many as NumPy's BLAS may use. The result does not depend on it.
    progress : bool or callable, optional
        True draws a bar. A function is called with the steps done and their total.

    Returns
    -------
    TablePath
    """
    check_choice("by", by, ("term", "parameter"))
    check_amount("pseudo_count", pseudo_count)
    tol = check_tol(tol)
    table, reading = read_table(counts, count, factors, structural_zeros, missing)
    with running(n_threads, progress) as runtime:
        problem, posing = pose(table, max_order, by, kept_terms(table, keep), runtime)
        trace, amount, padding = problem.trace(problem.coding.counts, pseudo_count, tol, runtime)
    labels = problem.labels
    order = [labels[i] for i in trace.order]
    notes = [*reading, *posing, *padding]
    return TablePath(order, [], notes, tol, trace, amount, problem, pseudo_count, n_threads)


@pickled("table path")
@dataclass(frozen=True, repr=False, eq=False)
class TablePath(BisectorPath, Selectable[TableModel]):
    """Nested log-linear models, as `table_path` returns them.

    Attributes
    ----------
    order : list of tuple
        The interactions as they leave, each a tuple of factors. With `by="parameter"`, each is a tuple of
        (factor, level) pairs. An array's factors are its axes' positions, unless they were named.
    pseudo_count : float
        What the path added to each cell.
    """

    pseudo_count: float
    _problem: Candidates
    _pseudo_rule: float | str
    _n_threads: int | None
    _kind = Tables

    @property
    def counts(self) -> Floats:
        """The table, with one axis per factor."""
        return self._problem.coding.table.counts.copy()

    @property
    def factors(self) -> dict[Any, list[Any]]:
        """Each axis's factor and levels."""
        table = self._problem.coding.table
        return {factor: list(levels) for factor, levels in zip(table.factors, table.levels, strict=True)}

    @property
    def max_order(self) -> int:
        """The most factors in an interaction of the starting model, apart from kept ones."""
        return self._problem.max_order

    def _estimates(self, n_threads: int | None = None) -> Estimates:
        runtime = Runtime.quiet(self._n_threads if n_threads is None else n_threads)
        problem = self._problem
        return Estimates(problem, problem.coding.counts, self.pseudo_count, self._trace, self.tol, runtime)

    def _title(self) -> str:
        table = self._problem.coding.table
        return f"Bisector path of a {' x '.join(map(str, table.counts.shape))} table, n = {table.total:,.10g}"

    def _term_name(self, term: Any) -> str:
        table = self._problem.coding.table
        if self._problem.by == "term":
            return table.term_name(tuple(map(table.factors.index, term)))
        axes = tuple(table.factors.index(factor) for factor, _ in term)
        levels = [table.levels[axis].index(level) for axis, (_, level) in zip(axes, term, strict=True)]
        return table.level_names(axes, levels)

    def fitted(self, step: float) -> Floats:
        """The path's own fitted counts, shaped like `counts`. They include the pseudo-count.

        A fraction of a step is that share of its radius, and a negative step counts from the end.
        """
        estimate = self._estimates().shrunken(check_step(step, self.n_steps))
        return self._problem.coding.expand(estimate.fitted)

    def model(self, step: int, refit: Refit = True) -> TableModel:
        """The model at one step. `refit` is as for `select`."""
        step = int(check_step(step, self.n_steps, whole=True))
        return self.select(refit=refit, size=self.n_steps - step)

    def _models(self, request: Request) -> Tables:
        return Tables(request, self._estimates(request.n_threads), self._pseudo_rule)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each interaction's size along the path or, with `by="parameter"`, each parameter."""
        x, problem, models = self._remaining_radius(), self._problem, self._estimates()
        steps = plots.spread_steps(x)
        thetas = np.array([models.shrunken(step).theta for step in steps])
        firsts = [int(problem.candidates[i][0]) for i in self._trace.order]
        if problem.by == "term":
            terms = [problem.coding.parameter(first)[0] for first in firsts]
            values = plots.interaction_sizes(problem.coding, thetas, terms)
            ylabel = "root mean square effect on the log counts"
        else:
            values, ylabel = thetas[:, firsts], "log-linear parameter"
        labels = [self._term_name(term) for term in self.order]
        return plot_paths(x[steps], values, labels, range(self.n_steps)[::-1], RADIUS_LABEL, ylabel, ax)
