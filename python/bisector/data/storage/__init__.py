"""How a regression's numeric columns are held: dense, sparse, or in a Dask array's chunks."""

from __future__ import annotations

from typing import Any

from bisector.data.storage.base import Storage
from bisector.data.storage.chunked import ChunkedStorage
from bisector.data.storage.dense import DenseStorage
from bisector.data.storage.sparse import SparseStorage

__all__ = ["ChunkedStorage", "DenseStorage", "SparseStorage", "Storage", "as_storage", "is_dask"]


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def as_storage(X: Any) -> Storage:
    """Any matrix of real numbers with at least one row. It is not yet checked to be finite."""
    if is_dask(X):
        return ChunkedStorage.of(X)
    if hasattr(X, "tocsc"):
        return SparseStorage.of(X)
    return DenseStorage.of(X)
