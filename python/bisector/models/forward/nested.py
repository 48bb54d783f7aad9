"""A forward path's knots, as selection sees them."""

from __future__ import annotations

from numbers import Real
from typing import Any, ClassVar

import numpy as np

from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints, listed
from bisector.models.forward.final import final_model
from bisector.models.forward.knots import Knots, Options, trace
from bisector.models.forward.least_squares import LeastSquares
from bisector.models.forward.model import LarsModel
from bisector.models.regression.nested import RowModels
from bisector.models.regression.tails import tail_excess
from bisector.selection.criteria.information import extension
from bisector.selection.criterion import RULES, Criterion, best_of
from bisector.selection.nested import Request, sizes_to_try

_ROUNDING = 1e-12  # of a difference of two sums of squares, as a share of the larger


class ForwardModels(RowModels):
    options: ClassVar = {"sigma2": None}
    refits = (True, False)
    are_maximised = False
    local = ("problem", "_gram", "_cross")

    def __init__(self, request: Request, problem: LeastSquares, knots: Knots, method: Options) -> None:
        super().__init__(request, problem.runtime, knots.sizes, len(knots.terms.present()))
        self.problem, self.knots, self.method, self.data = problem, knots, method, problem.data
        self._pooling = (problem.unit / problem.scales) ** 2  # how the criteria weigh the responses
        self.n, sigma2 = problem.data.n * len(problem.scales), request.options["sigma2"]
        if sigma2 is not None and not (isinstance(sigma2, Real) and 0 < float(sigma2) < np.inf):
            raise ValueError(f"sigma2 must be positive and finite, not {sigma2!r}")
        self._given = None if sigma2 is None else float(sigma2) / problem.data.weight_unit
        self._variance = self._given or knots.error_variance
        if self._variance is None and request.criterion not in ("auto", "cv", "size"):
            raise ValueError(
                f"{RULES[request.criterion].title} needs the error variance, but no least-squares fit of all "
                f"the columns leaves degrees of freedom to estimate it (n is {problem.data.n:g}); "
                "use the criterion 'auto' or 'cv', or give sigma2"
            )
        self._gram, self._cross = np.zeros((0, 0)), np.zeros((0, len(problem.scales)))
        # Under an extended penalty, the shrinkage of the path's own estimates would hide real terms.
        extended = request.criterion == "auto" and request.refit and extension(self.candidates, self.n) > 0
        self._refitted = set(self.steps_to_validate().tolist() if extended else [])

    @property
    def parameters(self) -> Floats:
        counts = self.knots.freedom
        if self._refitted:
            columns = np.array([np.count_nonzero(values.any(axis=1)) for values in self.knots.values])
            counts = (columns + self.data.intercept) * len(self.problem.scales)
        return counts + (self._given is None)

    def misfit(self, step: int) -> float:
        squares = self.knots.squares[step]
        if step in self._refitted:
            gained = (
                self._refit(step)[1] * self._cross[self.knots.support(step)]
            ).sum() * self.problem.unit**2
            squares = min(squares, max(self.knots.squares[0] - gained, _ROUNDING * self.knots.squares[0]))
        return self._misfit_of(squares)

    def _misfit_of(self, squares: float) -> float:
        variance = self._given or squares / self.n
        return float(self.n * np.log(2 * np.pi * variance) + squares / variance)

    def least_misfit(self) -> float:
        is_bound = self._refitted and self.knots.error_variance and self.method.max_steps is None
        return self._misfit_of(self.knots.squares[-1]) if is_bound else -np.inf

    def tail_excess(self, chosen: Criterion | None) -> float:
        problem, (columns, values) = self.problem, self._refit(chosen.step if chosen else 0)
        if problem.y.shape[1] > 1 or problem.matrix.is_remote:
            return 1.0
        return tail_excess(problem.matrix, (problem.y - problem.matrix.times(columns + 1, values))[:, 0])

    def cp(self) -> Criterion:
        return best_of(
            "cp", self.sizes, self.knots.squares / (self._variance or 1) - self.n + 2 * self.knots.freedom
        )

    def step_with(self, size: Any) -> Any:
        """The first step with at least so many terms, or else the last."""
        return np.minimum(np.searchsorted(np.maximum.accumulate(self.sizes), size), self.knots.steps)

    def finish(self, criterion: Criterion, notes: list[str]) -> LarsModel:
        if self.request.size is not None and self.sizes[criterion.step] > self.request.size:
            names = listed([self.knots.terms.names[term] for term in self.knots.entered[criterion.step]])
            notes = [*notes, f"At this size the path has a tie between {names}, so the model has them all."]
        return final_model(self.problem, self.knots, criterion, bool(self.request.refit), notes)

    def _refit(self, step: int) -> tuple[Ints, Floats]:
        """Columns are in the order of entry, so small models need only a corner of the Gram matrix."""
        used, entered = self.knots.support(step), len(self.knots.values[step])
        if entered > len(self._cross):
            columns = self.knots.columns[: 4 * entered + 50]
            self._gram, self._cross = self.problem.matrix.gram(columns + 1), self.problem.cross(columns)
        return self.knots.columns[used], self.problem.factor(self._gram[np.ix_(used, used)]).solve(
            self._cross[used], self.runtime
        )

    def _problem_of(self, rows: Ints, threads: int) -> LeastSquares:
        return LeastSquares(self.data.subset(rows), self.method.scale_responses, Runtime(threads))

    def rerun(self, subsample: Ints, threads: int) -> ForwardModels:
        problem = self._problem_of(subsample, threads)
        return ForwardModels(self.request, problem, trace(problem, self.method, problem.runtime), self.method)

    def steps_to_validate(self) -> Ints:
        return sizes_to_try(self.knots.steps)

    def held_out(self, fold: tuple[Ints, Ints], steps: Ints, threads: int) -> Floats:
        """A fold's refits are matched by size, and its shrunken estimates by their correlation per row."""
        inner, rest = self.rerun(fold[0], threads), self._problem_of(fold[1], threads)
        if self.request.refit:
            fits = map(inner._refit, inner.step_with(self.sizes[steps]))
        else:
            levels = self.knots.levels[steps] * np.sqrt(inner.data.n / self.data.n)
            fits = map(inner.knots.at, np.interp(-levels, -inner.knots.levels, np.arange(len(inner.sizes))))
        squares = [rest.squares(*inner.problem.coefficients(*fit)) @ self._pooling for fit in fits]
        return np.array(squares) / rest.data.weights.sum()
