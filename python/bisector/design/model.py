"""What a design needs to know of a model: the information that one run gives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bisector import _core
from bisector.foundations.labels import in_row_order, row_labels
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import as_floats, as_matrix, as_pandas, as_weights, check_finite

if TYPE_CHECKING:
    import pandas as pd

core = _core.optimal_design
MOST_PARAMETERS = 4096


class Model(ABC):
    """A model at a guess of its coefficients. One run at x has the information exp(level) f(x) f(x)'."""

    @abstractmethod
    def rows(self, points: Any) -> tuple[np.ndarray, np.ndarray]:
        """The regressors f(x), one row per point, and the levels."""

    @abstractmethod
    def settings(self, points: Any) -> pd.DataFrame:
        """The points, as a new frame with named columns."""

    def information(self, points: Any, weights: ArrayLike | None = None) -> np.ndarray:
        """The information matrix per run of a design.

        Parameters
        ----------
        points : array or DataFrame
            One row per point.
        weights : array, optional
            Shares or numbers of runs, which are scaled to sum to 1. By default each row is one run.
        """
        regressors, levels = self._weighted_rows(points, weights)
        with np.errstate(over="ignore", invalid="ignore"):
            matrix = regressors.T * np.exp(levels) @ regressors
        if not np.isfinite(matrix).all():
            raise ValueError("the information matrix is too large for floating point; use log_det")
        return matrix

    def log_det(self, points: Any, weights: ArrayLike | None = None) -> float:
        """The log determinant of `information`, free of overflow. It is -inf for a singular design."""
        regressors, levels = self._weighted_rows(points, weights)
        scaled, units = standardised(regressors, levels)
        if first_dependent(scaled) is not None:
            return -np.inf
        return core.whiten(scaled, levels, np.ones(len(levels)), Runtime.quiet())[1] + units

    def _weighted_rows(self, points: Any, weights: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
        table = as_pandas(points)
        weights = in_row_order("weights", weights, row_labels(points, table), "points")
        regressors, levels = self.rows(table)
        shares = as_weights("weights", weights, len(levels))
        shares = shares / shares.max()
        used = (shares > 0) & (levels > -np.inf)
        return regressors[used], levels[used] + np.log(shares[used] / shares.sum())


def standardised(regressors: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, float]:
    """One column per point, free of origins and units; and what the units add to a log determinant."""
    if len(regressors) and (regressors[:, 0] == 1).all():
        # The most informative point is the origin, since those near it need the most accuracy.
        regressors = regressors - np.r_[0, regressors[levels.argmax(), 1:]]
    sizes = np.abs(regressors).max(axis=0, initial=0.0)
    sizes[sizes == 0] = 1
    return np.divide(regressors, sizes, order="C").T, 2 * float(np.log(sizes).sum())


def first_dependent(scaled: np.ndarray) -> int | None:
    """The first parameter whose row of `standardised` regressors depends on the earlier ones."""
    residuals = np.zeros(len(scaled))
    residuals[: min(scaled.shape)] = np.abs(np.diagonal(np.linalg.qr(scaled.T, mode="r")))
    dependent = np.flatnonzero(residuals <= 1e-11 * np.linalg.norm(scaled, axis=1))
    return int(dependent[0]) if len(dependent) else None


def whiten(regressors: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each point as a column, in coordinates where the design's information is the identity."""
    return core.whiten(standardised(regressors, levels)[0], levels, weights, Runtime.quiet())[0]


def point_matrix(points: Any) -> np.ndarray:
    if hasattr(points, "columns"):
        for name, column in points.select_dtypes(exclude=["number", "bool"]).items():
            as_floats(f"column {name!r}", column)  # so that an error names the column
    matrix = as_matrix("the table of points", points)
    check_finite("a point", matrix, getattr(points, "columns", None))
    return matrix


def number_list(name: str, values: ArrayLike) -> np.ndarray:
    vector = as_floats(name, values).copy()
    if vector.ndim != 1:
        raise ValueError(f"{name} must be a list of numbers, but its shape is {vector.shape}")
    check_finite(name, vector)
    return vector


def whole_number(value: Any, name: str, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most:,}, not {value}")
    return int(value)
