"""Refits under a normal prior on the interactions, whose variance is chosen by marginal likelihood."""

from __future__ import annotations

import math

import numpy as np

from bisector import _core
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.models.table.coding import Coding
from bisector.models.table.optimum import Optimum, find_optimum
from bisector.models.table.refit import TOO_UNEVEN, Estimate, estimate_of
from bisector.models.table.table import Mask
from bisector.selection.laplace import Quadratic, settle_ridge

# The prior precision of an interaction's orthonormal contrasts.
LEAST_RIDGE, FIRST_RIDGE = 0.1, 10.0


def ridge_refit(
    coding: Coding, counts: Floats, support: Mask, coordinates: Ints, runtime: Runtime, guess: float
) -> tuple[Estimate, float, float]:
    """The posterior mode; -2 log marginal likelihood by Laplace's method, up to a constant; and the ridge.

    Main effects have no prior, so the `support` must be one on which they have an MLE.
    """
    coordinates = np.sort(coordinates)
    coordinates = coordinates[coding.independent(coordinates, support, runtime)]
    model = coding.model(counts, support, coordinates)
    mains = int(np.searchsorted(coordinates, coding.main_effects))
    variance = _interaction_variance(model, mains, int(support.sum()), runtime)
    theta, everything = coding.start(counts, support, coordinates), np.arange(len(coordinates))

    def fit(ridge: float) -> tuple[tuple[Optimum, float], Quadratic]:
        nonlocal theta
        mode = find_optimum(model, counts, support, theta, runtime, ridge * variance)
        if mode is None:
            raise _core.ConvergenceError(TOO_UNEVEN)
        theta, information = mode.theta, model.information(mode.theta, everything, runtime)
        gradient = np.append(np.zeros(mains), -ridge * variance @ theta[mains:])  # which the ridge cancels
        return (mode, ridge), Quadratic(theta, 0.0, gradient, information, mains, variance, runtime)

    mode, ridge = settle_ridge(fit, guess, LEAST_RIDGE, 1e3 * counts.sum())
    size = float((np.outer(theta[mains:], theta[mains:]) * variance).sum())
    estimate = estimate_of(mode, model, coordinates, support)
    prior = len(variance) * math.log(ridge) + _core.Cholesky(variance, runtime).log_determinant
    return estimate, estimate.deviance(counts) + ridge * size + mode.log_determinant() - prior, ridge


def _interaction_variance(model: _core.LogLinear, mains: int, cells: int, runtime: Runtime) -> Floats:
    """The variance over the cells of what main effects cannot explain in the log means, as a quadratic form
    in the other coordinates. It does not depend on the baselines.
    """
    gram = model.information(np.zeros(model.size), np.arange(model.size), runtime) / cells
    explained = _core.Cholesky(gram[:mains, :mains], runtime).solve(gram[:mains, mains:], runtime)
    return gram[mains:, mains:] - _core.product(gram[mains:, :mains], explained, runtime)
