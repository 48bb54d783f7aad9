"""The estimates of the models along a table's path."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from bisector import _core
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.models.table.candidates import TOLERANCE_SHARE, Candidates, pose
from bisector.models.table.refit import Estimate, maximum_likelihood, means, positive_cells
from bisector.models.table.ridge import FIRST_RIDGE, ridge_refit
from bisector.models.table.table import Mask
from bisector.paths.trace import Trace

Refit: TypeAlias = bool | str  # True, False or "ridge"


@dataclass(frozen=True)
class Estimates:
    """A path, and the real counts that it was traced for, in the core's cells. It lives for one call."""

    problem: Candidates
    counts: Floats
    pseudo_count: float
    trace: Trace
    tol: float
    runtime: Runtime

    @classmethod
    def of(
        cls, problem: Candidates, counts: Floats, pseudo_count: float | str, tol: float, runtime: Runtime
    ) -> Estimates:
        trace, amount, _ = problem.trace(counts, pseudo_count, tol, runtime)
        return cls(problem, counts, amount, trace, tol, runtime)

    @cached_property
    def _padded_model(self) -> _core.LogLinear:
        coding = self.problem.coding
        return coding.model(self.problem.padded(self.counts, self.pseudo_count), coding.possible)

    @cached_property
    def _ridge_support(self) -> Mask:
        coding = self.problem.coding
        return positive_cells(coding, self.counts, np.arange(coding.main_effects), self.runtime)

    def with_ridge(self, step: int, guess: float = FIRST_RIDGE) -> tuple[Estimate, float, float]:
        coordinates = self.problem.coordinates(self.trace, step)
        return ridge_refit(
            self.problem.coding, self.counts, self._ridge_support, coordinates, self.runtime, guess
        )

    def parameter_counts(self, refit: Refit) -> Ints:
        problem = self.problem
        if not refit or len(problem.aliased) == 0:
            return self.trace.parameter_counts
        coordinates = problem.coordinates(self.trace, 0)
        ranks = np.cumsum(problem.coding.independent(coordinates, problem.coding.possible, self.runtime))
        leaving = np.array([len(candidate) for candidate in problem.candidates], np.intp)[self.trace.order]
        return ranks[len(coordinates) - 1 - np.cumsum([0, *leaving])]

    def shrunken(self, step: float) -> Estimate:
        """The path's own estimate, with every coordinate, of the counts plus the pseudo-count."""
        model, support = self._padded_model, self.problem.coding.possible
        theta = self.trace.estimate(model, step, TOLERANCE_SHARE * self.tol, self.runtime)
        return Estimate(np.arange(len(theta)), theta, np.nan * theta, support, means(model, theta, support))

    def estimate(self, step: int, refit: Refit) -> Estimate:
        """Of the real counts. A shrunken one is scaled to their total."""
        if refit == "ridge":
            return self.with_ridge(step)[0]
        if refit:
            coordinates = self.problem.coordinates(self.trace, step)
            return maximum_likelihood(self.problem.coding, self.counts, coordinates, self.runtime)
        padded, free = self.shrunken(step), self.trace.free(step)
        scale = self.counts.sum() / padded.fitted.sum()
        theta = padded.theta[free] + np.log(scale) * (free == 0)
        return Estimate(free, theta, np.nan * theta, padded.support, scale * padded.fitted)

    def below(self, step: int, pseudo_count: float | str) -> Estimates | None:
        """The path from a step's model that keeps its highest interactions, if it has lower candidates."""
        coding = self.problem.coding
        terms = coding.terms_of(self.problem.coordinates(self.trace, step))
        kept = coding.terms_of(self.problem.kept)
        order = max(map(len, terms - kept), default=0)
        if order < 3:
            return None
        highest = [term for term in terms if len(term) == order]
        problem = pose(coding.table, order - 1, "term", [*kept, *highest], self.runtime)[0]
        if not problem.stages:
            return None
        return Estimates.of(problem, self.counts, pseudo_count, self.tol, self.runtime)
