"""What a family provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector._validation import Floats, as_vector


class Family(ABC):
    """A response distribution and its link. `eta` is the linear predictor, with the offset in it."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def known_dispersion(self) -> float | None:
        """None if the dispersion is estimated."""
        return 1.0

    @property
    def ratio_name(self) -> str | None:
        """What exp(coefficient) is called, if it has a meaning."""
        return None

    @property
    def least_refit_ridge(self) -> float:
        """The floor for a selected model's ridge, where that is chosen from the data."""
        return 1e-6

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def link(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def information(self, eta: Floats) -> Floats:
        """The Fisher information about eta, per unit of weight and at dispersion 1."""

    @abstractmethod
    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float: ...

    @abstractmethod
    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        """Of a fit with this deviance, with weights as repeated rows."""

    def kernel(self) -> _core.Family:
        """The compiled form that the engine calls."""
        raise NotImplementedError

    def overdispersion(self, y: Floats, eta: Floats, weights: Floats, parameters: int) -> float:
        """By how much the marginal likelihood should discount the deviance."""
        return 1.0

    def encode(self, y: Any, rows: int) -> tuple[Floats, list[Any] | None]:
        """The response as numbers, with NaN where it is missing; and its classes, if it was given by name."""
        return as_vector("y", y, rows), None

    def check(self, y: Floats) -> None:  # noqa: B027
        """Refuses values that the distribution cannot have. NaN passes."""

    def check_spread(self, y: Floats) -> None:  # noqa: B027
        """Refuses a response for which not even the null model has an MLE."""

    def classify(self, eta: Floats) -> NDArray[np.intp]:
        """The most probable class's code."""
        raise ValueError(f"a {self.name} model has no classes")

    def strata(self, y: Floats) -> NDArray[Any] | None:
        """Labels that folds and subsamples should balance."""
        return None

    def null_intercept(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        """A feasible first guess."""
        return self.link(np.average(y, weights=weights, keepdims=True)) - np.average(offset, weights=weights)
