"""Maximum likelihood fits to the real counts, also where some fitted counts tend to 0."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bisector import _core
from bisector._runtime import Runtime
from bisector._validation import Floats, Ints
from bisector.table._coding import Coding
from bisector.table._table import Mask, deviance_terms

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


def estimate_of(fit: _core.Fit, model: _core.LogLinear, coordinates: Ints, support: Mask) -> Estimate:
    """A table's information is always in double precision, whatever accuracy the fit asked for."""
    errors = np.sqrt(np.square(fit.factor.inverse_factor).sum(axis=0))
    return Estimate(coordinates, fit.theta.copy(), errors, support, means(model, fit.theta, support))


def negligible_cells(counts: Floats, fitted: Floats) -> Mask:
    return (counts == 0) & (fitted <= NEGLIGIBLE * counts.sum())


def _fit(
    coding: Coding, counts: Floats, support: Mask, coordinates: Ints, runtime: Runtime
) -> tuple[Estimate, Floats | None]:
    """The last iterate and, if the MLE does not exist, the direction in which the log means escape."""
    coordinates = coordinates[coding.independent(coordinates, support, runtime)]
    model = coding.model(counts, support, coordinates)
    start = coding.start(counts, support, coordinates)
    fit = _core.minimise(model, start, np.arange(len(start)), runtime, information_accuracy=1e-2)
    estimate = estimate_of(fit, model, coordinates, support)
    if not fit.exists:
        return estimate, model.log_means(fit.escape)
    # If a parameter rests on such cells alone, it was rounding that stopped the fit.
    lost = support & negligible_cells(counts, estimate.fitted)
    return estimate, -lost.astype(float) if lost.any() and fit.factor.inflation > 0.1 / NEGLIGIBLE else None


def positive_cells(coding: Coding, counts: Floats, coordinates: Ints, runtime: Runtime) -> Mask:
    """The cells whose fitted counts stay away from 0 as the likelihood rises to its bound.

    They depend only on which cells are empty, so counts of 0 and 1 stand in, whose scale is known.
    """
    filled, support = counts > 0, coding.possible
    while (support & ~filled).any():
        estimate, escape = _fit(coding, filled.astype(float), support, coordinates, runtime)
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
    estimate, escape = _fit(
        coding, counts, counts > 0 if saturated else coding.possible, coordinates, runtime
    )
    if escape is not None:
        support = positive_cells(coding, counts, coordinates, runtime)
        estimate, escape = _fit(coding, counts, support, coordinates, runtime)
    while escape is not None:
        support = estimate.support & ~negligible_cells(counts, estimate.fitted)
        if np.array_equal(support, estimate.support):
            raise _core.ConvergenceError(TOO_UNEVEN)
        estimate, escape = _fit(coding, counts, support, coordinates, runtime)
    return estimate
