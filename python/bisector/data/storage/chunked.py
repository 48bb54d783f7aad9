"""A Dask array, whose chunks stay where they are. Every sum over rows is computed on its workers."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector.data.storage.base import Storage, check_real_matrix
from bisector.data.storage.remote import ChunkedDesign
from bisector.data.storage.tasks import Chunks, current_client, is_sent_with_tasks
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, Ints

# A fit reads X many times, so an array up to this size is computed only once.
_MOST_PERSISTED_BYTES = 2**28


@pickled("chunked matrix")
@dataclass(frozen=True, eq=False)
class ChunkedStorage(Storage):
    """The `picked` rows of a Dask array whose chunks are whole rows."""

    array: Any
    picked: Ints | None = None
    holder: Any = None  # the client on whose cluster the array was persisted

    @classmethod
    def of(cls, X: Any) -> ChunkedStorage:
        if hasattr(type(X), "dask") and not hasattr(type(X), "shape"):  # an instance claims every attribute
            raise TypeError("X is a delayed value; pass dask.array.from_delayed(X, shape, dtype)")
        if hasattr(X, "to_dask_array"):
            raise TypeError("X is a Dask frame; pass X.to_dask_array(lengths=True), with numeric columns")
        X = X.copy().compute_chunk_sizes() if np.isnan(X.size) else X
        check_real_matrix(X)
        X = X if X.numblocks[1] == 1 else X.rechunk({0: "auto", 1: -1})
        if X.nbytes <= _MOST_PERSISTED_BYTES or is_sent_with_tasks(X):
            return cls(X.persist(), holder=current_client())
        return cls(X)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"holder": None}

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.array if self.picked is None else self.picked), self.array.shape[1]

    def rows(self, rows: Ints) -> ChunkedStorage:
        return replace(self, picked=rows if self.picked is None else self.picked[rows])

    @cached_property
    def _chunks(self) -> Chunks:
        return Chunks(self.array, self.picked, self.holder)

    def each(self, function: Callable[..., Any], *vectors: Floats) -> Callable[..., list[Any]]:
        """Binds function(storage, *vectors, ...) to each chunk."""
        return self._chunks.each(lambda chunk, *rest: function(chunk.storage, *rest), *vectors)

    def summed(self, function: Callable[..., Any], *vectors: Floats) -> Callable[..., Any]:
        run = self.each(function, *vectors)
        return lambda *arguments: reduce(operator.add, run(*arguments))

    def columns(self, columns: Ints) -> Floats:
        return self._chunks.stacked(self.each(lambda chunk: chunk.columns(columns))())

    def times(self, columns: Ints, coefficients: Floats) -> Floats:
        return self._chunks.stacked(self.each(lambda chunk: chunk.times(columns, coefficients))())

    def incomplete_rows(self) -> NDArray[np.bool_]:
        found = self.each(lambda chunk: np.flatnonzero(chunk.incomplete_rows()))()
        gaps = np.zeros(len(self), bool)
        for places, rows in zip(self._chunks.places.values(), found, strict=True):
            gaps[places[rows]] = True
        return gaps

    def extremes(self, columns: Ints) -> Floats:
        ends = np.concatenate(self.each(lambda chunk: chunk.extremes(columns))())
        return np.array([ends.min(axis=0), ends.max(axis=0)])

    def fingerprint(self) -> Floats:
        return np.zeros(0)  # `array` is our own graph, which assignments to the user's do not reach

    def moments(self, weights: Floats, runtime: Runtime) -> Floats:
        parts = self.each(lambda chunk, own: (own.sum(), chunk.moments(own, Runtime(1))), weights)()
        totals, moments = (np.array(values) for values in zip(*parts, strict=True))
        pooled = _core.column_moments(moments[:, :, 0], totals, runtime)
        with np.errstate(invalid="ignore", over="ignore"):
            pooled[:, 1] += np.average(moments[:, :, 1], axis=0, weights=totals)
        return pooled

    def fourth_powers(self, weights: Floats, centres: Floats, spreads: Floats, runtime: Runtime) -> Floats:
        return self.summed(
            lambda chunk, own: chunk.fourth_powers(own, centres, spreads, Runtime(1)), weights
        )()

    def by_column(self) -> None:
        return None  # Only sums over its rows can be had.

    def design(self, centres: Floats, spreads: Floats) -> ChunkedDesign:
        return ChunkedDesign(self._chunks, centres, spreads)
