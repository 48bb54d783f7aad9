"""The estimates of a path's nested models, and the finished model of one of them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from bisector import _core
from bisector.data.sandwich import sandwich
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.evidence import evidence_fit
from bisector.models.regression.likelihood import Estimate, Fitted, Likelihood
from bisector.models.regression.model import GlmModel
from bisector.models.regression.ridge import Penalty
from bisector.models.regression.runaway import Runaway
from bisector.models.regression.separation import separation
from bisector.models.regression.start import Solution, penalty_of
from bisector.selection.criterion import Criterion

_VANISHING = 1e-6  # a ridge that leaves a separated fit at its limit, for all that a shape can tell


def _inside(estimate: Estimate) -> Floats:
    return np.bincount(estimate.free, minlength=len(estimate.theta)).astype(float)


class Refits:
    """Fits are remembered, and each starts from the largest smaller one."""

    def __init__(self, likelihood: Likelihood, solution: Solution) -> None:
        self.likelihood, self.solution = likelihood, solution
        self._starts: dict[int, Floats] = {}

    @cached_property
    def penalty(self) -> Penalty:
        return penalty_of(self.likelihood, self.solution.terms, self.solution.terms.present())

    def coordinates(self, terms: Ints) -> Ints:
        return self.likelihood.coordinates(self.solution.terms.columns(terms))

    def _start(self, step: int) -> Floats | None:
        smaller = [other for other in self._starts if other >= step]
        return self._starts[min(smaller)] if smaller else None

    def maximum_likelihood(self, step: int, tolerance: float = 1e-7) -> Estimate:
        """If the maximum does not exist, the deviance is still the least that the model can have."""
        free = self.coordinates(self.solution.terms_at(step))
        if not self.solution.identified:
            free = np.delete(free, self.likelihood.rank_factor(free).dependent)
        estimate = self.likelihood.fit(free, start=self._start(step), tolerance=tolerance)
        if estimate.escape is None:
            self._starts[step] = estimate.theta
        return estimate

    def with_ridge(self, terms: Ints, guess: float | None = None, start: Floats | None = None) -> Estimate:
        least = self.likelihood.data.family.traits.least_refit_ridge
        return evidence_fit(self.likelihood, self.coordinates(terms), self.penalty, least, guess, start)

    def at(self, theta: Floats, terms: Ints, penalty: Penalty | None) -> Estimate:
        """A given theta as an estimate. If an inverse link gives it no mean, its terms are fitted."""
        likelihood, free = self.likelihood, self.coordinates(terms)
        if not np.isfinite(deviance := likelihood.deviance(theta)):
            return likelihood.fit(free, penalty)
        information = likelihood.information(theta, free)
        factor = _core.Cholesky(
            penalty.added_to(information, free) if penalty else information, likelihood.runtime
        )
        return Estimate(theta, free, deviance, factor, penalty)

    def estimate(self, step: int, refit: bool | str, tolerance: float = 1e-7) -> tuple[Estimate, list[str]]:
        """A finite estimate of this step's model, and notes on it."""
        likelihood, terms = self.likelihood, self.solution.terms_at(step)
        if refit is False:
            note = (
                "These are the path's shrunken estimates; counting their parameters overstates their freedom."
            )
            return self.at(self.solution.theta(step), terms, self.solution.penalty), [note]
        if refit == "ridge":
            return self.finished(self.with_ridge(terms, start=self._start(step)), tolerance)
        estimate = self.maximum_likelihood(step, tolerance)
        if estimate.escape is None:
            return estimate, []
        names, cause = separation(likelihood, estimate.free, [estimate.escape, estimate.theta])
        rough, notes = self.with_ridge(terms, start=self._start(step)), [f"In this model {cause}."]
        runaway = Runaway.of(likelihood, estimate.free, estimate.theta) if names else None
        assert rough.penalty is not None
        if runaway is not None and (
            local := runaway.estimate(rough.penalty, rough.theta * _inside(estimate))
        ):
            note = (
                f"Only the estimates that do not exist have a ridge, of {rough.penalty.ridge:.3g}, chosen by "
                "marginal likelihood. The others are at their maximum likelihood limit."
            )
            return local, [*notes, note]
        estimate, more = self.finished(rough, tolerance)
        return estimate, notes + more

    def with_own_shape(self, estimate: Estimate, step: int, refit: bool | str) -> tuple[Refits, Estimate]:
        """Refits whose family has this model's own shape, and the estimate made again with it."""
        family = self.likelihood.data.family
        if not (family.variance.needs_fitting and family.known_dispersion and refit):
            return self, estimate
        separated = estimate.limit is not None
        penalty = (
            estimate.penalty.with_ridge(_VANISHING) if separated and estimate.penalty else estimate.penalty
        )
        likelihood, theta = self.likelihood.with_fitted_nuisance(estimate.theta, estimate.free, penalty, 1e-6)
        own = Refits(likelihood, self.solution)
        if separated:
            return own, own.estimate(step, True)[0]
        return own, likelihood.fit(estimate.free, penalty, theta)

    def rising_thetas(self, steps: Ints, refit: bool | str) -> Iterator[Floats]:
        """The estimates of ever larger models, only as exact as a held-out loss needs them."""
        ridge, theta = None, None
        for step in steps.tolist():
            if refit == "ridge":
                estimate = self.with_ridge(self.solution.terms_at(step), ridge, theta)
                assert estimate.penalty is not None
                ridge = estimate.penalty.ridge if len(estimate.penalty.values) else None
                theta = estimate.theta
                yield theta
            else:
                yield self.estimate(step, True, 1e-6)[0].theta if refit else self.solution.theta(step)

    def finished(self, rough: Estimate, tolerance: float = 1e-7) -> tuple[Estimate, list[str]]:
        """A ridge fit to full accuracy, and its note."""
        assert rough.penalty is not None
        if len(rough.penalty.values) == 0:
            return self.likelihood.fit(rough.free), []
        estimate = self.likelihood.fit(rough.free, rough.penalty, rough.theta, tolerance)
        return estimate, [
            f"The estimates have a ridge of {rough.penalty.ridge:.3g}, chosen by marginal likelihood."
        ]


def model_of(likelihood: Likelihood, estimate: Fitted, criterion: Criterion, notes: list[str]) -> GlmModel:
    data, units = likelihood.data, likelihood.units
    order = np.argsort(estimate.free)
    free = estimate.free[order]
    support = np.unique(free[free >= units.width] // units.width - 1)
    dispersion = likelihood.dispersion(estimate)
    intercept, coef = units.coefficients(estimate.theta)
    covariance, penalty = np.zeros((0, 0)), None
    if isinstance(estimate, Estimate):
        covariance, penalty = (
            estimate.factor.inverse(likelihood.runtime)[np.ix_(order, order)],
            estimate.penalty,
        )
        covariance = units.covariance(covariance / units.y_scale**2, free)
        if data.weight_kind == "sampling":
            covariance = sandwich(data, support, intercept, coef, covariance)
        else:
            covariance *= dispersion
    family, unit = data.family, data.weight_unit
    if family.variance.needs_fitting and family.known_dispersion is None:
        family = likelihood.fitted_family(estimate.best_theta, estimate.parameters)
    return GlmModel(
        family=data.reported(family),
        coding=data.coding,
        terms=[data.terms.labels[term] for term in np.unique(data.terms.of_column[support])],
        coef=coef,
        intercept=intercept[()],
        support=support,
        covariance=covariance,
        has_intercept=likelihood.has_intercept,
        has_offset=data.offset is not None,
        deviance=unit * estimate.deviance,
        null_deviance=unit * likelihood.deviance(likelihood.null_theta),
        log_likelihood=likelihood.log_likelihood(estimate.deviance),
        dispersion=likelihood.per_response(np.array(unit * dispersion))[()],
        residual_freedom=data.family.variance.observations(data.y, data.weights)
        - estimate.parameters / units.width,
        n_samples=data.n_samples,
        n_parameters=len(free),
        ridge=penalty.ridge if penalty else 0.0,
        criterion=criterion,
        classes=data.classes,
        baseline=likelihood.baseline(estimate.theta),
        notes=notes,
        _data=data,
    )
