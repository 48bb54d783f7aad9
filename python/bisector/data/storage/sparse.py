"""SciPy's sparse matrices, and the indicators of factors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector.data.storage.base import Storage, check_real_matrix
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_MOST_ROWS = 2**31 - 1


@pickled("sparse matrix")
@dataclass(frozen=True, eq=False)
class SparseStorage(Storage):
    """Compressed columns of float64, with sorted rows and no duplicates."""

    matrix: csc_array

    @classmethod
    def of(cls, X: Any) -> SparseStorage:
        from scipy.sparse import csc_array

        check_real_matrix(X)
        if X.shape[0] > _MOST_ROWS:
            raise ValueError(f"a sparse X may have at most {_MOST_ROWS:,} rows, not {X.shape[0]:,}")
        matrix = csc_array(X, dtype=np.float64)
        matrix.check_format()  # the core trusts the indices
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return cls(matrix)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def rows(self, rows: Ints) -> SparseStorage:
        return SparseStorage(self.matrix[rows].sorted_indices())

    def columns(self, columns: Ints) -> Floats:
        return self.matrix[:, columns].toarray(order="F")

    def times(self, columns: Ints, coefficients: Floats) -> Floats:
        return self.matrix[:, columns] @ coefficients

    def incomplete_rows(self) -> NDArray[np.bool_]:
        return np.bincount(self.matrix.indices[np.isnan(self.matrix.data)], minlength=len(self)) > 0

    def extremes(self, columns: Ints) -> Floats:
        chosen = self.matrix[:, columns]
        return np.vstack([chosen.min(axis=0).toarray(), chosen.max(axis=0).toarray()])

    def fingerprint(self) -> Floats:
        return self.matrix.data[:: max(1, self.matrix.nnz // 1000)].copy()

    @cached_property
    def _filled(self) -> tuple[Ints, Floats]:
        """The columns that are over half full. They take less room dense, and can be centred exactly."""
        columns = np.flatnonzero(2 * np.diff(self.matrix.indptr).astype(np.intp) > len(self))
        return columns, self.columns(columns)

    def by_column(self) -> _core.SparseMatrix:
        starts, rows, values = self.matrix.indptr, self.matrix.indices, self.matrix.data
        return _core.SparseMatrix(
            len(self),
            starts.astype(np.intp),
            np.require(rows, np.int32, ["C", "A"]),
            np.require(values, requirements=["C", "A"]),
        )

    def moments(self, weights: Floats, runtime: Runtime) -> Floats:
        moments, (filled, values) = self.by_column().moments(weights, runtime), self._filled
        moments[filled] = _core.column_moments(values, weights, runtime)
        return moments

    def fourth_powers(self, weights: Floats, centres: Floats, spreads: Floats, runtime: Runtime) -> Floats:
        columns = np.repeat(np.arange(self.shape[1]), np.diff(self.matrix.indptr))
        own, squares = (
            weights[self.matrix.indices],
            ((self.matrix.data - centres[columns]) / spreads[columns]) ** 2,
        )
        blank = weights.sum() - np.bincount(columns, own, self.shape[1])
        blank[np.diff(self.matrix.indptr) == len(self)] = 0
        return np.bincount(columns, own * squares**2, self.shape[1]) + blank * (centres / spreads) ** 4

    def design(self, centres: Floats, spreads: Floats) -> _core.Design:
        filled, values = self._filled
        dense = _core.DenseDesign(values, centres[filled], spreads[filled])
        return _core.SparseDesign(self.by_column(), centres, spreads, dense, filled)
