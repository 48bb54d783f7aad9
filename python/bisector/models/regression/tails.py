"""How much more than normal theory expects a column can gain by chance, where residuals have heavy tails."""

from __future__ import annotations

import numpy as np

from bisector.data.standardised import Standardised
from bisector.foundations.validation import Floats

_SHUFFLES = 15  # each costs a pass over X, and the median of more would hardly differ
_MILD_KURTOSIS = 5  # up to here the passes are saved; normal residuals have 3
_BY_CHANCE = 1.25  # the most that the measured excess of normal residuals is likely to be


def tail_excess(matrix: Standardised, residuals: Floats) -> float:
    """Among many skewed or sparse columns, some have their own outlier just where the response has its.

    So the best column's gain is measured on shuffled residuals, and compared with that of normal ones.
    """
    from scipy.special import chdtri

    weights, columns = matrix.weights, np.arange(1, 1 + len(matrix.centres))
    total, squares = weights.sum(), residuals**2 / max(np.abs(residuals).max() ** 2, 1e-300)
    if not total * np.sum(weights * squares**2) > _MILD_KURTOSIS * np.sum(weights * squares) ** 2:
        return 1.0
    order = np.argsort(residuals, kind="stable")  # so that the order of the rows does not matter
    shuffled = np.empty((len(order), _SHUFFLES))
    shuffled[order] = np.random.default_rng(0).permuted(np.tile(residuals[order, None], _SHUFFLES), axis=0)
    shuffled -= np.average(shuffled, axis=0, weights=weights)
    shuffled /= np.sqrt(np.average(shuffled**2, axis=0, weights=weights))
    best = np.abs(matrix.transposed_times(columns, weights[:, None] * shuffled)).max(axis=0) / total
    gain = -len(order) * np.log1p(-min(np.median(best) ** 2, 0.99))
    excess = float(gain / chdtri(1, np.log(2) / len(columns)))
    return excess if excess > _BY_CHANCE else 1.0
