"""A regression path's models, as selection sees them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bisector.data.dataset import Dataset
from bisector.foundations.resampling import make_folds, make_subsamples
from bisector.foundations.runtime import Runtime, running
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.averaging.model import average_of
from bisector.models.regression.evidence_scan import select_by_evidence
from bisector.models.regression.likelihood import Estimate
from bisector.models.regression.model import GlmModel
from bisector.models.regression.pilot import overdispersion, solve_path
from bisector.models.regression.refits import Refits, model_of
from bisector.models.regression.start import Options, make_likelihood
from bisector.models.regression.tails import tail_excess
from bisector.selection.criteria.information import allowing_for_tails
from bisector.selection.criterion import Criterion
from bisector.selection.nested import Request, Resampled


class RowModels(Resampled):
    """Of a dataset, by any method."""

    data: Dataset

    def folds(self) -> tuple[list[Any], Floats]:
        data, request = self.data, self.request
        data.require_rows()
        rows = data.source_rows, data.n_source_rows, data.row_labels, data.family.strata(data.y)
        folds = make_folds(request.cv, request.cv_groups, request.random_state, *rows)
        return folds, np.array([data.weights[test].sum() for _, test in folds])

    def subsamples(self, count: int, fraction: float) -> list[Any]:
        y = self.data.y
        return make_subsamples(count, len(y), fraction, self.data.family.strata(y), self.request.random_state)

    @property
    def labels(self) -> list[Any]:
        return self.data.terms.labels

    def terms(self, criterion: Criterion) -> list[Any]:
        return self.finish(criterion, []).terms


class Regressions(RowModels):
    local = ("fits", "_found", "_closest")

    def __init__(self, request: Request, fits: Refits, start: Options) -> None:
        sizes = np.arange(fits.solution.trace.steps, -1, -1)
        super().__init__(request, fits.likelihood.runtime, sizes, fits.solution.n_candidates)
        self.fits, self.start, self.data, self.n = fits, start, fits.likelihood.data, fits.likelihood.data.n
        self._found: tuple[Estimate, list[str]] | None = None
        self._closest: GlmModel | None = None

    @property
    def parameters(self) -> Ints:
        return self.fits.solution.trace.parameter_counts + (self.data.family.known_dispersion is None)

    def misfit(self, step: int) -> float:
        likelihood = self.fits.likelihood
        if self.request.refit:
            return likelihood.misfit(self.fits.maximum_likelihood(step, 1e-4).deviance)
        return likelihood.misfit(likelihood.deviance(self.fits.solution.theta(step)))

    def overdispersion(self) -> float:
        return overdispersion(self.fits)

    def tail_excess(self, chosen: Criterion | None) -> float:
        likelihood, data = self.fits.likelihood, self.data
        if not data.family.traits.is_normal or data.y.ndim > 1 or data.made_up or likelihood.matrix.is_remote:
            return 1.0
        estimate = (
            self._found[0]
            if self._found
            else self.fits.maximum_likelihood(chosen.step if chosen else len(self.sizes) - 1)
        )
        return tail_excess(likelihood.matrix, likelihood.over_rows(estimate.theta)(lambda y, eta, _: y - eta))

    def evidence(self) -> Criterion:
        if self.fits.solution.overfitted:
            return allowing_for_tails(self, self._by_evidence)
        return self._by_evidence(1.0)

    def _by_evidence(self, excess: float) -> Criterion:
        criterion, estimate, notes = select_by_evidence(self.fits, excess)
        if self.request.refit:
            self._found = estimate, notes
        return criterion

    def average(self) -> Criterion:
        """The model is not one of the path's, so it has a criterion and notes of its own."""
        with running(self.runtime.threads, self.request.progress, "round") as runtime:
            self._closest = average_of(
                self.fits.likelihood, self.start.prior, self.request.random_state, runtime
            ).sparse()
        return replace(self._closest.criterion, step=0)

    def finish(self, criterion: Criterion, notes: list[str]) -> GlmModel:
        if self._closest is not None:
            return self._closest
        estimate, more = self._found or self.fits.estimate(criterion.step, self.request.refit)
        fits, estimate = self.fits.with_own_shape(estimate, criterion.step, self.request.refit)
        return model_of(fits.likelihood, estimate, criterion, notes + more)

    def rerun(self, subsample: Ints, threads: int) -> Regressions:
        likelihood = make_likelihood(self.data.subset(subsample), Runtime(threads))
        return Regressions(self.request, solve_path(likelihood, self.start, likelihood.runtime), self.start)

    def held_out(self, fold: tuple[Ints, Ints], steps: Ints, threads: int) -> Floats:
        inner, loss = self.rerun(fold[0], threads), self._held_out_loss(*fold)
        thetas = inner.fits.rising_thetas(
            np.maximum(0, inner.step_with(self.sizes[steps])), self.request.refit
        )
        return np.array([loss(*inner.fits.likelihood.units.coefficients(theta)) for theta in thetas])

    def _held_out_loss(self, train: Ints, test: Ints) -> Callable[[Floats, Floats], float]:
        """Where the loss is no sum over rows, the test rows' is what they add to the training rows'."""
        data = self.data
        if data.family.traits.is_row_sum:
            return data.subset(test).mean_deviance()
        weights = [data.weights[rows].sum() for rows in (train, test)]
        part, whole = (data.subset(rows).mean_deviance() for rows in (train, np.append(train, test)))
        return lambda *fit: (sum(weights) * whole(*fit) - weights[0] * part(*fit)) / weights[1]
