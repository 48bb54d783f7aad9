"""A least-squares problem with one response or several, standardised."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from bisector import _core
from bisector.data.dataset import Dataset, make_dataset
from bisector.data.rank import RANK_TOLERANCE
from bisector.data.standardised import Standardised, Units
from bisector.families import Gaussian
from bisector.foundations.labels import match_rows
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import pickled
from bisector.foundations.validation import (
    Floats,
    Ints,
    as_floats,
    as_frame,
    as_matrix,
    check_rows,
    position_of,
)


@pickled("forward responses")
class _Responses(Gaussian):
    """Reads y as a matrix. The names of several responses take the place of classes."""

    def encode(self, y: Any, rows: int) -> tuple[Floats, list[Any] | None]:
        frame = as_frame(y)
        values = as_floats("Y", y if frame is None else frame)
        values = as_matrix("Y", values[:, None] if values.ndim == 1 else values)
        check_rows("Y", values, rows)
        if values.shape[1] == 0:
            raise ValueError("Y has no columns")
        names = list(range(values.shape[1]) if frame is None else frame.columns)
        return values, names if len(names) > 1 else None


def read_data(X: Any, Y: Any, **options: Any) -> Dataset:
    """Like make_dataset, but y is always a matrix, and may be given as a list of X's column names."""
    if isinstance(Y, list | tuple) and Y and all(isinstance(name, str) for name in Y):
        X, _, (options["sample_weight"],) = match_rows(X, sample_weight=options.get("sample_weight"))
        frame = as_frame(X)
        if frame is None:
            raise ValueError("Y is a list of column names, but X is not a pandas or polars frame")
        labels = list(frame.columns)
        names = [labels[position_of("Y", name, labels)] for name in Y]
        X, Y = frame.drop(columns=names), frame[names]
    return make_dataset(X, Y, _Responses(), **options)


def _residual_squares(
    design: _core.Design,
    runtime: Runtime,
    y: Floats,
    weights: Floats,
    shift: Floats,
    columns: Ints,
    table: Floats,
) -> Floats:
    fitted = design.times(columns, np.asfortranarray(table), runtime)
    return np.einsum("i,ik->k", weights, (y - shift - fitted) ** 2)


class LeastSquares:
    """`y` is the centred responses over `scales`. Values are coefficients of it on standardised columns."""

    def __init__(self, data: Dataset, scale_responses: bool, runtime: Runtime) -> None:
        self.data, self.runtime, self.matrix = data, runtime, Standardised(data, runtime)
        largest = np.abs(data.y).max(axis=0)
        if len(extreme := largest[(largest > 1e140) | ((largest > 0) & (largest < 1e-140))]):
            raise ValueError(f"a response reaches {extreme[0]:.3g}, outside 1e-140 to 1e140; rescale it")
        means, variances = _core.column_moments(data.y, data.weights, runtime).T
        centres = means * data.intercept
        spreads = np.sqrt(np.maximum(variances, 0) + (means - centres) ** 2)
        varies = spreads > 1e-14 * largest
        self.scales = np.where(varies & scale_responses, spreads, (spreads * varies).max() or 1.0)
        # What one unit of y is in the units that the criteria are stated in.
        self.unit = 1.0 if scale_responses else float(self.scales[0])
        self.y = (data.y - centres) / self.scales * varies
        self.units = Units(self.matrix.centres, self.matrix.spreads, centres, mixing=np.eye(len(centres)))
        # Below this, a response's sum of squares is its own rounding.
        self.least_squares = data.n * (1e-14 * np.where(largest > 0, largest, self.scales)) ** 2

    def cross(self, columns: Ints) -> Floats:
        return self.matrix.transposed_times(columns + 1, self.y * self.data.weights[:, None])

    def factor(self, gram: Floats) -> _core.Cholesky:
        return _core.Cholesky(gram, self.runtime, RANK_TOLERANCE)

    def coefficients(self, columns: Ints, values: Floats) -> tuple[Floats, Floats]:
        return in_user_units(self.units, columns, values * self.scales)

    @cached_property
    def _squares(self) -> Callable[..., Floats]:
        return self.matrix.summed(_residual_squares, self.data.y, self.data.weights)

    def squares(self, intercept: Floats, coef: Floats) -> Floats:
        """Each response's residual sum of squares. Everything is in the user's units."""
        table = coef.reshape(len(coef), len(self.scales))
        used = np.flatnonzero(table.any(axis=1))
        shift = intercept + np.einsum("j,jk->k", self.matrix.centres[used], table[used])
        squares = self._squares(shift, used + 1, table[used] * self.matrix.spreads[used, None])
        return np.maximum(squares, self.least_squares)

    def pooled(self, squares: Floats) -> float:
        """The responses' total, as the criteria weigh them."""
        return float((squares * (self.unit / self.scales) ** 2).sum())


def in_user_units(units: Units, columns: Ints, values: Floats) -> tuple[Floats, Floats]:
    """The intercept and all coefficients, from those of some standardised columns."""
    theta = np.zeros((1 + len(units.centres), units.width))
    theta[columns + 1] = values
    return units.coefficients(theta.ravel())
