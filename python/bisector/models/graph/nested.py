"""A graph path's models, as selection sees them."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from bisector.foundations.resampling import make_folds, make_subsamples
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.models.graph.final import final_model
from bisector.models.graph.model import GraphModel
from bisector.models.graph.sample import Sample, covariance_about_zero, log_volume, named
from bisector.models.graph.start import check_ridge
from bisector.models.graph.walk import Estimates, Walk, graph_model, walk_graph
from bisector.selection.criteria.information import least, penalties
from bisector.selection.criterion import Criterion
from bisector.selection.nested import Request, Resampled, log_choose

_MOST_CV_SIZES = 64  # since each costs a fit of the whole graph


class Graphs(Resampled):
    options: ClassVar = {"ridge": 0.0}
    local = ("estimates",)

    def __init__(self, request: Request, sample: Sample, walk: Walk, runtime: Runtime) -> None:
        super().__init__(request, runtime, walk.sizes, walk.settings.n_eligible(walk.nodes))
        self.sample, self.walk, self.n, self.numbers_per_row = sample, walk, walk.n, walk.nodes
        check_ridge(request.options["ridge"])
        self.ridge = request.options["ridge"] or ("auto" if request.refit == "ridge" else 0.0)
        if self.ridge == "evidence":
            raise ValueError("the ridge of a refit must be 'auto' or a number")
        if self.ridge and not request.refit:
            raise ValueError("ridge applies to the refit, so it needs refit=True")
        self.estimates = Estimates(walk, bool(request.refit), runtime)
        self._units = walk.n * log_volume(sample.scales)

    @property
    def parameters(self) -> Ints:
        return self.walk.trace.parameter_counts

    def misfit(self, step: int) -> float:
        return self.estimates.misfit(step) + self._units

    def least_misfit(self) -> float:
        """The path's own estimates are not ordered by likelihood, but none beats the largest graph's MLE."""
        if self.request.refit or self.walk.singular:
            return -np.inf
        return Estimates(self.walk, True, self.runtime).misfit(0) + self._units - 1e-3

    def ebic_penalty(self, gamma: float | None) -> Floats:
        """Foygel and Drton's."""
        return 4 * (0.5 if gamma is None else gamma) * math.log(self.walk.nodes) * self.sizes.astype(float)

    def evidence(self) -> Criterion:
        """A milder EBIC, and named as one."""
        return least("ebic", self, penalties("bic", self) + log_choose(self.candidates, self.sizes))

    def finish(self, criterion: Criterion, notes: list[str]) -> GraphModel:
        return final_model(self.sample, self.estimates, criterion, self.ridge, notes)

    @property
    def _rows(self) -> Floats:
        if self.sample.rows is None:
            raise ValueError(
                "cross-validation and stability need the rows of the data, so call graph_path(X)"
            )
        return self.sample.rows

    def folds(self) -> tuple[list[Any], Floats]:
        request, sample = self.request, self.sample
        used = np.arange(len(self._rows)) if sample.source_rows is None else sample.source_rows
        rows = used, len(self._rows) + sample.dropped_rows, sample.row_labels
        folds = make_folds(request.cv, request.cv_groups, request.random_state, *rows)
        return folds, np.array([len(test) for _, test in folds], float)

    def subsamples(self, count: int, fraction: float) -> list[Any]:
        return make_subsamples(count, len(self._rows), fraction, random_state=self.request.random_state)

    def rerun(self, subsample: Ints, threads: int) -> Graphs:
        """With its own screen, of as many edges."""
        settings, runtime = replace(self.walk.settings, screen=self.walk.trace.steps), Runtime(threads)
        sample = Sample(self.sample.labels, len(subsample), *self.sample.correlation_of(subsample, runtime))
        if self.request.criterion == "cv":
            sample = replace(
                sample, rows=self._rows[subsample] - sample.mean, assume_centered=self.sample.assume_centered
            )
        order_only = bool(self.request.refit)
        walk = walk_graph(sample.correlation, sample.n, sample.labels, settings, runtime, order_only)
        return Graphs(self.request, sample, walk, runtime)

    def steps_to_validate(self) -> Ints:
        steps = self.walk.trace.steps
        if steps <= _MOST_CV_SIZES:
            return self.step_with(np.arange(steps + 1))
        return self.step_with(np.union1d(0, np.geomspace(1, steps, _MOST_CV_SIZES).round().astype(np.intp)))

    def held_out(self, fold: tuple[Ints, Ints], steps: Ints, threads: int) -> Floats:
        inner = self.rerun(fold[0], threads)
        rows = (self._rows[fold[1]] - inner.sample.mean) / inner.sample.scales
        judge = graph_model(covariance_about_zero(rows, inner.runtime), 2, inner.walk.edges)
        losses = [judge.loss(inner.estimates.theta(step), inner.runtime) for step in steps.tolist()]
        return np.array(losses) + log_volume(inner.sample.scales)

    @property
    def labels(self) -> list[Any]:
        return named(self.walk.edges, self.sample.labels)

    def terms(self, criterion: Criterion) -> list[Any]:
        return named(self.walk.edges[self.walk.edges_at(criterion.step)], self.sample.labels)
