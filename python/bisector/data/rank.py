"""Which columns of a Gram matrix depend on earlier ones."""

from __future__ import annotations

import numpy as np

from bisector import _core
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats

# A column is aliased if the earlier ones leave less than this share of its variance.
RANK_TOLERANCE = 1e-11
_MOST_GROWTH = 1e14  # of a pivot's rounding error, relative to the pivot


def may_hide_dependence(factor: _core.Cholesky, size: int) -> bool:
    """After nearly collinear columns, a pivot over the tolerance may still be nothing but rounding."""
    return factor.inflation * size > _MOST_GROWTH


def rank_revealing_factor(gram: Floats, runtime: Runtime) -> _core.Cholesky:
    """Its dependent columns are the later ones, unless the others would then span too little.

    Two nearly collinear columns hold their difference too faintly to stand in for a third that equals it.
    """
    factor = _factor_in_order(gram, runtime)
    if not factor.dependent or (inflation := _inflation(factor, gram)) < 1e6:
        return factor
    order = np.arange(len(gram))
    for tolerance in (1e-3, 1e-7):
        faint = _core.Cholesky(gram[np.ix_(order, order)], runtime, tolerance).dependent
        order = np.append(np.delete(order, faint), order[faint])
    used = np.ones(len(gram))
    used[order[_factor_in_order(gram[np.ix_(order, order)], runtime).dependent]] = 0
    other = _factor_in_order(gram * np.outer(used, used), runtime)
    gain = len(factor.dependent) - len(other.dependent)
    steadier = inflation > 1 / RANK_TOLERANCE > _inflation(other, gram)
    return other if gain > 0 or (gain == 0 and steadier) else factor


def _inflation(factor: _core.Cholesky, gram: Floats) -> float:
    """Among the independent columns."""
    return float(np.einsum("ij,ij,j->j", factor.inverse_factor, factor.inverse_factor, gram.diagonal()).max())


def _factor_in_order(gram: Floats, runtime: Runtime) -> _core.Cholesky:
    """Its dependent columns include those whose pivot is rounding."""
    while may_hide_dependence(factor := _core.Cholesky(gram, runtime, RANK_TOLERANCE), len(gram)):
        growth = np.einsum("ij,ij,j->i", factor.inverse_factor, factor.inverse_factor, gram.diagonal())
        if not (growth > _MOST_GROWTH).any():
            break
        others = np.arange(len(gram)) != np.argmax(growth > _MOST_GROWTH)
        gram = gram * np.outer(others, others)
    return factor
