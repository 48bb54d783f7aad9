"""A forward path's knots, as selection sees them."""

from __future__ import annotations

from functools import cached_property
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
from bisector.selection.criteria.information import extension
from bisector.selection.criterion import RULES, Criterion, best_of
from bisector.selection.nested import Request, sizes_to_try


class ForwardModels(RowModels):
    options: ClassVar = {"sigma2": None}
    refits = (True, False)
    are_maximised = False

    def __init__(self, request: Request, problem: LeastSquares, knots: Knots, method: Options) -> None:
        super().__init__(request, problem.runtime, knots.sizes, len(knots.terms.present()))
        self.problem, self.knots, self.method, self.data = problem, knots, method, problem.data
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
        # Under an extended penalty, the shrinkage of the path's own estimates would hide real terms.
        extended = request.criterion == "auto" and request.refit and extension(self.candidates, self.n) > 0
        self._refitted = set(self.steps_to_validate().tolist() if extended else [])

    @property
    def parameters(self) -> Floats:
        counts = self.knots.freedom
        if self._refitted:
            columns = np.array([len(self.knots.support(step)) for step in range(len(counts))])
            counts = (columns + self.data.intercept) * len(self.problem.scales)
        return counts + (self._given is None)

    def misfit(self, step: int) -> float:
        problem, squares = self.problem, self.knots.squares[step]
        if step in self._refitted:
            squares = min(squares, problem.pooled(problem.squares(*problem.coefficients(*self._refit(step)))))
        variance = self._given or squares / self.n
        return float(self.n * np.log(2 * np.pi * variance) + squares / variance)

    def least_misfit(self) -> float:
        return self.misfit(self.knots.steps) if self._refitted and self.knots.error_variance else -np.inf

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

    @cached_property
    def _products(self) -> tuple[Floats, Floats]:
        return self.problem.matrix.gram(self.knots.columns + 1), self.problem.cross(self.knots.columns)

    def _refit(self, step: int) -> tuple[Ints, Floats]:
        (gram, cross), used = self._products, self.knots.support(step)
        return self.knots.columns[used], self.problem.factor(gram[np.ix_(used, used)]).solve(
            cross[used], self.runtime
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
        squares = [self.problem.pooled(rest.squares(*inner.problem.coefficients(*fit))) for fit in fits]
        return np.array(squares) / rest.data.weights.sum()
