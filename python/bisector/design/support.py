"""Carathéodory's reduction of a design's support."""

from __future__ import annotations

import numpy as np

MOST_POINTS = 25_000
DEPENDENT = 1e-13  # A pivot of the Gram matrix, whose diagonal is 1.
BLOCK = 256


def reduced_weights(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weights with the same sum(w g g'), on columns g whose matrices g g' are linearly independent."""
    from scipy.linalg import lapack, solve_triangular

    if len(weights) > MOST_POINTS:
        raise ValueError(f"a support of {len(weights):,} points is over the limit of {MOST_POINTS:,}")
    variances = np.square(vectors).sum(axis=0)
    unit = vectors / np.sqrt(variances)
    gram = unit.T @ unit
    factor, pivots, rank, _ = lapack.dpstrf(np.square(gram, out=gram).T, tol=DEPENDENT, overwrite_a=True)
    order = pivots - 1
    # Column j says which mixture of the first `rank` matrices equals the j-th of the others.
    tableau = solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
    masses = weights * variances
    basis = order[:rank].copy()
    for first in range(0, tableau.shape[1], BLOCK):
        _empty_block(tableau[:, first:], order[rank + first :][:BLOCK], basis, masses)
    return masses / variances


def _empty_block(tableau: np.ndarray, points: np.ndarray, basis: np.ndarray, masses: np.ndarray) -> None:
    """Move each point's mass to the basis. Where a basic point runs empty first, the two change places."""
    block, later = tableau[:, : len(points)], tableau[:, len(points) :]
    # The later columns take all of this block's pivots at once, as one matrix product.
    updates, pivot_rows = np.zeros_like(block), np.zeros_like(later, shape=(len(points), later.shape[1]))
    for j, point in enumerate(points):
        column = block[:, j]
        room = np.divide(masses[basis], -column, out=np.full(len(basis), np.inf), where=column < -1e-9)
        row = int(room.argmin())
        moved = min(room[row], masses[point])
        masses[basis] = np.maximum(masses[basis] + moved * column, 0)
        masses[point] -= moved
        if masses[point] == 0:
            continue
        masses[basis[row]], basis[row] = 0, point
        updates[:, j] = column / column[row]
        updates[row, j] -= 1 / column[row]
        block[:, j + 1 :] -= np.outer(block[row, j + 1 :], updates[:, j]).T
        pivot_rows[j] = later[row] - updates[row, :j] @ pivot_rows[:j]
    later -= updates @ pivot_rows
