"""Choosing one knot of a forward path, and finishing its model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from bisector.data.sandwich import sandwich
from bisector.families import Gaussian
from bisector.foundations.resampling import map_resamples
from bisector.foundations.runtime import Progress, Runtime
from bisector.foundations.validation import Floats, Ints, check_choice
from bisector.models.forward.knots import Knots, Options, trace
from bisector.models.forward.least_squares import Problem
from bisector.models.forward.model import LarsModel
from bisector.models.regression.nested import dataset_folds
from bisector.selection.criterion import (
    CLASSICAL,
    TITLES,
    Criterion,
    along_path,
    best_of,
    check_size,
    choose_by_folds,
    penalties,
    resolved,
    sizes_to_try,
)

CRITERIA = ("cp", *CLASSICAL, "cv")
_SHRUNKEN = "These are the path's shrunken estimates, with the standard errors of a least-squares fit."


@dataclass(frozen=True)
class Request:
    """The arguments of LarsPath.select."""

    criterion: str
    refit: bool
    size: int | None
    sigma2: float | None
    gamma: float
    cv: Any
    cv_groups: Any
    one_standard_error: bool
    random_state: Any
    n_jobs: int | None
    progress: Progress

    def __post_init__(self) -> None:
        if self.size is None:
            check_choice("criterion", self.criterion, CRITERIA)
        check_choice("refit", self.refit, (True, False))
        if self.sigma2 is not None and not (isinstance(self.sigma2, Real) and 0 < self.sigma2 < np.inf):
            raise ValueError(f"sigma2 must be positive and finite, not {self.sigma2!r}")


def choose(problem: Problem, knots: Knots, options: Options, request: Request) -> Criterion:
    if request.size is not None:
        step = _first_with(knots, check_size(knots.sizes, request.size))
        return Criterion("size", knots.sizes, knots.squares * problem.data.weight_unit, int(step))
    if request.criterion == "cv":
        return _cross_validate(problem, knots, options, request)
    given = request.sigma2 and request.sigma2 / problem.data.weight_unit
    variance, n = given or knots.error_variance, problem.data.n * len(problem.scales)
    candidates = len(knots.terms.present())
    name = resolved(request.criterion, candidates, problem.data.n)
    if variance is None and request.criterion != "auto":
        raise ValueError(
            f"{TITLES[name]} needs the error variance, but no least-squares fit of all the columns leaves "
            f"degrees of freedom to estimate it (n is {problem.data.n:g}); "
            "use the criterion 'auto' or 'cv', or give sigma2"
        )
    if name == "cp" and variance is not None:
        return best_of(name, knots.sizes, knots.squares / variance - n + 2 * knots.freedom)

    def misfit(squares: Any) -> Any:
        variances = given or squares / n
        return n * np.log(2 * np.pi * variances) + squares / variances

    if name != "auto" or not request.refit:
        parameters: Any = knots.freedom + (given is None)
        penalty = penalties(name, parameters, n, knots.sizes, candidates, request.gamma)
        return best_of(name, knots.sizes, misfit(knots.squares) + penalty)
    # Under so high a penalty, the shrinkage of the path's own estimates would hide real terms.
    columns = np.array([len(knots.support(step)) for step in range(knots.steps + 1)])
    parameters = (columns + problem.data.intercept) * len(problem.scales) + (given is None)
    penalty, values = penalties(name, parameters, n, knots.sizes, candidates), np.full(len(columns), np.nan)
    tried = sizes_to_try(knots.steps)
    tried = tried[np.isfinite(penalty[tried])]
    if knots.error_variance is not None:
        tried = tried[misfit(knots.squares[-1]) + penalty[tried] <= np.min(misfit(knots.squares) + penalty)]
    for step, fit in zip(tried, _refits(problem, knots, tried), strict=True):
        values[step] = misfit(problem.pooled(problem.squares(*problem.coefficients(*fit)))) + penalty[step]
    values = np.fmin(values, misfit(knots.squares) + penalty)
    return best_of(name, knots.sizes, values)


def _first_with(knots: Knots, sizes: Any) -> Any:
    """The first step with at least so many terms, or else the last."""
    return np.minimum(np.searchsorted(np.maximum.accumulate(knots.sizes), sizes), knots.steps)


def _refits(problem: Problem, knots: Knots, steps: Ints) -> Iterator[tuple[Ints, Floats]]:
    gram, cross = problem.matrix.gram(knots.columns + 1), problem.cross(knots.columns)
    for step in steps:
        used = knots.support(step)
        yield (
            knots.columns[used],
            problem.factor(gram[np.ix_(used, used)]).solve(cross[used], problem.runtime),
        )


def _cross_validate(problem: Problem, knots: Knots, options: Options, request: Request) -> Criterion:
    """A fold's refits are matched by size, and its shrunken estimates by their correlation per row."""
    data, tried = problem.data, sizes_to_try(knots.steps)

    def score(fold: tuple[Ints, Ints], threads: int) -> Floats:
        inner, held_out = (
            Problem(data.subset(rows), options.scale_responses, Runtime(threads)) for rows in fold
        )
        path = trace(inner, options, inner.runtime)
        if request.refit:
            fits = _refits(inner, path, _first_with(path, knots.sizes[tried]))
        else:
            levels = knots.levels[tried] * np.sqrt(inner.data.n / data.n)
            fits = map(path.at, np.interp(-levels, -path.levels, np.arange(path.steps + 1)))
        squares = [problem.pooled(held_out.squares(*inner.coefficients(*fit))) for fit in fits]
        return np.array(squares) / held_out.data.weights.sum()

    folds = dataset_folds(data, request.cv, request.cv_groups, request.random_state)
    losses = map_resamples(score, folds, "fold", request.n_jobs, problem.runtime.threads, request.progress)
    weights = np.array([data.weights[test].sum() for _, test in folds])
    # Losses are compared in units of the responses' variance, so that no scale makes them seem tied.
    scale = problem.unit**2
    found = choose_by_folds(np.array(losses) / scale, weights, tried, request.one_standard_error)
    assert found.standard_errors is not None
    found = replace(found, values=scale * found.values, standard_errors=scale * found.standard_errors)
    return along_path(found, knots.sizes, tried)


def finish(problem: Problem, knots: Knots, criterion: Criterion, refit: bool, notes: list[str]) -> LarsModel:
    data, step, count = problem.data, criterion.step, len(problem.scales)
    used = knots.support(step)
    used = used[np.argsort(knots.columns[used])]
    support = knots.columns[used]
    factor = problem.factor(problem.matrix.gram(support + 1))
    values = factor.solve(problem.cross(support), problem.runtime) if refit else knots.values[step][used]
    intercept, coef = problem.coefficients(support, values)
    squares = problem.squares(intercept, coef)
    null_squares = problem.squares(problem.units.y_centre, np.zeros_like(coef))
    parameters = len(support) - len(factor.dependent) + data.intercept
    spare = data.n - parameters
    dispersions = squares / (spare if spare > 0 else np.nan)
    family, y = Gaussian(), data.y if count > 1 else data.y[:, 0]
    bread, unit = _unit_covariance(problem, support, factor.inverse(problem.runtime)), data.weight_unit
    covariance = dispersions.mean() * bread
    if data.weight_kind == "sampling":
        singles = zip(data.y.T, np.atleast_1d(intercept), coef.reshape(len(coef), -1).T, strict=True)
        covariance = np.mean(
            [sandwich(replace(data, y=own), support, first, rest, bread) for own, first, rest in singles],
            axis=0,
        )
    repeated = sum(family.log_likelihood(data.y[:, 0], data.weights, part) for part in squares)
    squares, null_squares, dispersions = unit * squares, unit * null_squares, unit * dispersions
    return LarsModel(
        family=family,
        coding=data.coding,
        terms=[knots.terms.labels[term] for term in np.unique(knots.terms.of_column[support])],
        coef=coef,
        intercept=intercept[()],
        support=support,
        covariance=covariance,
        has_intercept=data.intercept,
        has_offset=False,
        deviance=float(squares.sum()),
        null_deviance=float(null_squares.sum()),
        log_likelihood=data.normal_log_likelihood(repeated, count),
        dispersion=dispersions if count > 1 else float(dispersions[0]),
        residual_freedom=spare,
        n_samples=data.n_samples,
        n_parameters=parameters * count,
        ridge=0.0,
        criterion=criterion,
        classes=data.classes,
        baseline=None,
        notes=notes + [_SHRUNKEN] * (not refit),
        df=float(knots.freedom[step]),
        deviances=squares,
        null_deviances=null_squares,
        _data=replace(data, y=y, family=family),
    )


def _unit_covariance(problem: Problem, support: Ints, inverse: Floats) -> Floats:
    """Of one response's intercept and coefficients, at dispersion 1."""
    first = int(not problem.data.intercept)
    standardised = np.pad(inverse, (1, 0))
    standardised[0, 0] = 1 / problem.data.n
    units = replace(problem.units, y_centre=np.zeros(1), mixing=np.eye(1))
    return units.covariance(standardised[first:, first:], np.append(0, support + 1)[first:])
