"""Refits under a normal prior on the interactions, whose variance is chosen by marginal likelihood."""

from __future__ import annotations

import math

import numpy as np

from bisector import _core
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.models.table.coding import Coding
from bisector.models.table.optimum import find_optimum
from bisector.models.table.refit import TOO_UNEVEN, Estimate, estimate_of
from bisector.models.table.table import Mask

# The prior precision of an interaction's orthonormal contrasts.
LEAST_RIDGE, FIRST_RIDGE = 0.1, 10.0
MOST_UPDATES = 50


def ridge_refit(
    coding: Coding, counts: Floats, support: Mask, coordinates: Ints, runtime: Runtime
) -> tuple[Estimate, float]:
    """The posterior mode, and -2 log marginal likelihood by Laplace's method, up to a constant.

    Main effects have no prior, so the `support` must be one on which they have an MLE.
    """
    coordinates = np.sort(coordinates)
    coordinates = coordinates[coding.independent(coordinates, support, runtime)]
    model = coding.model(counts, support, coordinates)
    mains = int(np.searchsorted(coordinates, coding.main_effects))
    variance = _interaction_variance(model, mains, int(support.sum()), runtime)
    theta, ridge, greatest = coding.start(counts, support, coordinates), FIRST_RIDGE, 1e3 * counts.sum()
    for update in range(MOST_UPDATES + 1):
        found = find_optimum(model, counts, support, theta, runtime, ridge * variance)
        if found is None:
            raise _core.ConvergenceError(TOO_UNEVEN)
        mode, theta = found, found.theta
        size = float((np.outer(theta[mains:], theta[mains:]) * variance).sum())
        effective = len(variance) - ridge * (mode.covariance(runtime)[mains:, mains:] * variance).sum()
        # MacKay's fixed point. The gap is the score's slope in log(ridge).
        wanted = max(LEAST_RIDGE, min(greatest, effective / max(size, 1e-300)))
        if abs(effective - ridge * size) < 0.01 or wanted == ridge or update == MOST_UPDATES:
            break
        ridge = wanted
    estimate = estimate_of(mode, model, coordinates, support)
    prior = len(variance) * math.log(ridge) + _core.Cholesky(variance, runtime).log_determinant
    return estimate, estimate.deviance(counts) + ridge * size + mode.log_determinant() - prior


def _interaction_variance(model: _core.LogLinear, mains: int, cells: int, runtime: Runtime) -> Floats:
    """The variance over the cells of what main effects cannot explain in the log means, as a quadratic form
    in the other coordinates. It does not depend on the baselines.
    """
    gram = model.information(np.zeros(model.size), np.arange(model.size), runtime) / cells
    explained = _core.Cholesky(gram[:mains, :mains], runtime).solve(gram[:mains, mains:], runtime)
    return gram[mains:, mains:] - _core.product(gram[mains:, :mains], explained, runtime)
