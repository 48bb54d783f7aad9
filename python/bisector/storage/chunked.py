"""A Dask array, whose chunks stay where they are. Every sum over rows is one task per chunk."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector._runtime import Runtime
from bisector._validation import Floats, Ints
from bisector.storage.base import Storage, check_real_matrix
from bisector.storage.dense import DenseStorage
from bisector.storage.remote import ChunkedDesign
from bisector.storage.sparse import SparseStorage

# A fit reads X many times, so an array up to this size is computed only once.
_MOST_PERSISTED_BYTES = 2**28


@dataclass(frozen=True, eq=False)
class ChunkedStorage(Storage):
    """The `picked` rows of a Dask array whose chunks are whole rows."""

    array: Any
    picked: Ints | None = None

    @classmethod
    def of(cls, X: Any) -> ChunkedStorage:
        if hasattr(X, "to_dask_array"):
            raise TypeError("X is a Dask frame; pass X.to_dask_array(lengths=True), with numeric columns")
        X = X.copy().compute_chunk_sizes() if np.isnan(X.size) else X
        check_real_matrix(X)
        X = X if X.numblocks[1] == 1 else X.rechunk({0: "auto", 1: -1})
        return cls(X.persist() if X.nbytes <= _MOST_PERSISTED_BYTES else X)

    def __reduce__(self) -> tuple[Any, ...]:
        return ChunkedStorage, (self.array, self.picked)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.array if self.picked is None else self.picked), self.array.shape[1]

    def rows(self, rows: Ints) -> ChunkedStorage:
        return replace(self, picked=rows if self.picked is None else self.picked[rows])

    @cached_property
    def _parts(self) -> list[tuple[Any, Ints, Any]]:
        """Per chunk in use: the chunk, where its rows stand among ours, and which of its own those are."""
        chunks, ends = self.array.to_delayed().ravel(), np.cumsum(self.array.chunks[0])
        rows = np.arange(len(self)) if self.picked is None else self.picked
        order = np.argsort(rows, kind="stable")
        groups = np.split(order, np.searchsorted(rows[order], ends[:-1]))
        used = [(i, places) for i, places in enumerate(groups) if len(places)]
        own: list[Any] = [None] * len(used)
        if self.picked is not None:
            own = _sent([rows[places] - (ends[i] - self.array.chunks[0][i]) for i, places in used])
        return [(chunks[i], places, picked) for (i, places), picked in zip(used, own, strict=True)]

    def each(self, function: Callable[..., Any], *vectors: Floats) -> Callable[..., list[Any]]:
        """Binds function(storage, *vectors, ...) to each chunk, and sends it its share of the vectors."""
        import dask

        shares = [_sent([vector[places] for _, places, _ in self._parts]) for vector in vectors]

        def run(*arguments: Any) -> list[Any]:
            call = dask.delayed(_Call(function, arguments), traverse=False)
            tasks = [
                dask.delayed(_on_chunk)(call, chunk, picked, *own)
                for (chunk, _, picked), *own in zip(self._parts, *shares, strict=True)
            ]
            return list(dask.compute(*tasks, optimize_graph=False))

        return run

    def summed(self, function: Callable[..., Any], *vectors: Floats) -> Callable[..., Any]:
        run = self.each(function, *vectors)
        return lambda *arguments: sum(run(*arguments))

    def stacked(self, function: Callable[..., Any], *arguments: Any) -> NDArray[Any]:
        """For a function with one result per row."""
        values = np.concatenate(self.each(function)(*arguments))
        return values[np.argsort(np.concatenate([places for _, places, _ in self._parts]))]

    def columns(self, columns: Ints) -> Floats:
        return self.stacked(lambda chunk: chunk.columns(columns))

    def times(self, columns: Ints, coefficients: Floats) -> Floats:
        return self.stacked(lambda chunk: chunk.times(columns, coefficients))

    def incomplete_rows(self) -> NDArray[np.bool_]:
        return self.stacked(lambda chunk: chunk.incomplete_rows())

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

    def design(self, centres: Floats, spreads: Floats) -> ChunkedDesign:
        return ChunkedDesign(self, centres, spreads)


@dataclass(frozen=True)
class _Call:
    """Hides the arguments from Dask, which would search them for tasks."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        """Arrays that travel beside a pickle arrive at any address, and the core needs them aligned."""
        import cloudpickle

        return _unpickled_call, (cloudpickle.dumps((self.function, self.arguments), protocol=4),)


def _unpickled_call(pickled: bytes) -> _Call:
    return _Call(*pickle.loads(pickled))


def _on_chunk(call: _Call, chunk: Any, picked: Ints | None, *vectors: Floats) -> Any:
    picked = None if picked is None else np.require(picked, requirements="A")
    vectors = tuple(np.require(vector, requirements="A") for vector in vectors)
    storage: Storage
    if hasattr(chunk, "tocsc"):
        storage = SparseStorage.of(chunk) if picked is None else SparseStorage.of(chunk).rows(picked)
    else:
        storage = DenseStorage(np.ma.filled(chunk, np.nan), picked)
    return call.function(storage, *vectors, *call.arguments)


def _sent(arrays: list[Any]) -> list[Any]:
    """Handles for tasks. With a cluster, the arrays go to it once, and not in every graph."""
    import dask
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    return [dask.delayed(part) for part in (arrays if client is None else client.scatter(arrays, hash=False))]
