"""Normal regression, which needs only X'X and X'y."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from bisector import _core
from bisector.data.dataset import Dataset
from bisector.data.rank import RANK_TOLERANCE, rank_revealing_factor
from bisector.data.standardised import Units
from bisector.data.storage.base import combination
from bisector.families import Gaussian, MultiGaussian
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.likelihood import Estimate, Fitted, Likelihood
from bisector.models.regression.ridge import Penalty
from bisector.paths.schedule import Schedule
from bisector.paths.trace import Layout, Stage, Trace

# When the residuals are this small a share of y, sums of squares cancel, and the rows are consulted.
_CANCELLING = 1e-6
_MOST_FOR_COVARIANCE = 5000  # columns


def _squares(weights: Floats, residuals: Floats) -> float:
    return float(np.einsum("i,ia,ia->", weights, residuals, residuals))


def _residual_sums(
    design: _core.Design,
    runtime: Runtime,
    y: Floats,
    weights: Floats,
    theta: Floats,
    columns: Ints | None = None,
) -> Floats | float:
    """The residuals' products with these columns, or else with themselves."""
    residuals = y - combination(design, runtime, theta.reshape(-1, y.shape[1]))
    if columns is None:
        return _squares(weights, residuals)
    return design.transposed_times(columns, np.asfortranarray(weights[:, None] * residuals), runtime)


def _residual_products(
    design: _core.Design, runtime: Runtime, y: Floats, weights: Floats, columns: Ints, coefficients: Floats
) -> Floats:
    residuals = y - design.times(columns, np.asfortranarray(coefficients), runtime)
    return np.einsum("ia,ib->ab", residuals * weights[:, None], residuals)


class NormalLikelihood(Likelihood):
    """y is centred, and scaled by its standard deviation, or by the errors' if that is known.

    Several responses are whitened, so that they share one variance and are otherwise separate regressions.
    """

    def __init__(self, data: Dataset, runtime: Runtime) -> None:
        super().__init__(data, runtime)
        self._places, self._gram = np.full(1 + len(self.matrix.centres), -1), np.zeros((0, 0))
        y = (data.y.T - data.offset_or_zeros().T).T.reshape(len(data.y), -1)
        largest = np.abs(y).max(axis=0)
        largest[largest == 0] = 1
        if len(extreme := largest[(largest <= 1e-140) | (largest >= 1e140)]):
            raise ValueError(
                f"y's largest value is {extreme[0]:.3g}, which is outside 1e-140 to 1e140; rescale it"
            )
        means, variances = _core.column_moments(y, data.weights, runtime).T
        centres = means * data.intercept
        variances = variances + (means - centres) ** 2
        # Below this, a residual variance is the rounding of y itself.
        roundings = (1e-14 * largest) ** 2
        y = (y - centres) * (variances > roundings)
        variances = np.where(variances > roundings, variances, largest**2)
        self._known = data.family.known_dispersion
        if y.shape[1] == 1:
            mixing, scale = np.eye(1), float(np.sqrt(self._known or variances[0]))
        else:
            mixing, scale = self._hold_covariance(y, variances), float(np.sqrt(self._known or 1))
            y = np.einsum("ik,ka->ia", y, np.linalg.inv(mixing))
        self._least_variance = float((roundings / (mixing**2).sum(axis=0)).min())
        self.units = Units(self.matrix.centres, self.matrix.spreads, centres, scale, mixing)
        y, self._count = y / scale, data.n * y.shape[1]
        self._total = _squares(data.weights, y)
        self._cross = self._crossed(np.arange(len(self._places)), y).ravel()
        self._residual_sums = self.matrix.summed(_residual_sums, y, data.weights)

    def _hold_covariance(self, y: Floats, variances: Floats) -> Floats:
        """Puts the errors' covariance in the family, unless it was given. Returns its Cholesky factor."""
        if (root := cast(Gaussian, self.data.family).given_root()) is not None:
            return root
        covariance = np.eye(len(variances)) if self._known else self._error_covariance(y, variances)
        family = MultiGaussian(covariance, dispersion=self._known, estimated=True)
        self.data = replace(self.data, family=family)
        return family.root

    def _error_covariance(self, y: Floats, variances: Floats) -> Floats:
        """The full model's, unless that is too large or leaves too few rows. Then the responses' own."""
        columns = np.setdiff1d(
            np.arange(not self.data.intercept, len(self._places)), self.matrix.constant + 1
        )
        if len(columns) > _MOST_FOR_COVARIANCE or self.data.n < len(columns) + 2 * len(variances):
            own = np.einsum("i,ia,ib->ab", self.data.weights, y, y) / self.data.weights.sum()
            # Shrunk by as many rows as there are responses, so that it has full rank.
            share = len(variances) / (self.data.n + len(variances))
            return (1 - share) * own * (1 - np.eye(len(own))) + np.diag(variances)
        factor = rank_revealing_factor(self._column_gram(columns), self.runtime)
        coefficients = factor.solve(self._crossed(columns, y), self.runtime)
        products = self.matrix.summed(_residual_products, y, self.data.weights)(columns, coefficients)
        covariance = products / (self.data.n - len(columns) + len(factor.dependent))
        # Responses may be exact functions of each other, or of X.
        return covariance + np.diag(1e-10 * covariance.diagonal() + 1e-14 * variances)

    def _crossed(self, columns: Ints, values: Floats) -> Floats:
        return self.matrix.transposed_times(columns, self.data.weights[:, None] * values)

    @cached_property
    def null_theta(self) -> Floats:
        return np.zeros(self.size)

    def information(self, theta: Floats, free: Ints) -> Floats:
        if self.units.width == 1:
            return self._column_gram(free)
        columns, responses = np.divmod(free, self.units.width)
        distinct, places = np.unique(columns, return_inverse=True)
        gram = self._column_gram(distinct).take(places, axis=0).take(places, axis=1)
        gram *= responses[:, None] == responses
        return gram.T

    def _column_gram(self, free: Ints) -> Floats:
        """From the largest Gram matrix so far, where that has these columns. Do not write to the result."""
        places = self._places[free]
        if (places < 0).any():
            gram = self.matrix.gram(free)
            if len(free) > len(self._gram):
                self._places, self._gram = np.full_like(self._places, -1), gram
                self._places[free] = np.arange(len(free))
            return gram
        if np.array_equal(places, np.arange(len(self._gram))):
            return self._gram
        return self._gram.T.take(places, axis=0).take(places, axis=1).T

    def gradient(self, theta: Floats, wanted: Ints) -> Floats:
        columns, responses = np.divmod(wanted, self.units.width)
        distinct, places = np.unique(columns, return_inverse=True)
        return -self._residual_sums(theta, distinct)[places, responses]

    def deviance(self, theta: Floats) -> float:
        return self._in_user_units(float(self._residual_sums(theta)))

    def _in_user_units(self, squares: float) -> float:
        return max(squares * self.units.y_scale**2, self.data.n * self._least_variance)

    def log_likelihood(self, deviance: float) -> float:
        return self.data.normal_log_likelihood(super().log_likelihood(deviance), self.units.width)

    def misfit(self, deviance: float) -> float:
        return -2 * self.log_likelihood(deviance)

    def dispersion(self, estimate: Fitted) -> float:
        spare = self._count - estimate.parameters
        return self._known or (estimate.deviance / spare if spare > 0 else np.nan)

    def per_response(self, dispersions: Floats) -> Floats:
        if self.units.width == 1:
            return dispersions
        return np.multiply.outer(dispersions, (self.units.mixing**2).sum(axis=0))

    def rank_factor(self, free: Ints, near_data: bool = False) -> _core.Cholesky:
        return rank_revealing_factor(self.information(self.null_theta, free), self.runtime)

    def _penalised_gram(self, free: Ints, penalty: Penalty | None) -> Floats:
        gram = self.information(self.null_theta, free)
        return gram if penalty is None else penalty.added_to(gram, free)

    def fit(
        self, free: Ints, penalty: Penalty | None = None, start: Floats | None = None, tolerance: float = 1e-7
    ) -> Estimate:
        factor = _core.Cholesky(self._penalised_gram(free, penalty), self.runtime, RANK_TOLERANCE)
        return self._solve(factor, free, penalty)

    def _solve(self, factor: _core.Cholesky, free: Ints, penalty: Penalty | None) -> Estimate:
        theta = np.zeros(self.size)
        theta[free] = factor.solve(self._cross[free, None], self.runtime)[:, 0]
        squares = (
            self._total
            - float(np.einsum("i,i->", theta, self._cross))
            - (penalty.at(theta) if penalty else 0)
        )
        if squares > _CANCELLING * self._total and factor.inflation < 1 / _CANCELLING:
            return Estimate(theta, free, self._in_user_units(squares), factor, penalty)
        for _ in range(2):
            gradient = self.gradient(theta, free) + (penalty.times(theta)[free] if penalty else 0)
            theta[free] -= factor.solve(gradient[:, None], self.runtime)[:, 0]
        return Estimate(theta, free, self.deviance(theta), factor, penalty)

    def _arguments(
        self, free: Ints, penalty: Penalty | None, factor: _core.Cholesky | None = None
    ) -> tuple[Floats, _core.Cholesky, Floats, float, bool]:
        gram = self._penalised_gram(free, penalty)
        factor = factor or _core.Cholesky(gram, self.runtime)
        if factor.dependent:
            raise ValueError(
                "the ridge is too small to tell the columns apart; raise it, or use ridge='evidence'"
            )
        return gram, factor, self._cross[free], self._count, self._known is not None

    def trace(
        self,
        schedule: Schedule,
        penalty: Penalty | None,
        tol: float,
        runtime: Runtime,
        guide: _core.Cholesky | None = None,
        start: Floats | None = None,
    ) -> tuple[Trace, Floats, Floats]:
        variances: list[Floats] = []

        def run(layout: Layout, last: Stage | None, stage_runtime: Runtime) -> Stage:
            arguments = self._arguments(layout.free, penalty, None if penalty or last else guide)
            fit = self._solve(arguments[1], layout.free, penalty)
            squares = fit.deviance / self.units.y_scale**2 + (penalty.at(fit.theta) if penalty else 0)
            variance = 1.0 if self._known else squares / self._count
            path, along = _core.trace_normal(
                *arguments, fit.theta[layout.free], variance, layout.sizes, stage_runtime, tol
            )
            variances.append(along)
            stage = Stage(layout, fit.theta / variance, **path)
            return replace(stage, kept_values=stage.kept_values / along[:, None])

        trace = schedule.follow(run, runtime)
        taken = [along[: stage.steps] for along, stage in zip(variances, trace.stages, strict=True)]
        factors = np.concatenate([*taken, variances[-1][-1:]])
        return trace, factors, self.per_response(factors * self.units.y_scale**2)

    def between_steps(
        self, trace: Trace, factors: Floats, penalty: Penalty | None, step: float, tol: float
    ) -> Floats:
        stage, local = trace.locate(int(step))
        layout, variance = stage.layout.without(stage.order[:local]), factors[int(step)]
        theta, radius = stage.theta(local) * variance, (step - int(step)) * stage.radii[local]
        arguments = self._arguments(layout.free, penalty)
        theta[layout.free] = _core.trace_normal_part(
            *arguments, theta[layout.free], variance, layout.sizes, self.runtime, radius
        )[0]
        return theta
