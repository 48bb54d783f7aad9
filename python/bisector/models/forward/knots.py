"""Setting aside the columns that add nothing, and running the core on the others."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bisector import _core
from bisector.data.aliasing import aliased_within_terms, aliasing_notes, distinct_rows, proportional_columns
from bisector.data.rank import rank_revealing_factor
from bisector.data.terms import Terms
from bisector.foundations.limits import check_memory
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, Ints
from bisector.models.forward.least_squares import LeastSquares
from bisector.models.forward.refinement import misfit, refined

NORMS = {1: "one", 2: "two", np.inf: "infinity"}
# Up to this many columns per row, one Gram matrix costs less than a pass over X at every step.
_WIDEST_GRAM = 4
# With max_steps, a Gram matrix of more columns than this is not formed.
_MOST_CUT_SHORT = 5000


@pickled("forward options")
@dataclass(frozen=True)
class Options:
    method: str
    norm: float
    scale_responses: bool
    max_steps: int | None


@pickled("knots")
@dataclass(frozen=True)
class Knots:
    """A path. Each knot has values for the first few of `columns`, in the problem's standardised units."""

    terms: Terms
    order: Ints
    columns: Ints
    values: list[Floats]
    entered: list[Ints]
    left: list[Ints]
    levels: Floats
    squares: Floats
    sizes: Ints
    freedom: Floats
    error_variance: float | None
    notes: list[str]

    @property
    def steps(self) -> int:
        return len(self.values) - 1

    def at(self, step: float) -> tuple[Ints, Floats]:
        """The columns that have entered by then, and their values."""
        before, after = self.values[int(step)], self.values[int(np.ceil(step))]
        share = step - int(step)
        values = share * after
        values[: len(before)] += (1 - share) * before
        return self.columns[: len(values)], values

    def support(self, step: int) -> Ints:
        """The places in `columns` of the terms that are not zero."""
        terms = self.terms.of_column[self.columns[: len(self.values[step])]]
        return np.flatnonzero(np.bincount(terms, self.values[step].any(axis=1))[terms])


def trace(problem: LeastSquares, options: Options, runtime: Runtime) -> Knots:
    data, responses = problem.data, problem.y.shape[1]
    terms, gram, identified = _independent(problem, options.max_steps is not None)
    present = terms.present()
    columns = terms.columns(present)
    rank = min(len(columns), max(1, len(data.y) - data.intercept))
    cap = 100 + 50 * rank if options.max_steps is None else options.max_steps
    _check_size(terms.sizes[present], len(data.y) * (gram is None), rank, responses, cap)
    cross = problem.cross(columns)
    # A path that is cut short does not reach the fit that estimates the error variance.
    full = None
    if gram is not None and identified and options.max_steps:
        full = problem.factor(gram).solve(cross, problem.runtime)
    # The core wants columns of length 1, so it gets weights that sum to 1.
    core = _core.forward
    rules = core.Options(
        getattr(core.Method, options.method), getattr(core.Norm, NORMS[options.norm]), rank, cap, identified
    )
    task = (terms.sizes[present], cross / data.n, rules, runtime)
    design = problem.matrix.design
    if gram is not None:
        knots, order, reached, finished = core.trace_gram(np.divide(gram, data.n, out=gram), *task)
    elif isinstance(design, _core.Design):
        knots, order, reached, finished = core.trace_rows(design, columns + 1, data.weights / data.n, *task)
    else:
        raise TypeError(f"a path over {len(columns):,} columns reads X at each step; it takes no Dask array")

    def each(name: str) -> list[Any]:
        return [knot[name] for knot in knots]

    entered_columns, values = terms.columns(present[order]), each("coefficients")
    # Summed from the end, so that a small sum of squares is not the difference of large ones.
    gains = np.cumsum([0.0, *each("gain")[:0:-1]])[::-1] * problem.unit**2 * data.n
    squares = misfit(problem, entered_columns, values[-1]) + gains
    if _rounding_shows(problem, squares):
        if finished and identified:
            used = np.flatnonzero(values[-1].any(axis=1))
            # In the order in which the columns were found to be independent.
            used = used[np.lexsort([entered_columns[used], terms.of_column[entered_columns[used]]])]
            values[-1][used] = refined(problem, entered_columns[used], values[-1][used])
        squares = np.array([misfit(problem, entered_columns[: len(knot)], knot) for knot in values])
    least = squares[-1] if finished else None if full is None else misfit(problem, columns, full)
    spare = data.n - data.intercept - (len(columns) if identified else reached)
    unfinished = f"The path stops at step {len(knots) - 1:,}, short of a least-squares fit; see max_steps."
    return Knots(
        terms,
        present[order],
        entered_columns,
        values,
        [present[groups] for groups in each("entered")],
        [present[groups] for groups in each("left")],
        np.array(each("level")) * problem.unit * np.sqrt(data.n),
        squares,
        np.array(each("groups"), np.intp),
        np.array(each("freedom")) + responses * data.intercept,
        float(least / (responses * spare)) if least is not None and spare > 1e-9 * data.n else None,
        aliasing_notes(data, terms) + ([] if finished else [unfinished]),
    )


def _rounding_shows(problem: LeastSquares, squares: Floats) -> bool:
    """Whether the steps' gains, which come from products of columns, fail to add up to the total."""
    total = problem.unit**2 * np.einsum("i,ik,ik->", problem.data.weights, problem.y, problem.y)
    return total > 0 and abs(squares[0] - total) > 1e-9 * squares[-1] + 1e-11 * total


def _independent(problem: LeastSquares, cut_short: bool) -> tuple[Terms, Floats | None, bool]:
    """The terms without aliased columns; their Gram matrix, if it pays; and whether they are identified."""
    data, matrix = problem.data, problem.matrix
    terms = replace(data.terms, contains={}).without(matrix.constant)
    count = int(terms.sizes.sum())
    rows = distinct_rows(data, matrix) if len(data.y) < 5 * count else len(data.y)
    if count + data.intercept > rows or (cut_short and count > _MOST_CUT_SHORT):
        terms = terms.without(aliased_within_terms(matrix, terms))
        terms = terms.without(proportional_columns(matrix, terms.columns(terms.present())))
    columns = terms.columns(terms.present())
    if len(columns) > _WIDEST_GRAM * len(data.y) or (cut_short and len(columns) > _MOST_CUT_SHORT):
        return terms, None, False
    check_memory(4 * len(columns) ** 2, f"a path over {len(columns):,} columns", "pass max_steps")
    gram = matrix.gram(columns + 1)
    if len(columns) + data.intercept > rows:
        return terms, gram, False
    if dependent := rank_revealing_factor(gram, problem.runtime).dependent:
        kept = np.delete(np.arange(len(columns)), dependent)
        terms, gram = terms.without(columns[dependent]), np.asfortranarray(gram[np.ix_(kept, kept)])
    return terms, gram, True


def _check_size(sizes: Ints, rows: int, rank: int, responses: int, cap: int) -> None:
    """The knots, the factor of the active columns, and a dense copy of `rows` rows of those."""
    width = float(sizes.mean()) if len(sizes) else 1.0
    active = min(cap * width, rank)
    size = active**2 * (responses / width / 2 + 1) + 2 * rows * active
    check_memory(size, "the path", "pass a smaller max_steps")
