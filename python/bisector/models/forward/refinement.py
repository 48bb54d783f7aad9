"""Least squares on columns so nearly collinear that their Gram matrix gives only a few digits of the fit."""

from __future__ import annotations

from bisector.foundations.validation import Floats, Ints
from bisector.models.forward.least_squares import LeastSquares

_MOST_CORRECTIONS = 20


def misfit(problem: LeastSquares, columns: Ints, values: Floats) -> float:
    """The residual sum of squares, from the rows."""
    return problem.pooled(problem.squares(*problem.coefficients(columns, values)))


def refined(problem: LeastSquares, columns: Ints, values: Floats) -> Floats:
    """A rough least-squares fit, corrected by fits to its residuals for as long as those help."""
    factor, weights = problem.factor(problem.matrix.gram(columns + 1)), problem.data.weights[:, None]
    least = misfit(problem, columns, values)
    for _ in range(_MOST_CORRECTIONS):
        residuals = problem.y - problem.matrix.times(columns + 1, values)
        cross = problem.matrix.transposed_times(columns + 1, weights * residuals)
        corrected = values + factor.solve(cross, problem.runtime)
        squares = misfit(problem, columns, corrected)
        if squares >= least:
            break
        values, least = corrected, squares
    return values
