"""scikit-learn's Newton-Cholesky solver."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import xlogy
from sklearn.linear_model import PoissonRegressor

PACKAGE = "sklearn"


def binary_table(counts: np.ndarray, order: int, threads: int) -> tuple[Callable, Callable]:
    """One Poisson fit of all interactions of up to `order` factors. The design matrix is built untimed."""
    levels = np.indices(counts.shape, bool).reshape(counts.ndim, -1)
    terms = [term for size in range(order) for term in itertools.combinations(range(counts.ndim), size + 1)]
    X = np.ascontiguousarray(np.array([levels[list(term)].all(axis=0) for term in terms]).T, float)
    y = counts.ravel()

    def fit() -> Any:
        return PoissonRegressor(alpha=0, solver="newton-cholesky").fit(X, y)

    def report(model: Any) -> dict[str, Any]:
        fitted = model.predict(X)
        return {"deviance": 2 * float(np.sum(xlogy(y, y / fitted) - y + fitted))}

    return fit, report
