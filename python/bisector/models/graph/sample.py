"""Checks a user's data, covariance and edges, and reduces them to a correlation matrix and positions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector.foundations.labels import in_name_order, is_numbered
from bisector.foundations.limits import check_memory
from bisector.foundations.runtime import Runtime
from bisector.foundations.saving import pickled
from bisector.foundations.validation import (
    Floats,
    Ints,
    as_frame,
    as_matrix,
    check_choice,
    check_finite,
    check_values,
    is_number,
    is_pandas,
    listed,
    position_of,
)

if TYPE_CHECKING:
    import pandas as pd

# Departures from symmetry or definiteness up to this, in correlations, are single-precision rounding.
ROUNDING = 1e-6
SQUARES_AT_PEAK = 12


@pickled("graph sample")
@dataclass(frozen=True)
class Sample:
    """`rows` are the centred data, if there are any. `scales` are standard deviations, with divisor n."""

    labels: list[Any]
    n: float
    mean: Floats
    scales: Floats
    correlation: Floats
    rows: Floats | None = None
    assume_centered: bool = False
    dropped_rows: int = 0
    source_rows: Ints | None = None  # where each row stood in the input, if some were dropped
    row_labels: Any = None

    def correlation_of(self, rows: Ints, runtime: Runtime) -> tuple[Floats, Floats, Floats]:
        """The mean, scales and correlation of some rows. A column that is constant there stands alone."""
        assert self.rows is not None
        chosen = self.rows[rows]
        mean = np.zeros(len(self.labels)) if self.assume_centered else chosen.mean(axis=0)
        covariance = covariance_about_zero(chosen - mean, runtime)
        flat = np.flatnonzero(covariance.diagonal() <= (1e-10 * self.scales) ** 2)
        covariance[flat] = covariance[:, flat] = 0
        covariance[flat, flat] = self.scales[flat] ** 2
        return mean, *standardised(covariance)


def standardised(covariance: Floats) -> tuple[Floats, Floats]:
    """The scales and the correlation matrix."""
    scales = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(scales, scales)
    np.fill_diagonal(correlation, 1.0)
    return scales, correlation


def log_volume(scales: Floats) -> float:
    """What the constant and the user's units add to a row's -2 log-likelihood."""
    return float(np.sum(np.log(2 * np.pi) + 2 * np.log(scales)))


def named(edges: Ints, labels: list[Any]) -> list[tuple[Any, Any]]:
    return list(zip(*np.fromiter(labels, object)[edges.T].tolist(), strict=True))


def covariance_about_zero(centred: Floats, runtime: Runtime) -> Floats:
    return _core.product(centred.T, centred, runtime) / len(centred)


def labelled_matrix(name: str, values: Any) -> tuple[Floats, list[Any]]:
    """The numbers, and the columns' names or else their positions."""
    frame = as_frame(values)
    if frame is None:
        matrix = as_matrix(name, values)
        return matrix, list(range(matrix.shape[1]))
    frame = frame.infer_objects()
    if others := [column for column, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]:
        raise ValueError(f"a Gaussian graph needs numbers, but {name} has other values in {listed(others)}")
    return as_matrix(name, frame), frame.columns.tolist()


def read_sample(
    runtime: Runtime,
    X: Any = None,
    covariance: Any = None,
    n_samples: Any = None,
    missing: str = "error",
    assume_centered: bool = False,
) -> Sample:
    check_choice("missing", missing, ["error", "drop"])
    if (X is None) == (covariance is None) or (covariance is None) != (n_samples is None):
        raise ValueError("pass either the data X alone, or covariance together with n_samples")
    name, values = ("X", X) if covariance is None else ("covariance", _rows_as_columns(covariance))
    matrix, labels = labelled_matrix(name, values)
    if not labels:
        raise ValueError(f"{name} has no columns")
    check_memory(SQUARES_AT_PEAK * len(labels) ** 2, f"a graph of {len(labels):,} variables", "use fewer")
    if covariance is None:
        sample = _from_data(matrix, labels, missing, assume_centered, runtime)
        return replace(sample, row_labels=X.index if is_pandas(X) else None)
    return _from_covariance(matrix, labels, n_samples, runtime)


def _rows_as_columns(covariance: Any) -> Any:
    """The rows in the order of the columns. If they share no label, symmetry is what checks that order."""
    frame = as_frame(covariance)
    if frame is None:
        return covariance
    if len(frame) != frame.shape[1] or not frame.index.isin(frame.columns).any():
        return frame
    return in_name_order("covariance", frame, frame.columns.tolist())


def _from_data(X: Floats, labels: list[Any], missing: str, assume_centered: bool, runtime: Runtime) -> Sample:
    incomplete = np.asarray(np.isnan(X).any(axis=1) if missing == "drop" else [False])
    check_finite("X", np.where(incomplete[:, None], 0.0, X) if incomplete.any() else X, labels)
    if incomplete.any():
        X = X[~incomplete]
    if len(X) < 2:
        raise ValueError(f"a graph needs at least 2 complete rows, but X has {len(X)} sample(s)")
    if len(X) == len(labels) and (X.diagonal() > 0).all() and np.allclose(X, X.T, rtol=ROUNDING, atol=0):
        raise ValueError(
            "X is square and symmetric, like a covariance or correlation matrix and unlike data; "
            "pass it with its n, as graph_path(covariance=..., n_samples=...) or with --n-samples"
        )
    varies = np.not_equal(X, 0 if assume_centered else X[0]).any(axis=0)
    if constant := [labels[column] for column in np.flatnonzero(~varies)]:
        raise ValueError(f"a constant column has no precision; leave out {listed(list(map(repr, constant)))}")
    with np.errstate(over="ignore", invalid="ignore"):
        mean = np.zeros(len(labels)) if assume_centered else X.mean(axis=0)
        rows = X - mean
    covariance = covariance_about_zero(rows, runtime)
    _check_variances("X", covariance, labels)
    dropped = (int(incomplete.sum()), np.flatnonzero(~incomplete)) if incomplete.any() else (0, None)
    return Sample(labels, len(X), mean, *standardised(covariance), rows, assume_centered, *dropped)


def _check_variances(name: str, covariance: Floats, labels: list[Any]) -> None:
    variances = covariance.diagonal()
    wrong = ~((variances >= 1e-280) & (variances <= 1e280))
    if wrong[column := np.argmax(wrong)]:
        raise ValueError(
            f"the variances in {name} must be positive, and from 1e-280 to 1e280, "
            f"but that of {labels[column]!r} is {variances[column]:g}"
        )


def _from_covariance(covariance: Floats, labels: list[Any], n: Any, runtime: Runtime) -> Sample:
    if not is_number(n, 2, 1e12):
        raise ValueError(f"n_samples must be a number from 2 to 1e12, not {n!r}")
    if len(covariance) != len(labels):
        raise ValueError(f"covariance must be square, but its shape is {covariance.shape}; pass data as X")
    check_finite("covariance", covariance, labels)
    _check_variances("covariance", covariance, labels)
    scales, correlation = standardised(covariance)
    symmetric = np.abs(correlation - correlation.T) <= ROUNDING
    check_values("covariance", covariance, symmetric, "must be symmetric", labels)
    correlation = (correlation + correlation.T) / 2
    if failed := _core.Cholesky(correlation + ROUNDING * np.eye(len(labels)), runtime).dependent:
        raise ValueError(
            f"covariance is indefinite, so no data can have it: its correlations have the eigenvalue "
            f"{np.linalg.eigvalsh(correlation)[0]:.3g}, and {labels[failed[0]]!r} is the first variable "
            "that conflicts with those before it"
        )
    return Sample(labels, float(n), np.zeros(len(labels)), scales, correlation)


def read_edges(name: str, edges: Any, labels: list[Any]) -> Ints:
    """Pairs of names or positions, or an adjacency matrix or frame, as sorted pairs of positions."""
    if edges is None:
        return np.zeros((0, 2), np.intp)
    frame = as_frame(edges)
    if frame is not None:
        edges = _adjacency(name, frame, labels) if _is_adjacency(frame) else frame.to_numpy()
    if hasattr(edges, "shape") and np.asarray(edges).dtype == bool:
        if edges.shape != (len(labels),) * 2:
            raise ValueError(f"{name} has shape {edges.shape}, but there are {len(labels)} variables")
        return np.argwhere(np.triu(np.asarray(edges) | np.asarray(edges).T, 1))
    pairs = set()
    for edge in edges:
        if isinstance(edge, str) or not hasattr(edge, "__len__") or len(edge) != 2:
            raise ValueError(
                f"{name} must be a list of pairs, such as [('a', 'b')], or a boolean adjacency matrix, "
                f"but it has {edge!r}"
            )
        low, high = sorted(position_of(name, end, labels) for end in edge)
        if low == high:
            raise ValueError(f"{name} joins {labels[low]!r} to itself")
        pairs.add((low, high))
    return np.array(sorted(pairs), np.intp).reshape(-1, 2)


def _is_adjacency(frame: pd.DataFrame) -> bool:
    """Booleans are, and so are 0 and 1 with the same names on both sides. Anything else lists pairs."""
    if all(dtype.kind == "b" for dtype in frame.dtypes):
        return True
    named = set(frame.index) == set(frame.columns) and not is_numbered(frame.columns)
    return named and bool(frame.isin([0, 1, False, True]).all(axis=None))


def _adjacency(name: str, frame: pd.DataFrame, labels: list[Any]) -> NDArray[np.bool_]:
    """In the order of `labels`. A frame with names may leave out variables, which then have no edges."""
    if frame.isna().any(axis=None):
        raise ValueError(f"{name} has a missing value; each entry must be True or False")
    marks = frame.to_numpy(bool)
    if is_numbered(frame.columns) and frame.shape[1] != len(labels):
        return marks  # whose shape is then refused
    if is_numbered(frame.index) and len(frame) == frame.shape[1] and set(frame.index) != set(frame.columns):
        frame = frame.set_axis(frame.columns)  # as from polars, which has no index
    place_of = {label: place for place, label in enumerate(labels)}
    if unknown := [repr(label) for label in [*frame.columns, *frame.index] if label not in place_of]:
        if frame.index.equals(frame.columns) and (is_numbered(frame.columns) or is_numbered(labels)):
            return marks
        raise ValueError(f"{name} has the label {unknown[0]}, but the variables are {listed(labels)}")
    rows, columns = (np.array([place_of[label] for label in axis], np.intp) for axis in frame.axes)
    adjacency, marked = np.zeros((len(labels), len(labels)), bool), np.nonzero(marks)
    adjacency[rows[marked[0]], columns[marked[1]]] = True
    return adjacency
