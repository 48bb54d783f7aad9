"""Normal regression, which needs only X'X and X'y."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bisector import _core
from bisector._runtime import Runtime
from bisector._trace import Layout, Stage, Trace, stage_runtimes
from bisector._validation import Floats, Ints
from bisector.regression.dataset import Dataset
from bisector.regression.likelihood import RANK_TOLERANCE, Estimate, Likelihood, Units
from bisector.regression.ridge import Penalty

# When the residuals are this small a share of y, sums of squares cancel, and the rows are consulted.
_CANCELLING = 1e-6


class NormalLikelihood(Likelihood):
    """y is centred, and scaled by its standard deviation, or by the errors' if that is known."""

    def __init__(self, data: Dataset, runtime: Runtime) -> None:
        super().__init__(data, runtime)
        y = data.y - data.offset_or_zeros()
        if not 1e-140 < (largest := float(np.abs(y).max()) or 1.0) < 1e140:
            raise ValueError(
                f"y's largest value is {largest:.3g}, which is outside 1e-140 to 1e140; rescale it"
            )
        mean, variance = _core.column_moments(y[:, None], data.weights, runtime)[0]
        centre = mean if data.intercept else 0.0
        # Below this, a residual variance is the rounding of y itself.
        self._least_variance = (1e-14 * largest) ** 2
        variance += (mean - centre) ** 2
        constant = variance <= self._least_variance
        self._known = data.family.known_dispersion
        scale = float(np.sqrt(self._known or (largest**2 if constant else variance)))
        self.units = Units(self.matrix.centres, self.matrix.spreads, np.array([centre]), scale)
        self._y = (y - centre) / scale * (not constant)
        self._total = float(np.einsum("i,i,i->", data.weights, self._y, self._y))
        self._cross = self.matrix.transposed_times(np.arange(self.size), (data.weights * self._y)[:, None])[
            :, 0
        ]
        self._places, self._gram = np.full(self.size, -1), np.zeros((0, 0))

    @cached_property
    def null_theta(self) -> Floats:
        return np.zeros(self.size)

    def information(self, theta: Floats, free: Ints) -> Floats:
        """From the largest Gram matrix so far, where that has these columns. Do not write to the result."""
        places = self._places[free]
        if (places < 0).any():
            gram = self.matrix.gram(free)
            if len(free) > len(self._gram):
                self._places, self._gram = np.full(self.size, -1), gram
                self._places[free] = np.arange(len(free))
            return gram
        if np.array_equal(places, np.arange(len(self._gram))):
            return self._gram
        return self._gram.T.take(places, axis=0).take(places, axis=1).T

    def _residuals(self, theta: Floats) -> Floats:
        used = np.flatnonzero(theta)
        return self._y - self.matrix.times(used, theta[used, None])[:, 0]

    def gradient(self, theta: Floats, wanted: Ints) -> Floats:
        return -self.matrix.transposed_times(wanted, (self.data.weights * self._residuals(theta))[:, None])[
            :, 0
        ]

    def deviance(self, theta: Floats) -> float:
        return self._in_user_units(float(np.einsum("i,i->", self.data.weights, self._residuals(theta) ** 2)))

    def _in_user_units(self, squares: float) -> float:
        return max(squares * self.units.y_scale**2, self.data.n * self._least_variance)

    def misfit(self, deviance: float) -> float:
        return -2 * self.data.family.log_likelihood(self.data.y, self.data.weights, deviance)

    def dispersion(self, estimate: Estimate) -> float:
        spare = self.data.n - len(estimate.free)
        return self._known or (estimate.deviance / spare if spare > 0 else np.nan)

    def rank_factor(self, free: Ints) -> _core.Cholesky:
        return _core.Cholesky(self.information(self.null_theta, free), self.runtime, RANK_TOLERANCE)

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

    def _arguments(self, free: Ints, penalty: Penalty | None, factor: _core.Cholesky | None = None) -> tuple:
        gram = self._penalised_gram(free, penalty)
        factor = factor or _core.Cholesky(gram, self.runtime)
        if factor.dependent:
            raise ValueError(
                "the ridge is too small to tell the columns apart; raise it, or use ridge='evidence'"
            )
        return gram, factor, self._cross[free], self.data.n, self._known is not None

    def trace(
        self,
        layouts: Sequence[Layout],
        penalty: Penalty | None,
        tol: float,
        runtime: Runtime,
        guide: _core.Cholesky | None = None,
        start: Floats | None = None,
    ) -> tuple[Trace, Floats, Floats]:
        stages, variances = [], [np.zeros(0)]
        for layout, stage_runtime in zip(layouts, stage_runtimes(runtime, layouts), strict=True):
            arguments = self._arguments(layout.free, penalty, None if penalty or stages else guide)
            fit = self._solve(arguments[1], layout.free, penalty)
            squares = fit.deviance / self.units.y_scale**2 + (penalty.at(fit.theta) if penalty else 0)
            variance = 1.0 if self._known else squares / self.data.n
            path, along = _core.trace_normal(
                *arguments, fit.theta[layout.free], variance, layout.sizes, stage_runtime, tol
            )
            stage = Stage(layout, fit.theta / variance, **path)
            stages.append(replace(stage, kept_values=stage.kept_values / along[:, None]))
            variances[-1] = variances[-1][:-1]
            variances.append(along)
        factors = np.concatenate(variances)
        return Trace(stages), factors, factors * self.units.y_scale**2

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
