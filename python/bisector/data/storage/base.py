"""What every way of holding X provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints


class Storage(ABC):
    """A matrix in the user's units. Only `columns` makes any of it dense."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    def __len__(self) -> int:
        return self.shape[0]

    @abstractmethod
    def rows(self, rows: Ints) -> Storage: ...

    @abstractmethod
    def columns(self, columns: Ints) -> Floats: ...

    @abstractmethod
    def times(self, columns: Ints, coefficients: Floats) -> Floats:
        """These columns times a vector or a matrix, which has one row for each of them."""

    @abstractmethod
    def incomplete_rows(self) -> NDArray[np.bool_]:
        """Which rows have a NaN."""

    @abstractmethod
    def extremes(self, columns: Ints) -> Floats:
        """These columns' least values, and their greatest, as the two rows of the result."""

    @abstractmethod
    def fingerprint(self) -> Floats:
        """Enough of the values to notice that the user has changed them since."""

    @abstractmethod
    def moments(self, weights: Floats, runtime: Runtime) -> Floats:
        """Each column's weighted mean and variance, as the two columns of the result."""

    @abstractmethod
    def fourth_powers(self, weights: Floats, centres: Floats, spreads: Floats, runtime: Runtime) -> Floats:
        """Each standardised column's weighted sum of them."""

    @abstractmethod
    def by_column(self) -> Any:
        """In a form of which the core can read one column at a time; None if there is none."""

    @abstractmethod
    def design(self, centres: Floats, spreads: Floats) -> Any:
        """Ones, and then the columns (x - centre) / spread: a core Design, or one with its methods."""

    def summed(self, function: Callable[..., Any], *vectors: Floats) -> Callable[..., Any]:
        """Binds function(storage, *vectors, ...), which must be a sum over rows, to run where they lie."""
        return partial(function, self, *vectors)


def combination(design: Any, runtime: Runtime, table: Floats) -> Floats:
    """A design times a table with a row for each of its columns. Rows of zeros cost nothing."""
    used = np.flatnonzero(table.any(axis=1))
    return design.times(used, np.asfortranarray(table[used]), runtime)


def check_real_matrix(X: Any) -> None:
    """For a matrix that will not be converted as a whole."""
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers: its type is {X.dtype}")
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but its shape is {X.shape}")
    if X.shape[0] == 0:
        raise ValueError("X has no rows")
