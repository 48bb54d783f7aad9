"""Maximum likelihood fits to the real counts, also where some fitted counts tend to 0."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bisector import _core
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.models.table.coding import Coding
from bisector.models.table.optimum import Optimum, find_optimum
from bisector.models.table.table import Mask, deviance_terms

# In a fit to counts of 0 and 1 that has run off towards infinity, a mean this small is on its way to 0.
VANISHED = 1e-6
# An empty cell with less than this share of the total is lost in the information's rounding.
NEGLIGIBLE = 1e-13
TOO_UNEVEN = "the counts span too many orders of magnitude to be fitted"


@dataclass(frozen=True, eq=False)
class Estimate:
    """`theta` and its standard `errors` are per coordinate. `fitted` is 0 outside the `support`."""

    coordinates: Ints
    theta: Floats
    errors: Floats
    support: Mask
    fitted: Floats

    def deviance(self, counts: Floats) -> float:
        return float(deviance_terms(counts, self.fitted).sum())


def means(model: _core.LogLinear, theta: Floats, support: Mask) -> Floats:
    return np.exp(model.log_means(theta), out=np.zeros(len(support)), where=support)


def estimate_of(optimum: Optimum, model: _core.LogLinear, coordinates: Ints, support: Mask) -> Estimate:
    return Estimate(
        coordinates, optimum.theta, optimum.errors(), support, means(model, optimum.theta, support)
    )


def negligible_cells(counts: Floats, fitted: Floats) -> Mask:
    return (counts == 0) & (fitted <= NEGLIGIBLE * counts.sum())


def _fit(
    coding: Coding, counts: Floats, support: Mask, coordinates: Ints, runtime: Runtime
) -> tuple[Estimate, Floats | None, bool]:
    """The last iterate; where the log means escape to, if it is no MLE; and whether it is accurate."""
    coordinates = coordinates[coding.independent(coordinates, support, runtime)]
    model = coding.model(counts, support, coordinates)
    start = coding.start(counts, support, coordinates)
    fit = _core.minimise(model, start, np.arange(len(start)), runtime, information_accuracy=1e-2)
    optimum = Optimum(fit.theta.copy(), fit.factor)
    estimate = estimate_of(optimum, model, coordinates, support)
    if not fit.exists:
        return estimate, model.log_means(fit.escape), False
    # If a parameter rests on such cells alone, it was rounding that stopped the fit.
    lost = support & negligible_cells(counts, estimate.fitted)
    stopped = lost.any() and fit.factor.inflation > 0.1 / NEGLIGIBLE
    return estimate, -lost.astype(float) if stopped else None, optimum.is_accurate


def positive_cells(coding: Coding, counts: Floats, coordinates: Ints, runtime: Runtime) -> Mask:
    """The cells whose fitted counts stay away from 0 as the likelihood rises to its bound.

    They depend only on which cells are empty, so counts of 0 and 1 stand in, whose scale is known.
    """
    filled, support = counts > 0, coding.possible
    while (support & ~filled).any():
        estimate, escape, _ = _fit(coding, filled.astype(float), support, coordinates, runtime)
        if escape is None:
            break
        small = support & ~filled & (estimate.fitted < VANISHED)
        vanishing = small & (escape < 0.01 * escape[small].min(initial=0))
        if not vanishing.any():
            raise _core.ConvergenceError("the cells whose fitted counts tend to 0 could not be told apart")
        support = support & ~vanishing
    return support


def maximum_likelihood(coding: Coding, counts: Floats, coordinates: Ints, runtime: Runtime) -> Estimate:
    """The MLE, or else its limit, which is the MLE on the cells whose fitted counts stay positive."""
    saturated = len(coordinates) == len(counts)
    support = counts > 0 if saturated else coding.possible
    with suppress(_core.ConvergenceError):
        estimate, _, accurate = _fit(coding, counts, support, coordinates, runtime)
        if accurate:
            return estimate
    support = positive_cells(coding, counts, coordinates, runtime)
    free = coordinates[coding.independent(coordinates, support, runtime)]
    model = coding.model(counts, support, free)
    optimum = find_optimum(model, counts, support, coding.start(counts, support, free), runtime)
    if optimum and optimum.is_accurate:
        return estimate_of(optimum, model, free, support)
    # What remains is to give up the empty cells that are lost in rounding.
    estimate, escape, _ = _fit(coding, counts, support, coordinates, runtime)
    while escape is not None:
        support = estimate.support & ~negligible_cells(counts, estimate.fitted)
        if np.array_equal(support, estimate.support):
            raise _core.ConvergenceError(TOO_UNEVEN)
        estimate, escape, _ = _fit(coding, counts, support, coordinates, runtime)
    return estimate
