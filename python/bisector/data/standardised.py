"""The design that the core sees: a column of ones, then the user's columns with mean 0 and variance 1."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bisector import _core
from bisector.data.dataset import Dataset
from bisector.data.storage.remote import ChunkedDesign
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints


class Standardised:
    """Without an intercept, columns are scaled but not centred. Methods count columns as the design does."""

    def __init__(self, data: Dataset, runtime: Runtime) -> None:
        self.weights, self.runtime = data.weights, runtime
        means, variances = data.X.moments(data.weights, runtime).T
        for column in np.flatnonzero(~(np.isfinite(variances) & (np.abs(means) < 1e150))):
            data.check_column(int(column))
            raise ValueError(f"column {data.coding.column_names[column]!r} has values over 1e150; rescale it")
        self.centres = means if data.intercept else np.zeros_like(means)
        spreads = np.sqrt(np.maximum(variances, 0) + (means - self.centres) ** 2)
        # Values that differ only in their last bits are one value, reached by different sums.
        constant = spreads <= np.maximum(1e-15 * np.abs(self.centres), 1e-150)
        tiny = np.flatnonzero(constant & (np.abs(means) < 1e-130))
        for column in tiny[np.ptp(data.X.extremes(tiny), axis=0) > 0] if len(tiny) else ():
            raise ValueError(
                f"column {data.coding.column_names[column]!r} varies by under 1e-150; rescale it"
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
