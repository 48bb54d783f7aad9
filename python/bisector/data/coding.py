"""From arrays and frames to numeric columns. A coding is frozen at the fit, and applied to new rows too."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector.data.storage import DenseStorage, SparseStorage, Storage, as_storage
from bisector.data.terms import Terms
from bisector.foundations.limits import check_memory
from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats, Ints, as_floats, as_frame, is_factor, listed

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csc_array

# With fewer values than this, indicators are faster dense.
LEAST_SPARSE = 2**17
# A term's covariance, its factor, its ridge as a list of entries, and the path's own matrices.
_MATRICES_PER_TERM = 16
# For every so many levels, a term needs one row a level, until that makes enough.
_LEVELS_PER_ROW_NEEDED = 500
_ENOUGH_ROWS_PER_LEVEL = 5


class Coding(ABC):
    @property
    @abstractmethod
    def column_names(self) -> list[str]: ...

    @abstractmethod
    def terms(self) -> Terms: ...

    def inputs(self, columns: Ints) -> list[list[Any]]:
        """For each of these coded columns, the columns of X that it is made from."""
        terms = self.terms()
        return [[terms.labels[term]] for term in terms.of_column[columns]]

    def baselines(self) -> list[tuple[str, Ints]]:
        """For each factor with a baseline level: the name that its column would have, and the others' places.

        Interactions are left out.
        """
        return []

    @abstractmethod
    def transform(self, X: Any) -> Storage:
        """The numeric columns, without an intercept. They are not yet checked to be finite."""

    def transform_some(self, X: Any, columns: Ints) -> tuple[Storage, Ints]:
        """A matrix that has these coded columns, and their places in it. X needs only their `inputs`."""
        return self.transform(X), columns


@saved("array coding")
@dataclass(frozen=True)
class ArrayCoding(Coding):
    n_columns: int

    @cached_property
    def column_names(self) -> list[str]:
        return [f"x{column}" for column in range(self.n_columns)]

    def terms(self) -> Terms:
        return Terms(list(range(self.n_columns)), self.column_names, np.arange(self.n_columns))

    def transform(self, X: Any) -> Storage:
        matrix = as_storage(X)
        if matrix.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {matrix.shape[1]} columns, but the model was fitted with {self.n_columns}"
            )
        return matrix


@saved("frame variable")
@dataclass(frozen=True)
class Variable:
    """A frame's column. A factor has one indicator for each level but its baseline."""

    name: Any
    levels: list[Any] | None = None
    baseline: int | None = None
    unused: tuple[int, ...] = ()
    is_text: bool = False  # a formula only takes it apart or converts it, so it has no levels

    @classmethod
    def of(cls, column: pd.Series, with_baseline: bool) -> Variable:
        if not is_factor(column):
            return cls(column.name)
        factor = column.astype("category").cat
        seen = np.bincount(factor.codes, minlength=len(factor.categories)) > 0
        baseline = int(np.argmax(seen)) if with_baseline else None
        return cls(column.name, factor.categories.tolist(), baseline, tuple(np.flatnonzero(~seen).tolist()))

    @property
    def column_names(self) -> list[str]:
        if self.levels is None:
            return [str(self.name)]
        return [f"{self.name}[{level}]" for code, level in enumerate(self.levels) if code != self.baseline]

    def numbers(self, column: pd.Series) -> Floats:
        return as_floats(f"column {self.name!r}", column)

    def sparse_columns(self, column: pd.Series) -> csc_array:
        from scipy.sparse import csc_array

        shape = (len(column), len(self.column_names))
        if self.levels is None:
            rows = np.arange(len(column), dtype=np.int32)
            return csc_array((self.numbers(column), rows, np.array([0, len(rows)], np.int32)), shape)
        places = tuple(index.astype(np.int32) for index in self.indicators(column))
        return csc_array((np.ones(len(places[0])), places), shape)

    def codes(self, column: pd.Series) -> Ints:
        """Each row's place among the levels."""
        import pandas as pd

        found = column.astype("category").cat
        codes = pd.Index(self.levels).get_indexer(found.categories)[found.codes]
        unseen = np.flatnonzero((codes < 0) | np.isin(codes, self.unused))
        if len(unseen):
            level = column.iloc[unseen[:1]].tolist()[0]
            raise ValueError(
                f"column {self.name!r}, row {unseen[0]} has the level {level!r}, which the fit never saw"
            )
        return codes

    def indicators(self, column: pd.Series) -> tuple[Ints, Ints]:
        """The rows that have a one, and which of this factor's columns has it."""
        codes = self.codes(column)
        if self.baseline is None:
            return np.arange(len(codes)), codes
        rows = np.flatnonzero(codes != self.baseline)
        return rows, codes[rows] - (codes[rows] > self.baseline)


@saved("frame coding")
@dataclass(frozen=True)
class FrameCoding(Coding):
    variables: list[Variable]

    @classmethod
    def of(cls, frame: pd.DataFrame, intercept: bool) -> FrameCoding:
        variables: list[Variable] = []
        for name, dtype in frame.dtypes.items():
            variables.append(Variable(name) if dtype.kind in "biuf" else Variable.of(frame[name], intercept))
            if (levels := variables[-1].levels) is not None:
                check_level_count(name, [len(levels) - len(variables[-1].unused)], len(frame))
                check_term_size(name, len(levels))
                intercept = True  # all of one factor's levels add up to an intercept
        return cls(variables)

    @cached_property
    def column_names(self) -> list[str]:
        return [name for variable in self.variables for name in variable.column_names]

    def terms(self) -> Terms:
        names = [variable.name for variable in self.variables]
        sizes = np.array([len(variable.column_names) for variable in self.variables], np.intp)
        return Terms(names, [str(name) for name in names], np.repeat(np.arange(len(names)), sizes))

    def baselines(self) -> list[tuple[str, Ints]]:
        terms = self.terms()
        return [
            (f"{variable.name}[{variable.levels[variable.baseline]}]", terms.columns([term]))
            for term, variable in enumerate(self.variables)
            if variable.levels is not None and variable.baseline is not None
        ]

    def transform(self, X: Any) -> Storage:
        if as_frame(X) is None and all(variable.levels is None for variable in self.variables):
            return ArrayCoding(len(self.variables)).transform(X)
        frame = required_columns(X, [variable.name for variable in self.variables])
        if all(v.levels is None for v in self.variables) and all(d.kind in "biuf" for d in frame.dtypes):
            return DenseStorage.of(frame.to_numpy(np.float64))
        check_complete(frame)
        shape = (len(frame), len(self.column_names))
        if shape[0] * shape[1] >= LEAST_SPARSE and shape[1] > 2 * len(self.variables):
            return self._sparse(frame)
        matrix, first = np.zeros(shape, order="F"), 0
        for variable in self.variables:
            if variable.levels is None:
                matrix[:, first] = variable.numbers(frame[variable.name])
            else:
                rows, columns = variable.indicators(frame[variable.name])
                matrix[rows, first + columns] = 1
            first += len(variable.column_names)
        return DenseStorage(matrix)

    def transform_some(self, X: Any, columns: Ints) -> tuple[Storage, Ints]:
        if as_frame(X) is None and all(variable.levels is None for variable in self.variables):
            return self.transform(X), columns
        terms = self.terms()
        used = np.unique(terms.of_column[columns])
        part = FrameCoding([self.variables[term] for term in used])
        matrix = part.transform(required_columns(X, [variable.name for variable in part.variables]))
        return matrix, np.searchsorted(terms.columns(used), columns)

    def _sparse(self, frame: pd.DataFrame) -> SparseStorage:
        from scipy.sparse import hstack

        return SparseStorage(hstack([v.sparse_columns(frame[v.name]) for v in self.variables], format="csc"))


def check_level_count(name: Any, counts: list[int], rows: int) -> None:
    """Refuses a term that all but identifies the rows. `counts` has the levels of each of its factors.

    Such a term predicts nothing, and its cost grows with the cube of its levels. So the more levels it has,
    the more rows each must have.
    """
    levels = math.prod(counts)
    if rows >= levels * min(levels / _LEVELS_PER_ROW_NEEDED, _ENOUGH_ROWS_PER_LEVEL):
        return
    if len(counts) == 1:
        raise ValueError(
            f"{name!r} has {levels:,} different labels in {rows:,} rows, too many for a factor; leave out an "
            "identifier, and turn a date or a time into a number"
        )
    raise ValueError(
        f"{name!r} has {' x '.join(f'{count:,}' for count in counts)} = {levels:,} combinations of levels "
        f"for {rows:,} rows, too many to estimate; leave it out, or merge levels"
    )


def check_term_size(name: Any, columns: int) -> None:
    what = f"{name!r}, with {columns:,} levels,"
    check_memory(_MATRICES_PER_TERM * columns**2, what, "if it is an identifier, leave it out")


def required_columns(X: Any, names: list[Any]) -> pd.DataFrame:
    frame = as_frame(X)
    if frame is None:
        raise TypeError(f"X must be a data frame with the columns {listed(names)}, not {type(X).__name__}")
    if absent := [repr(name) for name in names if name not in frame.columns]:
        raise ValueError(f"X has no column {listed(absent)}")
    if len(frame) == 0:
        raise ValueError("X has no rows")
    return frame if list(frame.columns) == names else frame[names]


def check_complete(frame: pd.DataFrame, hint: str = "") -> None:
    gaps = frame.isna().to_numpy()
    if gaps.any():
        row, column = np.unravel_index(np.argmax(gaps), gaps.shape)
        raise ValueError(f"X has a missing value (NaN) in column {frame.columns[column]!r}, row {row}{hint}")
