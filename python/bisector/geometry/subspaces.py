"""The axes of one set of variables, and the angles between two sets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from bisector.foundations.labels import match_rows
from bisector.foundations.saving import pickled
from bisector.geometry.vectors import centred, degrees, independent, triangle, variables


@pickled("geometry.PrincipalAxes")
@dataclass(frozen=True, eq=False)
class PrincipalAxes:
    """`axes` has each axis's standard deviation and share of the variance; the rest, a column each."""

    axes: pd.DataFrame
    loadings: pd.DataFrame
    scores: pd.DataFrame


@pickled("geometry.CanonicalAngles")
@dataclass(frozen=True, eq=False)
class CanonicalAngles:
    """`pairs` has each pair's correlation and angle. The coefficients give centred variates of length 1."""

    pairs: pd.DataFrame
    x_coefficients: pd.DataFrame
    y_coefficients: pd.DataFrame


def principal_axes(X: Any, *, scale: bool = False) -> PrincipalAxes:
    """The orthogonal directions that lie nearest to the centred variables, as in R's `prcomp`.

    Parameters
    ----------
    X : array or DataFrame
    scale : bool
        Whether to give all the variables the same length first.
    """
    frame, _ = variables(X, "X")
    vectors, _ = centred(frame.to_numpy())
    constant = ~vectors.any(axis=0)
    if constant.all() or (scale and constant.any()):
        raise ValueError(f"the columns {list(frame.columns[constant])} of X are constant")
    if scale:
        vectors /= vectors.std(axis=0, ddof=1)
    _, lengths, directions = linalg.svd(vectors, full_matrices=False)
    loadings = directions.T * _signs(directions.T)
    names = [f"PC{axis + 1}" for axis in range(len(lengths))]
    axes = {"std": lengths / np.sqrt(len(frame) - 1), "share": lengths**2 / (lengths**2).sum()}
    return PrincipalAxes(
        pd.DataFrame(axes, names),
        pd.DataFrame(loadings, frame.columns, names),
        pd.DataFrame(vectors @ loadings, frame.index, names),
    )


def canonical_correlations(X: Any, Y: Any) -> CanonicalAngles:
    """The cosines of the principal angles between the spans of two sets of variables, as in R's `cancor`.

    Parameters
    ----------
    X, Y : array or DataFrame
        Their rows are matched by index. A column that depends on earlier ones of its set is left out.
    """
    X, _, (Y,) = match_rows(X, Y=Y)
    (x_basis, x_recipe), (y_basis, y_recipe) = _span(X, "X"), _span(Y, "Y")
    if len(x_basis) != len(y_basis):
        raise ValueError(f"X has {len(x_basis)} rows, but Y has {len(y_basis)}")
    left, cosines, right = linalg.svd(x_basis.T @ y_basis, full_matrices=False)
    signs = _signs(x_recipe.to_numpy() @ left)
    return CanonicalAngles(
        pd.DataFrame({"correlation": np.minimum(cosines, 1), "angle": degrees(cosines)}),
        x_recipe @ (left * signs),
        y_recipe @ (right.T * signs),
    )


def _span(table: Any, argument: str) -> tuple[np.ndarray, pd.DataFrame]:
    """An orthonormal basis, and the coefficients that make it from the centred variables."""
    frame, _ = variables(table, argument)
    vectors, _ = centred(frame.to_numpy())
    if not (kept := independent(triangle(vectors))):
        raise ValueError(f"all the columns of {argument} are constant")
    basis, upper = linalg.qr(vectors[:, kept], mode="economic")
    return basis, pd.DataFrame(linalg.solve_triangular(upper, np.eye(len(kept))), frame.columns[kept])


def _signs(columns: np.ndarray) -> np.ndarray:
    """Those that make each column's largest entry positive."""
    return np.sign(columns[np.abs(columns).argmax(axis=0), np.arange(columns.shape[1])])
