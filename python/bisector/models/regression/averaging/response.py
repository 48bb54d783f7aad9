"""The response as the average sees it: a loss of the linear predictors, of which there is one per class."""

from __future__ import annotations

import numpy as np

from bisector.data.aliasing import row_kinds
from bisector.data.dataset import Dataset
from bisector.data.standardised import Standardised
from bisector.foundations.validation import Floats
from bisector.models.regression.dispersion import inner_rows
from bisector.models.regression.likelihood import Likelihood

_LEAST_NOISE = 1e-12  # of a normal response's variance, as in the core. Less is lost in the rounding of sums.
_MOST_HALVINGS = 20
_MOST_COPIES = 10  # per row. With more rows than that per column, none are looked for.


def _observations(data: Dataset, matrix: Standardised) -> tuple[Floats, float]:
    """For how many observations each row stands, and their number.

    Where the columns can fit every distinct row, copies would prove that there is no noise. So they count
    as one.
    """
    columns = data.X.shape[1] + 1
    if len(data.y) <= _MOST_COPIES * columns and not data.made_up:
        is_plain = len(np.unique(data.y, axis=0)) == len(data.y)
        kinds = np.arange(len(data.y)) if is_plain else row_kinds(data, matrix)
        if kinds.max() < columns:
            return data.weights / np.bincount(kinds, data.weights)[kinds], float(kinds.max() + 1)
    return data.repeats, data.n


class Response:
    """`eta` is rows by predictors, without the offset. A `table` has its coefficients on the design.

    Normal responses are independent of each other, and each has mean 0 and variance 1.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.data, self.matrix, self.runtime = likelihood.data, likelihood.matrix, likelihood.runtime
        data, units = self.data, likelihood.units
        self.family, self.is_normal = data.family, data.family.traits.is_normal
        self.centre, self.scale = units.y_centre, np.ones(units.predictors)
        self._offset = data.offset_or_zeros().reshape(len(data.y), -1) + self.centre
        self._weights, self._has_intercept = data.weights[:, None], likelihood.has_intercept
        if self.is_normal:
            y = data.y.reshape(len(data.y), -1) - self._offset
            spreads = np.sqrt(np.average(y**2, axis=0, weights=data.weights))
            varies = spreads > 1e-14 * np.abs(y + self.centre).max(axis=0)
            self.scale = np.where(varies, spreads, 1.0)
            self._y = y * varies / self.scale
        self.repeats, self.n = _observations(data, self.matrix)
        # Responses whose errors go together count for fewer than their number.
        shares = units.mixing / np.linalg.norm(units.mixing, axis=0) if self.is_normal else np.ones((1, 1))
        self.overlap = float(((shares.T @ shares) ** 2).sum() / len(shares))
        self.null = np.tile(units.table(likelihood.null_theta)[0], (len(data.y), 1))
        self._null_dispersion = 1.0 if self.is_normal else units.y_scale**2
        self.dispersion = self.dispersion_at(self.null, data.intercept)
        # The null model's shape takes all signal for noise, and a few rows could never overrule it.
        if data.family.known_dispersion and data.family.variance.needs_fitting and self.n > data.X.shape[1]:
            rough = data.family.variance.rough_predictor(data.y, self._full(self.null))
            self.learn_noise(self.null if rough is None else rough[:, None] - self._offset, 0)

    @property
    def estimates_noise(self) -> bool:
        return self.is_normal and self.family.known_dispersion is None

    def _full(self, eta: Floats) -> Floats:
        return (eta + self._offset)[:, 0] if eta.shape[1] == 1 else eta + self._offset

    def eta(self, table: Floats) -> Floats:
        used = np.flatnonzero(table.any(axis=1))
        return self.matrix.times(used, table[used])

    def derivatives(self, eta: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """The scores, and curvatures that are all positive."""
        weights = self.data.weights if weights is None else weights
        if self.is_normal:
            return weights[:, None] * (self._y - eta), np.repeat(weights[:, None], eta.shape[1], axis=1)
        scores, curvatures = self.family.derivatives(self.data.y, self._full(eta), weights)
        scores, curvatures = scores.reshape(eta.shape), curvatures.reshape(eta.shape)
        least = max(1e-9 * curvatures.sum() / weights.sum(), 1e-200)
        return scores, np.maximum(curvatures, least * self._weights)

    def deviance(self, eta: Floats, weights: Floats | None = None) -> float:
        weights = self.data.weights if weights is None else weights
        if self.is_normal:
            return float(np.einsum("i,ik->", weights, (self._y - eta) ** 2))
        with np.errstate(all="ignore"):
            deviance = self.family.deviance(self.data.y, self._full(eta), weights)
        return np.inf if np.isnan(deviance) else deviance

    def misfit(self, eta: Floats, weights: Floats | None = None) -> float:
        """-2 log-likelihood, up to a constant."""
        if self.estimates_noise:
            squares = (self._weights * (self._y - eta) ** 2).sum(axis=0)
            return self.n * float(np.log(np.maximum(squares, _LEAST_NOISE * self.n)).sum()) / self.overlap
        return self.deviance(eta, weights) / float(self.dispersion.mean())

    def calibrated(self, table: Floats) -> Floats:
        """With the best intercept. A table that fits worse than none is first drawn towards none."""
        if self.is_normal:
            return table
        table, eta, null = table.copy(), self.eta(table), self.deviance(self.null)
        for _ in range(_MOST_HALVINGS):
            shift, deviance = self._best_shift(eta)
            if deviance <= null + 1e-12 * abs(null):
                table[0] += shift
                return table
            table, eta = table / 2, (eta + self.null) / 2
            table[0] += self.null[0] / 2
        return np.vstack([self.null[0], 0 * table[1:]])

    def _best_shift(self, eta: Floats) -> tuple[Floats, float]:
        shift, deviance, share = np.zeros(eta.shape[1]), self.deviance(eta), 1.0
        if not self._has_intercept or deviance == np.inf:
            return shift, deviance
        for _ in range(_MOST_HALVINGS):
            scores, curvatures = (values.sum(axis=0) for values in self.derivatives(eta + shift))
            if (scores**2 / curvatures).sum() < 1e-10 * abs(deviance):
                break
            trial = shift + share * scores / curvatures
            if (reached := self.deviance(eta + trial)) <= deviance:
                shift, deviance = trial, reached
            else:
                share /= 2
        return shift, deviance

    def mean_loss(self, eta: Floats, weights: Floats | None) -> float:
        """A row's deviance: about its dispersion, or less where classes are far apart."""
        if not self.family.traits.has_classes:
            return self.overlap * float(self.dispersion_at(eta, 0).mean())
        weights = self.data.weights if weights is None else weights
        rows = self.repeats.sum() * weights.sum() / self.data.weights.sum()
        return float(np.clip(self.deviance(eta, weights) / rows, 1e-12, self.dispersion[0]))

    def learn_noise(self, eta: Floats, freedom: float) -> None:
        """The dispersion, and any shape, from a fit that uses up so many degrees of freedom."""
        data, variance = self.data, self.family.variance
        if variance.needs_fitting:
            self.family = variance.fitted(
                data.y, data.weights, lambda sums: sums(data.y, self._full(eta), data.weights), freedom
            )
        self.dispersion = self.dispersion_at(eta, freedom)

    def dispersion_at(self, eta: Floats, freedom: float) -> Floats:
        """Per predictor. As under "auto", it comes from the scores, and is never under a known one."""
        data, known = self.data, self.family.known_dispersion
        if known and (self.is_normal or not self.family.variance.may_overdisperse(data.y)):
            return known / self.scale**2
        scores, curvatures = self.derivatives(eta)
        rows = float(self.repeats.sum())
        found = (scores**2 / self.repeats[:, None]).sum(axis=0) / curvatures.sum(axis=0)
        found *= rows / max(rows - freedom, rows / 4)
        # A few rows inside the range can be fitted exactly, and the others then seem to have no noise.
        least = self._null_dispersion * (_LEAST_NOISE if inner_rows(data) > 2 * freedom else 1)
        return np.maximum(found, known or least)
