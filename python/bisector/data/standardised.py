"""The design that the core sees: a column of ones, then the user's columns with mean 0 and variance 1."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bisector import _core
from bisector.data.dataset import Dataset
from bisector.data.storage.remote import ChunkedDesign
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, Ints


class Standardised:
    """Without an intercept, columns are scaled but not centred. Methods count columns as the design does."""

    def __init__(self, data: Dataset, runtime: Runtime) -> None:
        self.weights, self.runtime = data.weights, runtime
        means, variances = data.X.moments(data.weights, runtime).T
        if len(wrong := np.flatnonzero(~(np.isfinite(variances) & (np.abs(means) < 1e150)))):
            data.check_column(int(wrong[0]))
            raise ValueError(
                f"column {data.coding.column_names[wrong[0]]!r} has values over 1e150; rescale it"
            )
        self.has_centres = data.intercept
        self.centres = means if data.intercept else np.zeros_like(means)
        spreads = np.sqrt(np.maximum(variances, 0) + (means - self.centres) ** 2)
        # Values that differ only in their last bits are one value, reached by different sums.
        constant = spreads <= np.maximum(1e-15 * np.abs(self.centres), 1e-150)
        tiny = np.flatnonzero(constant & (np.abs(means) < 1e-130))
        if len(tiny) and len(wrong := tiny[np.ptp(data.X.extremes(tiny), axis=0) > 0]):
            raise ValueError(
                f"column {data.coding.column_names[wrong[0]]!r} varies by under 1e-150; rescale it"
            )
        self.constant: Ints = np.flatnonzero(constant)
        self.spreads = np.where(constant, 1.0, spreads)
        self.design = data.X.design(self.centres, self.spreads)

    @property
    def is_remote(self) -> bool:
        """Then only sums over rows should be asked for."""
        return isinstance(self.design, ChunkedDesign)

    def model(
        self, build: Callable[..., _core.Model], mixing: Floats, y: Floats, offset: Floats
    ) -> _core.Model:
        """build(design, y, weights, offset), for a model that is a sum over rows. Each chunk builds one."""
        if isinstance(self.design, ChunkedDesign):
            return self.design.model(build, mixing, y, self.weights, offset)
        return build(self.design, y, self.weights, offset)

    def summed(self, function: Callable[..., Any], *vectors: Floats) -> Callable[..., Any]:
        """Binds function(design, runtime, *vectors, ...), a sum over rows, to run where they lie."""
        if isinstance(self.design, ChunkedDesign):
            return self.design.summed(function, *vectors)
        return partial(function, self.design, self.runtime, *vectors)

    def gram(self, columns: Ints) -> Floats:
        return self.design.gram(columns, self.weights, self.runtime)

    def centred_gram(self, columns: Ints, weights: Floats) -> tuple[Floats, Floats]:
        """Under other weights, about the columns' means if they have centres; and those means."""
        gram = self.design.gram(np.append(0, columns), weights, self.runtime)
        means = self.has_centres * gram[0, 1:] / gram[0, 0]
        return np.subtract(gram[1:, 1:], np.outer(means, gram[0, 1:]).T, order="F"), means

    def gram_column(self, columns: Ints, other: int) -> Floats:
        """These columns' weighted products with one other."""
        return self.summed(_gram_column, self.weights)(columns, other)

    def times(self, columns: Ints, coefficients: Floats) -> Floats:
        return self.design.times(columns, np.asfortranarray(coefficients), self.runtime)

    def transposed_times(self, columns: Ints, values: Floats, single: bool = False) -> Floats:
        return self.design.transposed_times(columns, np.asfortranarray(values), self.runtime, single)


def _gram_column(
    design: _core.Design, runtime: Runtime, weights: Floats, columns: Ints, other: int
) -> Floats:
    values = design.times(np.array([other]), np.ones((1, 1)), runtime) * weights[:, None]
    return design.transposed_times(columns, values, runtime)[:, 0]


@pickled("units")
@dataclass(frozen=True)
class Units:
    """Takes theta to the user's units. Theta has `width` entries for the intercept, then for each column.

    `mixing` takes those entries to the linear predictors, of which there is one per class or response.
    """

    centres: Floats
    spreads: Floats
    y_centre: Floats
    y_scale: float = 1.0
    mixing: Floats = field(default_factory=lambda: np.eye(1))

    @property
    def width(self) -> int:
        return len(self.mixing)

    @property
    def predictors(self) -> int:
        return len(self.y_centre)

    def table(self, thetas: Floats) -> Floats:
        """Per column of the standardised design, its coefficient in each linear predictor."""
        table = thetas.reshape(*thetas.shape[:-1], -1, self.width) * self.y_scale
        return table if self.predictors == 1 else np.einsum("...a,ak->...k", table, self.mixing)

    def coefficients(self, thetas: Floats) -> tuple[Floats, Floats]:
        """The intercepts and the coefficients. Several classes or responses add a last axis."""
        table = self.table(thetas)
        coef = table[..., 1:, :] / self.spreads[:, None]
        intercept = self.y_centre + table[..., 0, :] - np.einsum("...jk,j->...k", coef, self.centres)
        return (intercept[..., 0], coef[..., 0]) if self.predictors == 1 else (intercept, coef)

    def covariance(self, covariance: Floats, free: Ints) -> Floats:
        """`free` is sorted. In the result, each column has an entry for each linear predictor in turn."""
        columns, classes = np.divmod(free, self.width)
        if self.predictors > 1:
            present = np.unique(columns)
            mixing = np.kron(np.eye(len(present)), self.mixing)
            mixing = mixing[np.searchsorted(present, columns) * self.width + classes]
            covariance = mixing.T @ covariance @ mixing
            places, classes = np.divmod(np.arange(len(covariance)), self.predictors)
            columns = present[places]
        scales = self.y_scale / np.append(1.0, self.spreads)[columns]
        result = covariance * np.outer(scales, scales)
        for place in np.flatnonzero(columns == 0):
            centres = np.append(0.0, self.centres)[columns] * (classes == classes[place])
            result[place] -= np.einsum("i,ij->j", centres, result)
            result[:, place] -= np.einsum("ij,j->i", result, centres)
        return result
