"""Choosing one model from a regression path."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bisector.data.dataset import Dataset
from bisector.foundations.resampling import make_folds, make_subsamples, map_resamples
from bisector.foundations.runtime import Progress, Runtime
from bisector.foundations.validation import Floats, Ints, check_choice
from bisector.models.regression.model import GlmModel
from bisector.models.regression.pilot import overdispersion, solve_path
from bisector.models.regression.refits import Refits
from bisector.models.regression.search import select_by_evidence
from bisector.models.regression.start import Options, make_likelihood
from bisector.selection.criterion import (
    CLASSICAL,
    Criterion,
    along_path,
    best_of,
    choose_by_folds,
    given_size,
    minimise_nested,
    penalties,
    resolved,
    sizes_to_try,
)


@dataclass(frozen=True)
class Request:
    """The arguments of GlmPath.select."""

    criterion: str = "auto"
    refit: bool | str = True
    size: int | None = None
    gamma: float = 1.0
    search: bool = False
    cv: Any = 5
    cv_groups: Any = None
    one_standard_error: bool = False
    random_state: Any = 0
    n_jobs: int | None = None
    progress: Progress = None

    def __post_init__(self) -> None:
        check_choice("criterion", self.criterion, (*CLASSICAL, "evidence", "cv", "size"))
        check_choice("refit", self.refit, (True, False, "ridge"))
        object.__setattr__(self, "refit", self.refit if self.refit == "ridge" else bool(self.refit))
        if (self.criterion == "size") != (self.size is not None):
            raise ValueError("criterion='size' needs size, and size needs no other criterion")
        if self.search and (self.criterion != "evidence" or self.refit is False):
            raise ValueError("search=True needs criterion='evidence' and refitted estimates")


def select(
    refits: Refits, options: Options, request: Request, notes_at: Callable[[int], list[str]]
) -> GlmModel:
    sizes = np.arange(refits.solution.trace.steps, -1, -1)
    estimate = None
    notes: list[str] = []
    if request.criterion == "evidence":
        criterion, estimate, notes = select_by_evidence(refits, request.search)
    elif request.criterion == "size":
        criterion = given_size(sizes, request.size)
    elif request.criterion == "cv":
        criterion = _cross_validate(refits, options, request, sizes)
    else:
        criterion, notes = _classical(refits, request, sizes)
    if estimate is None or request.refit is False:
        on_criterion = notes if estimate is None else []
        estimate, notes = refits.estimate(criterion.step, request.refit)
        notes = on_criterion + notes
    refits, estimate = refits.with_own_shape(estimate, criterion.step, request.refit)
    if request.criterion == "size":
        criterion.values[criterion.step] = estimate.deviance * refits.likelihood.data.weight_unit
    return refits.model(estimate, criterion, notes_at(criterion.step) + notes)


def _classical(refits: Refits, request: Request, sizes: Ints) -> tuple[Criterion, list[str]]:
    likelihood, solution, n = refits.likelihood, refits.solution, refits.likelihood.data.n
    parameters = solution.trace.parameter_counts + (likelihood.data.family.known_dispersion is None)
    name = resolved(request.criterion, solution.n_candidates, n)
    penalty = penalties(request.criterion, parameters, n, sizes, solution.n_candidates, request.gamma)
    excess, notes = overdispersion(refits) if request.criterion == "auto" else 1.0, []
    if excess > 1:
        penalty *= excess
        notes.append(
            f"The response varies {excess:.3g} times as much as the {likelihood.data.family.name} family "
            "expects. The criterion allows for that, but the standard errors do not."
        )
    if request.refit is False:
        misfits = [likelihood.misfit(likelihood.deviance(t)) for block in solution.thetas() for t in block]
        return best_of(name, sizes, np.array(misfits) + penalty), notes

    def misfit(step: int) -> float:
        return likelihood.misfit(refits.maximum_likelihood(step, 1e-4).deviance)

    return minimise_nested(name, misfit, penalty, sizes), notes


def _rerun(data: Dataset, rows: Ints, options: Options, threads: int) -> Refits:
    likelihood = make_likelihood(data.subset(rows), Runtime(threads))
    return solve_path(likelihood, options, likelihood.runtime)


def dataset_folds(data: Dataset, cv: Any, groups: Any, random_state: Any) -> list[tuple[Ints, Ints]]:
    """A user's folds count the input's rows, some of which may have been left out since."""
    data.require_rows()
    strata = data.family.strata(data.y)
    if isinstance(cv, int | np.integer) and groups is None:
        return make_folds(cv, len(data.y), strata, None, random_state)
    place, labels = np.full(data.n_source_rows, -1), np.zeros(data.n_source_rows, np.intp)
    place[data.source_rows] = np.arange(len(data.y))
    labels[data.source_rows] = 0 if strata is None else np.unique(strata, return_inverse=True)[1]
    folds = [(place[a], place[b]) for a, b in make_folds(cv, len(place), labels, groups)]
    return [(train[train >= 0], test[test >= 0]) for train, test in folds if (test >= 0).any()]


def _cross_validate(refits: Refits, options: Options, request: Request, sizes: Ints) -> Criterion:
    data, steps = refits.likelihood.data, int(sizes[0])
    tried = sizes_to_try(steps)

    def score(fold: tuple[Ints, Ints], threads: int) -> Floats:
        inner, held_out = _rerun(data, fold[0], options, threads), _held_out_loss(data, *fold)
        thetas = inner.rising_thetas(np.maximum(0, inner.solution.trace.steps - tried), request.refit)
        return np.array([held_out(*inner.likelihood.units.coefficients(theta)) for theta in thetas])

    folds = dataset_folds(data, request.cv, request.cv_groups, request.random_state)
    threads = refits.likelihood.runtime.threads
    losses = np.array(map_resamples(score, folds, "fold", request.n_jobs, threads, request.progress))
    weights = np.array([data.weights[test].sum() for _, test in folds])
    found = choose_by_folds(losses, weights, tried, request.one_standard_error)
    return along_path(found, sizes, steps - tried)


def _held_out_loss(data: Dataset, train: Ints, test: Ints) -> Callable[[Floats, Floats], float]:
    """Where the loss is no sum over rows, the test rows' is what they add to the training rows'."""
    if data.family.is_row_sum:
        return data.subset(test).mean_deviance()
    weights = [data.weights[rows].sum() for rows in (train, test)]
    part, whole = (data.subset(rows).mean_deviance() for rows in (train, np.append(train, test)))
    return lambda *fit: (sum(weights) * whole(*fit) - weights[0] * part(*fit)) / weights[1]


def selection_frequencies(
    data: Dataset, options: Options, request: Request, count: int, fraction: float, threads: int
) -> Floats:
    """Per term, the share of subsamples whose selected model has it."""
    serial = replace(request, n_jobs=None, progress=None)

    def chosen(rows: Ints, threads: int) -> Floats:
        support = select(_rerun(data, rows, options, threads), options, serial, lambda _: []).support
        return np.isin(np.arange(len(data.terms)), data.terms.of_column[support]).astype(float)

    subsamples = make_subsamples(
        count, len(data.y), fraction, data.family.strata(data.y), request.random_state
    )
    return np.mean(
        map_resamples(chosen, subsamples, "subsample", request.n_jobs, threads, request.progress), axis=0
    )
