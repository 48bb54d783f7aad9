"""Turns a chosen knot of a forward path into a model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bisector.data.sandwich import sandwich
from bisector.families import Gaussian
from bisector.foundations.validation import Floats, Ints
from bisector.models.forward.knots import Knots
from bisector.models.forward.least_squares import LeastSquares
from bisector.models.forward.model import LarsModel
from bisector.selection.criterion import Criterion

_SHRUNKEN = "These are the path's shrunken estimates, with the standard errors of a least-squares fit."


def final_model(
    problem: LeastSquares, knots: Knots, criterion: Criterion, refit: bool, notes: list[str]
) -> LarsModel:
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
        notes=notes if refit else [*notes, _SHRUNKEN],
        df=float(knots.freedom[step]),
        deviances=squares,
        null_deviances=null_squares,
        _data=replace(data, y=y, family=family),
    )


def _unit_covariance(problem: LeastSquares, support: Ints, inverse: Floats) -> Floats:
    """Of one response's intercept and coefficients, at dispersion 1."""
    first = int(not problem.data.intercept)
    standardised = np.pad(inverse, (1, 0))
    standardised[0, 0] = 1 / problem.data.n
    units = replace(problem.units, y_centre=np.zeros(1), mixing=np.eye(1))
    return units.covariance(standardised[first:, first:], np.append(0, support + 1)[first:])
