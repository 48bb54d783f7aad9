"""The models along a path: their estimates, and the choice among them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from bisector import _core
from bisector.foundations.resampling import map_resamples
from bisector.foundations.runtime import Progress, Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.models.table.candidates import TOLERANCE_SHARE, Problem, pose
from bisector.models.table.refit import Estimate, maximum_likelihood, means, positive_cells
from bisector.models.table.ridge import ridge_refit
from bisector.models.table.table import Mask
from bisector.paths.trace import Trace
from bisector.selection.criterion import (
    Criterion,
    best_of,
    choose_by_folds,
    minimise_nested,
    penalties,
    resolved,
)

Refit: TypeAlias = bool | str  # True, False or "ridge"
MOST_RESPONDENTS = 10**9  # for NumPy's hypergeometric sampler


@dataclass(frozen=True)
class Models:
    """A path, and the real counts that it was traced for, in the core's cells. It lives for one call."""

    problem: Problem
    counts: Floats
    pseudo_count: float
    trace: Trace
    tol: float
    runtime: Runtime

    @property
    def sizes(self) -> Ints:
        return np.arange(self.trace.steps, -1, -1)

    @cached_property
    def _padded_model(self) -> _core.LogLinear:
        coding = self.problem.coding
        return coding.model(self.problem.padded(self.counts, self.pseudo_count), coding.possible)

    @cached_property
    def _ridge_support(self) -> Mask:
        coding = self.problem.coding
        return positive_cells(coding, self.counts, np.arange(coding.main_effects), self.runtime)

    def _with_ridge(self, step: int) -> tuple[Estimate, float]:
        coordinates = self.problem.coordinates(self.trace, step)
        return ridge_refit(self.problem.coding, self.counts, self._ridge_support, coordinates, self.runtime)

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
            return self._with_ridge(step)[0]
        if refit:
            coordinates = self.problem.coordinates(self.trace, step)
            return maximum_likelihood(self.problem.coding, self.counts, coordinates, self.runtime)
        padded, free = self.shrunken(step), self.trace.free(step)
        scale = self.counts.sum() / padded.fitted.sum()
        theta = padded.theta[free] + np.log(scale) * (free == 0)
        return Estimate(free, theta, np.nan * theta, padded.support, scale * padded.fitted)

    def classical(self, name: str, refit: Refit, gamma: float = 1.0) -> Criterion:
        sizes = self.sizes
        penalty = penalties(name, self.parameter_counts(refit), self.counts.sum(), sizes, sizes[0], gamma)
        name = resolved(name, sizes[0], self.counts.sum())

        def deviance(step: int) -> float:
            return self.estimate(step, bool(refit)).deviance(self.counts)

        if refit:
            return minimise_nested(name, deviance, penalty, sizes, floor=0.0)
        return best_of(name, sizes, penalty + [deviance(step) for step in range(len(sizes))])

    def below(self, step: int, pseudo_count: float | str) -> Models | None:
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
        trace, amount, _ = problem.trace(self.counts, pseudo_count, self.tol, self.runtime)
        return Models(problem, self.counts, amount, trace, self.tol, self.runtime)

    def plausible_steps(self) -> range:
        """For criteria that have no bound. AIC is about the most generous, and large refits cost the most."""
        last = self.trace.steps
        has_aic = self.counts.sum() > self.parameter_counts(True)[-1]
        size = last - self.classical("aic", True).step if has_aic else 0
        return range(max(0, last - 10 - int(1.5 * size)), last + 1)

    def evidence(self) -> Criterion:
        """-2 log marginal likelihood, plus the log of the number of candidates for each one chosen."""
        sizes, values = self.sizes, np.full(len(self.sizes), np.nan)
        for step in self.plausible_steps():
            values[step] = self._with_ridge(step)[1] + sizes[step] * np.log(max(1, sizes[0]))
        return best_of("evidence", sizes, values)


def cross_validate(
    whole: Models,
    pseudo_count: float | str,
    refit: Refit,
    cv: int,
    one_standard_error: bool,
    random_state: Any,
    n_jobs: int | None,
    progress: Progress,
) -> Criterion:
    """By the held-out respondents' mean of -2 log probability."""
    folds = split_respondents(whole.counts, cv, random_state)
    problem, sizes = whole.problem, whole.sizes
    steps = whole.plausible_steps() if refit else range(len(sizes))

    def losses(held_out: Floats, threads: int) -> Floats:
        counts, runtime = whole.counts - held_out, Runtime(threads)
        trace, amount, _ = problem.trace(counts, pseudo_count, whole.tol, runtime)
        models = Models(problem, counts, amount, trace, whole.tol, runtime)
        seen, result = held_out > 0, np.full(len(sizes), np.inf)
        for step in steps:
            # One respondent more, spread evenly, leaves no held-out one with probability 0.
            fitted = models.estimate(step, refit).fitted[seen] + 1 / problem.coding.possible.sum()
            result[step] = -2 * np.average(np.log(fitted / (counts.sum() + 1)), weights=held_out[seen])
        return result

    scores = map_resamples(losses, folds, "fold", n_jobs, whole.runtime.threads, progress)
    weights = np.array([fold.sum() for fold in folds])
    return choose_by_folds(np.array(scores), weights, sizes, one_standard_error)


def split_respondents(counts: Floats, cv: int, random_state: Any) -> list[Floats]:
    """Each fold's table, from a random split into folds of equal size."""
    left = counts.astype(np.int64)
    if not np.array_equal(left, counts) or left.sum() >= MOST_RESPONDENTS:
        raise ValueError(f"cross-validation needs whole counts, with a total under {MOST_RESPONDENTS:,}")
    if isinstance(cv, bool) or not isinstance(cv, Integral) or not 2 <= cv <= left.sum():
        raise ValueError(f"cv must be a number of folds from 2 to the total count, not {cv!r}")
    generator, folds = np.random.default_rng(random_state), []
    for remaining in range(cv, 0, -1):
        fold = generator.multivariate_hypergeometric(left, left.sum() // remaining)
        left -= fold
        folds.append(fold.astype(float))
    return folds
