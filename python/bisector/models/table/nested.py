"""A table path's models, as selection sees them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from bisector.foundations.resampling import check_subsamples
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints, is_count
from bisector.models.table.estimates import Estimates
from bisector.models.table.model import TableModel, describe
from bisector.models.table.ridge import FIRST_RIDGE
from bisector.selection.criterion import Criterion, best_of
from bisector.selection.nested import Request, Resampled

_MOST_RESPONDENTS = 10**9  # for NumPy's hypergeometric sampler
_PRUNED = "The step and the criterion's curve are those of the last path that pruned the model."


class Tables(Resampled):
    """A fold is the table of its held-out respondents, and a subsample that of its own."""

    options: ClassVar = {"prune": False}

    def __init__(self, request: Request, estimates: Estimates, pseudo_count: float | str) -> None:
        if request.options["prune"] and (request.criterion == "size" or estimates.problem.by != "term"):
            raise ValueError("prune needs a criterion, and a path with by='term'")
        steps = estimates.trace.steps
        super().__init__(request, estimates.runtime, np.arange(steps, -1, -1), steps)
        self.estimates, self.pseudo_count, self.n = estimates, pseudo_count, float(estimates.counts.sum())
        self.refit = "ridge" if request.refit and request.criterion == "evidence" else request.refit

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"estimates": replace(self.estimates)}  # without its cached model

    @property
    def parameters(self) -> Ints:
        return self.estimates.parameter_counts(self.refit)

    def misfit(self, step: int) -> float:
        return self.estimates.estimate(step, bool(self.refit)).deviance(self.estimates.counts)

    def least_misfit(self) -> float:
        return 0.0 if self.refit else -np.inf

    def _plausible_steps(self) -> Ints:
        """For criteria that have no bound. AIC is about the most generous, and large refits cost the most."""
        generous = Tables(
            replace(self.request, criterion="aic", refit=True), self.estimates, self.pseudo_count
        )
        size = self.sizes[generous.choose().step] if self.n > generous.parameters[-1] else 0
        return self.step_with(np.arange(min(10 + int(1.5 * size), self.candidates) + 1))

    def evidence(self) -> Criterion:
        """-2 log marginal likelihood, plus the log of the number of candidates for each one chosen."""
        values, ridge = np.full(len(self.sizes), np.nan), FIRST_RIDGE
        for step in self._plausible_steps().tolist():
            _, values[step], ridge = self.estimates.with_ridge(step, ridge)
        return best_of("evidence", self.sizes, values + self.sizes * np.log(max(1, self.candidates)))

    def finish(self, criterion: Criterion, notes: list[str]) -> TableModel:
        if self.request.options["prune"] and (
            lower := self.estimates.below(criterion.step, self.pseudo_count)
        ):
            pruning = Tables(self.request, lower, self.pseudo_count)
            return pruning.finish(pruning.choose(), notes if _PRUNED in notes else [*notes, _PRUNED])
        return describe(self.estimates, criterion, self.refit, notes)

    def _respondents(self) -> Ints:
        counts = self.estimates.counts.astype(np.int64)
        if not np.array_equal(counts, self.estimates.counts) or counts.sum() >= _MOST_RESPONDENTS:
            raise ValueError(
                f"cross-validation and stability need whole counts, with a total under {_MOST_RESPONDENTS:,}"
            )
        return counts

    def folds(self) -> tuple[list[Any], Floats]:
        left, cv = self._respondents(), self.request.cv
        if not is_count(cv, 2, left.sum()):
            raise ValueError(f"cv must be a number of folds from 2 to the total count, not {cv!r}")
        if self.request.cv_groups is not None:
            raise ValueError("a table's respondents have no groups, so cv_groups does not apply")
        generator, folds = np.random.default_rng(self.request.random_state), []
        for remaining in range(int(cv), 0, -1):
            folds.append(generator.multivariate_hypergeometric(left, left.sum() // remaining))
            left -= folds[-1]
        return folds, np.array([fold.sum() for fold in folds], float)

    def subsamples(self, count: int, fraction: float) -> list[Any]:
        check_subsamples(count, fraction)
        generator, counts = np.random.default_rng(self.request.random_state), self._respondents()
        return list(generator.multivariate_hypergeometric(counts, int(np.ceil(fraction * self.n)), count))

    def rerun(self, subsample: Floats, threads: int) -> Tables:
        whole = self.estimates
        own = Estimates.of(
            whole.problem, subsample.astype(float), self.pseudo_count, whole.tol, Runtime(threads)
        )
        return Tables(self.request, own, self.pseudo_count)

    def steps_to_validate(self) -> Ints:
        return self._plausible_steps() if self.refit else np.arange(len(self.sizes))[::-1]

    def held_out(self, fold: Ints, steps: Ints, threads: int) -> Floats:
        """The respondents' mean of -2 log probability. One more, spread evenly, keeps it finite."""
        inner, seen = self.rerun(self.estimates.counts - fold, threads), fold > 0
        extra = 1 / self.estimates.problem.coding.possible.sum()
        fitted = np.array(
            [inner.estimates.estimate(step, self.refit).fitted[seen] for step in steps.tolist()]
        )
        return -2 * np.average(np.log((fitted + extra) / (inner.n + 1)), axis=1, weights=fold[seen])

    @property
    def labels(self) -> list[Any]:
        """The candidates', and then any kept interactions'."""
        problem = self.estimates.problem
        kept = sorted(term for term in problem.coding.terms_of(problem.kept) if len(term) > 1)
        return problem.labels + [tuple(problem.coding.table.factors[axis] for axis in term) for term in kept]

    def terms(self, criterion: Criterion) -> list[Any]:
        if self.request.options["prune"]:
            return [term for term in self.finish(criterion, []).terms if term in self.labels]
        labels = self.labels
        remaining = self.estimates.trace.order[criterion.step :]
        return [*(labels[term] for term in remaining), *labels[self.candidates :]]
