"""Arrays and memory maps."""

from __future__ import annotations

import math
import mmap
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector.data.storage.base import Storage, check_real_matrix
from bisector.foundations.limits import check_memory
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, Ints, as_matrix

# A float64 copy is read faster than other types or picked rows are. Up to this many values, we afford one.
_MOST_COPIED = 2**26
_BLOCK_VALUES = 2**20
_COPIED_ROWS = 128  # at a time, so that turning them into columns stays in the cache


@pickled("dense matrix")
@dataclass(frozen=True, eq=False)
class DenseStorage(Storage):
    """The `picked` rows of an array of any real type and order, which the core reads where it lies."""

    array: NDArray[Any]
    picked: Ints | None = None

    @classmethod
    def of(cls, X: Any) -> DenseStorage:
        if not _stays_in_place(X):
            return cls(as_matrix("X", X))
        check_real_matrix(X)
        return cls(np.asarray(X))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.array if self.picked is None else self.picked), self.array.shape[1]

    def _places(self, rows: Ints) -> Ints:
        return rows if self.picked is None else self.picked[rows]

    def rows(self, rows: Ints) -> DenseStorage:
        places = np.ascontiguousarray(self._places(rows), np.intp)
        if _stays_in_place(self.array):
            return replace(self, picked=places)
        # The copy is by column, because refits read a few columns many times.
        return DenseStorage(self.array.T.take(places, axis=1).T)

    def columns(self, columns: Ints) -> Floats:
        values = self.array[:, columns] if self.picked is None else self.array[np.ix_(self.picked, columns)]
        return np.asarray(values, np.float64)

    def times(self, columns: Ints, coefficients: Floats) -> Floats:
        design = self.design(np.zeros(self.shape[1]), np.ones(self.shape[1]))
        table = coefficients if coefficients.ndim == 2 else coefficients[:, None]
        product = design.times(columns + 1, np.asfortranarray(table), Runtime(1))
        return product if coefficients.ndim == 2 else product[:, 0]

    def incomplete_rows(self) -> NDArray[np.bool_]:
        blocks = np.array_split(self.array, 1 + self.array.size // _BLOCK_VALUES)
        gaps = np.concatenate([np.isnan(block).any(axis=1) for block in blocks])
        return gaps if self.picked is None else gaps[self.picked]

    def extremes(self, columns: Ints) -> Floats:
        values = (self.columns(column) for column in columns[:, None])
        return np.array([(column.min(), column.max()) for column in values]).T

    def fingerprint(self) -> Floats:
        return self.array[self._places(np.arange(0, len(self), max(1, len(self) // 8)))].astype(np.float64)

    def moments(self, weights: Floats, runtime: Runtime) -> Floats:
        return _core.column_moments(self.array, weights, runtime, self.picked)

    def fourth_powers(self, weights: Floats, centres: Floats, spreads: Floats, runtime: Runtime) -> Floats:
        return _core.fourth_powers(self.array, weights, centres, spreads, runtime, self.picked)

    def by_column(self) -> NDArray[Any]:
        """The array itself if its columns are contiguous, and otherwise a copy in a type that holds them."""
        array = self.array
        if array.dtype == bool or (array.dtype == np.uint8 and array.max(initial=0) < 128):
            array = array.view(np.int8)
        kind = next((kind for kind in (np.int8, np.float32) if np.can_cast(array.dtype, kind)), np.float64)
        if (
            self.picked is None
            and array.dtype == kind
            and array.strides[0] == array.itemsize
            and array.flags.aligned
        ):
            return array
        check_memory(
            math.prod(self.shape) * np.dtype(kind).itemsize / 8,
            "a copy of X by column",
            "store X in column-major order, as int8, float32 or float64",
        )
        copy = np.empty(self.shape, kind, order="F")
        for first in range(0, len(self), _COPIED_ROWS):
            rows = slice(first, first + _COPIED_ROWS)
            copy[rows] = array[rows if self.picked is None else self.picked[rows]]
        return copy

    def design(self, centres: Floats, spreads: Floats) -> _core.Design:
        return _core.DenseDesign(self.array, centres, spreads, self.picked)


def _stays_in_place(X: Any) -> bool:
    if not isinstance(X, np.ndarray) or np.ma.isMaskedArray(X) or X.dtype.kind not in "biuf":
        return False
    owner: Any = X
    while getattr(owner, "base", None) is not None:
        owner = owner.base
    return isinstance(owner, mmap.mmap) or X.size > _MOST_COPIED
