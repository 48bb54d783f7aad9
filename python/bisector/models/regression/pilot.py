"""A small model of a path, whose residuals tell the dispersion where the start is overfitted."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats
from bisector.models.regression.dispersion import inner_rows, score_dispersion, telling_rows
from bisector.models.regression.likelihood import Estimate, Likelihood
from bisector.models.regression.refits import Refits
from bisector.models.regression.start import Options, Planner
from bisector.paths.schedule import ORDER_TOL
from bisector.selection.criteria.information import extended_bic, minimise_nested

_LACK_OF_FIT = 0.01  # how often noise may pass for an effect that the pilot lacks


def solve_path(likelihood: Likelihood, options: Options, runtime: Runtime) -> Refits:
    """The path, and the likelihood whose family has the dispersion or shape that it holds."""
    planner = Planner(likelihood, options, likelihood.data.terms)
    planner.prepare()
    if not likelihood.data.family.variance.needs_fitting:
        return Refits(*planner.follow(runtime, options.tol))
    if not planner.is_overfitted:
        refits = Refits(*planner.follow(runtime, options.tol))
        if not refits.solution.overfitted:
            return refits
    rough = Refits(*planner.follow(likelihood.runtime, max(ORDER_TOL, options.tol)))
    estimate = pilot_fit(rough)
    planner.is_overfitted = (
        len(estimate.free) < rough.solution.trace.parameter_counts[0] or rough.solution.trace.steps == 0
    )
    planner.likelihood = likelihood.with_family(likelihood.fitted_family(estimate.theta, len(estimate.free)))
    return Refits(*planner.follow(runtime, options.tol))


def pilot_fit(refits: Refits) -> Estimate:
    """Chosen as in normal regression, by the log of the deviance, whose weight each larger pilot revises."""
    data, solution = refits.likelihood.data, refits.solution
    parameters, step = solution.trace.parameter_counts, solution.trace.steps
    fit = cache(lambda step: refits.maximum_likelihood(step, 1e-4))
    allowed = (2 * parameters <= inner_rows(data)) & (parameters < data.n)
    sizes = np.arange(step, -1, -1)
    penalty = np.where(allowed, extended_bic(parameters, data.n, sizes, solution.n_candidates), np.inf)
    while allowed.any() and (deviance := fit(step).deviance) > 0:
        weight = deviance / score_dispersion(refits.likelihood, fit(step).theta, parameters[step])

        def misfit(other: int, weight: float = weight, unit: float = deviance) -> float:
            return weight * math.log(max(fit(other).deviance / unit, 1e-16))

        larger = minimise_nested("auto", misfit, penalty, sizes).step
        if larger >= step:
            break
        step = larger
    return fit(0) if _lacks_fit(refits, fit(step), fit) else fit(step)


def _lacks_fit(refits: Refits, pilot: Estimate, fit: Callable[[int], Estimate]) -> bool:
    """By an F test against the start. Aggregated data have few rows to spare, but clear effects."""
    from scipy.special import fdtrc

    solution, count = refits.solution, int(refits.solution.trace.parameter_counts[0])
    spare, extra = telling_rows(refits.likelihood.data) - count, count - len(pilot.free)
    if len(solution.screened_out) or inner_rows(refits.likelihood.data) <= count or extra < 1:
        return False
    rest = max(fit(0).deviance, 1e-16 * pilot.deviance, 1e-300)
    return bool(fdtrc(extra, spare, max(pilot.deviance - rest, 0) / extra / (rest / spare)) < _LACK_OF_FIT)


def telling_fit(refits: Refits) -> tuple[Floats, float]:
    """The theta of the start, or else of a pilot, and how many parameters it has in effect."""
    solution = refits.solution
    if solution.overfitted:
        estimate = pilot_fit(refits)
        return estimate.theta, len(estimate.free)
    return solution.theta(0), float(solution.trace.parameter_counts[0])


def overdispersion(refits: Refits) -> float:
    """By how much noise lowers the misfit faster than the family expects; 1 unless that is beyond chance."""
    likelihood, solution, data = refits.likelihood, refits.solution, refits.likelihood.data
    rows = float(data.repeats.sum())
    # A saturated model of counts, as of a contingency table, declares that nothing is left to vary.
    saturated = solution.identified and solution.trace.parameter_counts[0] >= rows
    if not data.family.variance.may_overdisperse(data.y) or (saturated and data.family.known_dispersion):
        return 1.0
    theta, parameters = telling_fit(refits)
    deviance = max(likelihood.deviance(theta), 1e-300)
    rate = (likelihood.misfit(1.01 * deviance) - likelihood.misfit(deviance)) / (0.01 * deviance)
    excess = score_dispersion(likelihood, theta, parameters) * rate
    # A misfit that estimates the dispersion itself makes no allowance for the parameters.
    if likelihood.profiles_dispersion:
        excess *= max(rows - parameters, 1) / rows
    return excess if excess > 1 + 2 * math.sqrt(2 / max(rows - parameters, 1)) else 1.0
