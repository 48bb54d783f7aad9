"""Families with one linear predictor, and a variance that is a function of the mean."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector.families.base import ZERO, Family, OverRows, Variance, check_positive, weighted_sum
from bisector.foundations.validation import Floats, Ints


class ScalarFamily(Family, Variance):
    @property
    def variance(self) -> Self:
        return self

    def kernel(self) -> _core.Family:
        """The compiled form that the engine calls."""
        raise NotImplementedError

    def model(
        self, design: _core.Design, y: Floats, weights: Floats, offset: Floats, mixing: Floats
    ) -> _core.Model:
        return _core.Glm(design, self.kernel(), y, weights, offset)

    def derivatives(self, y: Floats, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        information = self.information(eta)
        sizes = np.sqrt(self.squared_residuals(y, eta) * information)
        return weights * np.sign(y - self.mean(eta)) * sizes, weights * information

    def at_ends(self, y: Floats) -> list[NDArray[np.bool_]]:
        with np.errstate(all="ignore"):  # A user's mean may overflow to NaN on the way to its limit.
            ends = self.mean(np.array([-1e3, -300, 1e3, 300])).reshape(2, 2)
        return [y == (near if np.isnan(far) else far) for far, near in ends]

    def margins(self, y: Floats, seen: Any) -> Ints:
        falls, rises = self.at_ends(y)
        led = np.array([np.arange(len(y)), np.full(len(y), ZERO)])
        return np.hstack([led[:, ~falls], led[::-1, ~rises]])


@dataclass(frozen=True)
class Dispersed(ScalarFamily):
    """A family whose dispersion is given, or else is Pearson's estimate."""

    dispersion: float | None = field(default=None, kw_only=True)
    estimated: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        check_positive("dispersion", self.dispersion)

    @property
    def known_dispersion(self) -> float | None:
        return None if self.estimated else self.dispersion

    @property
    def nuisance(self) -> float | None:
        return self.dispersion if self.estimated else None

    @property
    def needs_fitting(self) -> bool:
        return self.known_dispersion is None

    def may_overdisperse(self, y: Floats) -> bool:
        return self.known_dispersion is None

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        return np.nan

    def _pearson_sums(self, y: Floats, eta: Floats, weights: Floats) -> Floats:
        """The squared residuals, and what rounding alone would make them."""
        scales = self.information(eta) * (eta**2 + (self.traits.ratio_name is not None))
        return np.array(
            [weighted_sum(weights, self.squared_residuals(y, eta)), 1e-16 * weighted_sum(weights, scales)]
        )

    def fitted(self, y: Floats, weights: Floats, over_rows: OverRows, parameters: float) -> Self:
        """The dispersion stays positive after an exact fit, and finite with no observation to spare."""
        count, total = self.observations(y, weights), max(*over_rows(self._pearson_sums).tolist(), 1e-300)
        return self._holding(total / (count - parameters if count > parameters else count))

    def for_weights(self, repeated: bool = True, unit: float = 1.0) -> Self:
        return self if self.nuisance is None else self._holding(unit * self.nuisance)

    def _holding(self, dispersion: float) -> Self:
        result = copy.copy(self)  # `replace` would need a subclass's own arguments
        vars(result).update(dispersion=dispersion, estimated=True)
        return result
