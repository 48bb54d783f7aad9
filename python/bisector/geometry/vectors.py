"""From a table of variables to a few coordinates that keep all their lengths and angles."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from bisector.foundations.validation import as_frame, as_matrix, as_pandas, check_finite

IN_SPAN = 1e-9  # The sine of the angle below which a vector counts as lying in a subspace.


def variables(table: Any, argument: str) -> tuple[pd.DataFrame, list[str]]:
    """Numeric columns, with a factor as indicators of all levels but its first; and each column's term."""
    table = as_pandas(table)
    frame = as_frame(pd.DataFrame(table) if isinstance(table, pd.Series | dict) else table)
    if frame is None:
        values = as_matrix(argument, np.reshape(table, (-1, 1)) if np.ndim(table) == 1 else table)
        frame = pd.DataFrame(values).add_prefix(argument.lower())
    if frame.empty:
        raise ValueError(f"{argument} must have rows and columns, but its shape is {frame.shape}")
    frame = frame.rename(columns=str)
    blocks = {name: _coded(column, argument) for name, column in frame.items()}
    coded = pd.concat(blocks.values(), axis=1)
    terms = [name for name, block in blocks.items() for _ in block]
    values = as_matrix(argument, coded)
    check_finite(argument, values, coded.columns)
    return pd.DataFrame(values, frame.index, coded.columns), terms


def _coded(column: pd.Series, argument: str) -> pd.DataFrame:
    if column.dtype.kind in "biuf":
        return column.to_frame()
    if column.isna().any():
        raise ValueError(f"{argument} has a missing value in column {column.name!r}")
    levels = column.astype("category").cat.remove_unused_categories()
    if len(levels.cat.categories) > 5000:
        raise ValueError(f"column {column.name!r} of {argument} has too many labels to be a factor")
    indicators = pd.get_dummies(levels, drop_first=True, dtype=float)
    return indicators.rename(columns=lambda level: f"{column.name}[{level}]")


def centred(values: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The columns about their means, and the means. A constant column becomes exactly 0."""
    shifted = values - values[0]
    means = np.average(shifted, axis=0, weights=weights)
    return shifted - means, means + values[0]


def triangle(vectors: np.ndarray) -> np.ndarray:
    """The same vectors in a square upper triangular matrix: each axis is what one more vector adds."""
    count = vectors.shape[1]
    upper = linalg.qr(vectors, mode="r")[0][:count]
    upper = np.pad(upper, [(0, count - len(upper)), (0, 0)])
    return upper * np.where(upper.diagonal() < 0, -1, 1)[:, None]


def independent(vectors: np.ndarray) -> list[int]:
    """The columns that leave the span of the earlier ones."""
    basis = np.zeros((len(vectors), min(vectors.shape)), order="F")
    kept: list[int] = []
    for position, vector in enumerate(vectors.T):
        known, residual = basis[:, : len(kept)], vector
        for _ in range(2):
            residual = residual - known @ (residual @ known)
        if (length := linalg.norm(residual)) > IN_SPAN * linalg.norm(vector):
            basis[:, len(kept)] = residual / length
            kept.append(position)
    return kept


def degrees(cosines: Any) -> Any:
    return np.degrees(np.arccos(np.clip(cosines, -1, 1)))
